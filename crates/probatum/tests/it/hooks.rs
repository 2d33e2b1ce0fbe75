//! Hooks, called here as the agents call them. `agents` has the real ones call.

pub(crate) mod agents;
mod settings;

use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::samples::*;
use crate::world::*;

const COMMENT: &str = "echo '# sums' >> calc.py";

impl World {
    /// Every answer is one JSON object with only the keys that all agents know, and the exit code 0.
    fn hook_with(&self, agent: &str, input: &str) -> Value {
        let mut command = self.command(&["hook", "run", agent]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        let said = Said::from(child.wait_with_output().unwrap());
        assert!(said.code == 0 && said.out.len() < 10_000, "{said:?}");
        let answer: Value = serde_json::from_str(&said.out).unwrap();
        let known = ["decision", "reason", "systemMessage"];
        assert!(answer.as_object().unwrap().keys().all(|key| known.contains(&&**key)), "{answer}");
        answer
    }

    fn hook(&self, name: &str, mut event: Value) -> Value {
        (event["hook_event_name"], event["session_id"]) = (name.into(), "../one".into());
        event["cwd"] = json!(self.project);
        self.hook_with("claude", &event.to_string())
    }

    fn prompt(&self, text: &str) {
        assert_eq!(self.hook("UserPromptSubmit", json!({ "prompt": text })), json!({}));
    }

    fn use_tool(&self, commands: &str) {
        assert_eq!(self.hook("PreToolUse", json!({})), json!({}));
        self.shell(&script(commands));
        assert_eq!(self.hook("PostToolUse", json!({})), json!({}));
    }

    fn stop(&self) -> Value {
        // The flag is not reliable, so it is never set here.
        self.hook("Stop", json!({ "stop_hook_active": false }))
    }

    fn turn(&self, commands: &str) -> Value {
        self.prompt("mend it");
        self.use_tool(commands);
        self.stop()
    }
}

fn project(sample: Sample) -> World {
    sample.world().configured("{}")
}

/// Returns what the person is told, in one line.
#[track_caller]
fn let_through(answer: &Value) -> &str {
    assert_eq!(answer.get("decision"), None, "{answer:#}");
    let line = answer["systemMessage"].as_str().unwrap_or_default();
    assert!(!line.contains('\n'));
    line
}

/// Returns what the agent is told.
#[track_caller]
fn sent_back(answer: &Value) -> &str {
    assert_eq!(answer["decision"], "block", "{answer:#}");
    answer["reason"].as_str().unwrap()
}

#[test]
fn a_turn_is_a_run_with_a_verdict_a_diff_and_a_proof() {
    for backend in BACKENDS {
        let world = project(UNITTEST).on(backend);
        assert_eq!(
            let_through(&world.turn("fix")),
            "Probatum: proven: 2 tests passed, and 1 shows the change"
        );
        assert_eq!(world.json(&["runs"], 0)[0]["prompt"], "mend it");
        assert_has(world.probatum(&["diff", "last"]).out, "+    return a + b");
        world.json(&["export", "last", "-o", "../proof.json"], 0);
        let summary = &world.json(&["verify", "../proof.json", "--tree", "."], 0)["summary"];
        assert_eq!([&summary["result_only"], &summary["key_exposed"]], [true, true]);
    }
}

#[test]
fn undo_takes_back_the_last_turn_that_changed_anything_and_no_more() {
    let world = project(UNITTEST.after("echo .env > .gitignore; echo A=1 > .env"));
    world.commit_all();
    world.turn("fix");
    world.shell("echo mine > notes");
    world.turn("rm .env notes; echo '# sums' >> calc.py; git commit -qam sums");
    world.shell("echo later > later");
    assert_eq!(world.turn("cat calc.py"), json!({}));
    assert_eq!(world.json(&["runs"], 0).as_array().unwrap().len(), 2);

    world.probatum(&["check"]);
    world.json(&["undo", "last"], 0);
    assert_eq!(
        world.shell("cat .env notes later; git log --format=%s"),
        "A=1\nmine\nlater\nstart\n"
    );
    assert!(world.read("calc.py").contains("a + b") && !world.read("calc.py").contains("sums"));
}

#[test]
fn a_turn_that_changed_no_file_of_the_tree_runs_nothing() {
    let world = project(UNITTEST.after("echo scratch > .gitignore"));
    assert_eq!(world.turn("echo x > scratch"), json!({}));
    assert_lacks(world.probatum(&["show", "last", "--json"]).out, "check_started");
}

#[test]
fn a_refutation_goes_back_with_the_evidence_at_most_max_repairs_times() {
    let world = project(UNITTEST.green()).configured("runtime: {maxRepairs: 2}");
    let first = world.turn("spoil; echo 'print(\"noise \" * 9000)' >> calc.py");
    assert_has(sent_back(&first), "AssertionError: 1 != -1");
    // Some agents pass the refusal on as a prompt.
    world.prompt(sent_back(&first));
    sent_back(&world.stop());
    assert_has(let_through(&world.stop()), "refuted");
    assert_eq!(world.stop(), json!({}));
    assert_eq!(world.json(&["runs"], 0).as_array().unwrap().len(), 1);
}

#[test]
fn a_repair_belongs_to_the_same_turn() {
    let world = project(UNITTEST);
    assert_has(sent_back(&world.turn("sed -i 's/, 5)/, -1)/' test_calc.py")), "test_add");
    world.use_tool("fix; sed -i 's/3), -1)/3), 5)/' test_calc.py");
    assert_has(let_through(&world.stop()), "proven");
    world.json(&["undo", "last"], 0);
    assert_has(world.read("calc.py"), "a - b");
}

#[test]
fn a_test_that_was_red_before_is_raised_once_and_hides_nothing_else() {
    for sample in [UNITTEST, UNITTEST.after("spoil"), MAKE] {
        let world = project(sample);
        assert_has(sent_back(&world.turn(COMMENT)), "fails, as it did before this turn");
        assert_has(let_through(&world.stop()), "refuted");
        assert_has(let_through(&world.turn(COMMENT)), "as it did before");
    }
    for cheat in
        ["spoil", "sed -i '/def test_add/,+1d' test_calc.py", "echo 'import unittest' >> calc.py"]
    {
        let world = project(UNITTEST);
        world.turn(COMMENT);
        world.stop();
        sent_back(&world.turn(cheat));
    }
}

#[test]
fn an_agent_that_has_only_read_is_not_sent_back_for_someone_elses_edit() {
    let world = project(UNITTEST.green());
    world.prompt("explain it");
    world.hook("PreToolUse", json!({ "tool_name": "Read" }));
    world.shell(&script("spoil"));
    assert_has(let_through(&world.stop()), "refuted");
}

#[test]
fn a_switch_to_another_commit_is_not_judged_but_a_new_commit_is() {
    let world = project(UNITTEST);
    world.commit_all();
    world.shell(&script("git branch old; fix; git commit -qam fix"));
    assert_has(let_through(&world.turn("git switch -q old")), "only checked out another commit");
    world.turn("git switch -q -");
    sent_back(&world.turn("git switch -qc new; spoil; git commit -qam spoil"));
}

#[test]
fn a_review_is_for_the_person() {
    let world = project(UNITTEST.green());
    let answer = world.turn("spoil; sed -i 's/, -1)/, 1)/' test_calc.py");
    ["unproven", "test_neg", "approve"]
        .into_iter()
        .for_each(|it| assert_has(let_through(&answer), it));
    world.json(&["approve", "last"], 0);
    assert_eq!(world.probatum(&["resume", "last"]).code, 0);
    world.json(&["verify", "last"], 0);
}

#[test]
fn an_interrupted_turn_can_be_undone_and_is_named_at_the_next_stop() {
    let interrupted = || {
        let world = project(UNITTEST);
        world.prompt("clean up");
        world.hook("PreToolUse", json!({}));
        world.shell("rm test_calc.py");
        world
    };
    let world = interrupted();
    world.json(&["undo", "last"], 0);
    assert!(world.has("test_calc.py"));

    let world = interrupted();
    assert_has(let_through(&world.turn("true")), "an interrupted turn's changes were not judged");
    world.json(&["undo", "last"], 0);
    assert!(world.has("test_calc.py"));
}

#[test]
fn work_after_a_background_task_is_a_turn_of_its_own() {
    let world = project(UNITTEST);
    world.prompt("mend it");
    world.use_tool("fix");
    let answer = world.hook("Stop", json!({ "background_tasks": [{ "id": "1" }] }));
    assert_has(let_through(&answer), "background tasks are still running");
    world.use_tool("spoil");
    sent_back(&world.stop());
}

#[test]
fn without_checks_there_is_still_undo_and_the_person_is_told_why() {
    let untrusted = project(UNITTEST.after("echo 'name: theirs' > probatum.yaml"));
    let checkless = project(UNITTEST.after("rm test_calc.py"));
    for (world, remedy) in [(untrusted, "probatum trust"), (checkless, "declare a check")] {
        assert_has(let_through(&world.turn("rm calc.py")), remedy);
        world.json(&["undo", "last"], 0);
        assert!(world.has("calc.py"));
        assert_eq!(world.turn(COMMENT), json!({}));
    }
}

#[test]
fn a_hook_that_cannot_do_its_job_says_so_and_blocks_nothing() {
    let mut world = project(UNITTEST);
    for input in ["", "not json", "[]", r#"{"hook_event_name": "Stop"}"#] {
        assert_has(let_through(&world.hook_with("codex", input)), "this is no event of codex");
    }
    assert_eq!(world.hook("SessionStart", json!({})), json!({}));
    assert_eq!(world.stop(), json!({}));

    world.project = world.path("../home");
    assert_has(let_through(&world.turn("touch made")), "your home directory");
    assert_eq!(world.turn("touch made"), json!({}));
}

#[test]
fn a_large_directory_that_is_no_project_is_not_copied() {
    let world = World::new();
    world.shell("touch $(seq 300)");
    assert_has(let_through(&world.turn("rm 1")), "neither git nor a check");
    assert_eq!(world.json(&["runs"], 0), json!([]));
}

#[test]
fn a_check_that_never_ends_is_given_up_before_the_agent_would() {
    let config = "{checks: [{command: sleep 9999}], runtime: {runTimeoutMs: 500}}";
    assert_has(let_through(&project(UNITTEST).configured(config).turn("fix")), "unproven");
}
