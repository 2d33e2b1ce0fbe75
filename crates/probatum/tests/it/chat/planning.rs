//! `/plan`, and a plan's steps.

use probatum_testkit::Answer;
use serde_json::json;

use crate::world::*;

fn plan(step: &str) -> Answer {
    Answer::call("plan", json!({ "steps": [step, "check it"], "done_when": ["it is there"] }))
}

#[test]
fn nothing_changes_until_a_plan_is_accepted_and_then_its_steps_are_ticked_off() {
    let world = World::new();
    let server = serve([
        write("early", ""),
        bash("touch early"),
        plan("make a"),
        plan("make b"),
        write("b", ""),
        Answer::call("plan", json!({ "done": 1 })),
        done(),
    ]);
    let mut chat = world.chat(&server, FULL);
    assert_has(chat.ask("/plan make a file"), "│ 1. make a");
    assert_has(chat.status(), "planning");
    assert_has(chat.ask("n call it b"), "│ 1. make b");
    assert!(!world.has("early") && !world.has("b"));
    let shown = chat.ask("y");
    ["○ 1. make b", "✓ 1. make b\n  ○ 2. check it", "Succeeded"]
        .iter()
        .for_each(|it| assert_has(&shown, it));
    assert_lacks(chat.status(), "planning");
    chat.exit();
    assert_eq!((world.has("b"), super::endings(&world)), (true, vec!["completed".into()]));
    assert_has(server.requests()[0].user_texts().concat(), "wants a plan first");
}

#[test]
fn a_resume_elsewhere_still_waits_for_the_plan_to_be_accepted() {
    let (world, server) = (
        World::new(),
        serve([plan("make a"), write("a", ""), plan("make a"), write("a", ""), done()]),
    );
    let mut chat = world.chat(&server, FULL);
    chat.ask("/plan make a file");
    chat.exit();
    world.resume(&server, &[]).assert_ended("paused", "approval_required", 2);
    assert!(!world.has("a"));
    world.json(&["approve", "last"], 0);
    assert_eq!((world.resume(&server, &[]).code, world.has("a")), (0, true));
}

#[test]
fn not_even_a_check_changes_the_project_and_a_rewind_asks_for_a_plan_again() {
    let steps = Answer::call("plan", json!({ "steps": ["make a\n2. nothing else"] }));
    let (world, server) =
        (World::new(), serve([Answer::call("run_checks", json!({})), steps, done()]));
    let mut chat = world.chat(&server, &[FULL, &["--check", "touch built"]].concat());
    assert_has(chat.ask("/plan make a file"), "│ 1. make a 2. nothing else");
    chat.ask("no new files");
    assert_eq!(server.requests()[2].user_texts().pop().unwrap(), "no new files");
    assert!(!world.has("built"));
    chat.press("/rewind\r");
    chat.expect_draft("› /plan make a file");
}
