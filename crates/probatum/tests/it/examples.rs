//! Runs each example as its README says, with the simulated model that it names.

use serde_json::{Value, json};

use crate::world::{World, assert_has};

/// Returns the run's result, once every call of its models has worked.
fn run(example: &str, prompt: &str) -> (World, Value) {
    let world = World::new();
    world.shell(&format!("cp -r '{}/../../examples/{example}/.' .", env!("CARGO_MANIFEST_DIR")));
    world.json(&["trust"], 0);
    let said = world.probatum(&["run", prompt, "--json"]);
    let mut events = said.json_lines();
    let failed = events.iter().find(|event| {
        event["type"] == "call_finished" && event["ok"] == false && event["tool"] != "finish"
    });
    assert_eq!((said.code, failed), (0, None), "{said:?}");
    let result = events.pop().unwrap();
    assert_eq!(result["simulated"], true);
    (world, result)
}

#[test]
fn the_repair_loop_needs_its_repair() {
    let (world, result) = run("repair-loop", "Make the tests pass");
    assert_eq!(result["verdict"], "proven");
    assert_has(world.probatum(&["show", "last"]).out, "verification 1 failed");
}

#[test]
fn the_review_workflow_mends_what_a_reviewer_found() {
    let (_, result) = run("review-workflow", "Review stock.py");
    assert_eq!(
        (&result["verdict"], &result["shown_by"]),
        (&json!("proven"), &json!(["test_the_last_ones"]))
    );
}

#[test]
fn the_research_writes_its_answer_and_nothing_else() {
    let (_, result) = run("research", "How long are backups kept?");
    assert_eq!((&result["verdict"], &result["changed"]), (&json!("proven"), &json!(["answer.md"])));
}

#[test]
fn the_support_agent_looks_the_order_up_and_loads_its_skill() {
    let (world, result) = run("support-agent", "Where is order 1002?");
    assert_eq!(result["changed"], json!([]));
    let events = world.probatum(&["show", "last", "--json"]).json_lines();
    let calls = events.iter().filter(|event| event["type"] == "call_finished");
    let tools: Vec<_> = calls.map(|call| &call["tool"]).collect();
    assert_eq!(tools, ["lookup_order", "skill", "finish"]);
}
