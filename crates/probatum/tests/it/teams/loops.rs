use probatum_testkit::Answer;
use rustix::process::Signal;
use serde_json::json;

use super::{on_record, says, with_a_kill_at_each};
use crate::world::*;

const REVIEWED: &str = r#"
loop:
  execute: {input: "Do: {{prompt}}"}
  verify: {input: "Judge {{iteration}}: {{candidate.text}}", passIf: "{{text}} == PASS"}
  repair: {input: "Repair {{repairs}}: {{verification.text}}"}
"#;
const CHECKED: &str = "
checks: [{command: test -f done}]
loop: {execute: {input: '{{prompt}}'}, verify: {checks: true}}";

fn reviewed(more: &str) -> World {
    World::new().configured(&format!("{REVIEWED}  {more}"))
}

#[track_caller]
fn assert_states(world: &World, states: &str) {
    assert_eq!(on_record(world, "loop_state", "/state").join(" "), states);
}

#[test]
fn every_state_survives_a_kill_and_is_announced_once() {
    let config = format!("{REVIEWED}  planning: {{input: Plan}}")
        .replace("Do: {{prompt}}", "Do: {{plan.text}}");
    let answers = says(["the plan", "first", "FAIL\nPASS is not earned", "second", "PASS\n"]);
    with_a_kill_at_each(&config, &answers, |world, played| {
        played.assert_ended("succeeded", "completed", 0);
        let inputs = [
            "Plan",
            "Do: the plan",
            "Judge 1: first",
            "Repair 1: FAIL\nPASS is not earned",
            "Judge 2: second",
        ];
        assert_eq!(
            (played.inputs(), &played.result["text"]),
            (inputs.map(str::to_owned).into(), &json!("second"))
        );
        assert_states(world, "planning executing verifying repairing verifying succeeded");
    });
}

#[test]
fn the_checks_can_be_the_verifier() {
    with_a_kill_at_each(CHECKED, &[done(), bash("echo x >> done"), done()], |world, played| {
        played.assert_proven();
        assert_has(&played.inputs()[1], "failed on the final files");
        assert_eq!(world.read("done"), "x\n");
        assert_states(world, "executing verifying repairing verifying succeeded");
    });
    let world = World::new().configured(CHECKED);
    world.probatum(&["run", "go", "--no-check"]).assert_refused("needs a check");
}

#[test]
fn a_verifiers_pass_is_not_enough_while_a_check_fails() {
    let world = reviewed("maxRepairs: 1");
    let played = world.play(&["--check", "false"], says(["one", "PASS", "two", "PASS"]));
    played.assert_ended("failed", "loop_exhausted", 1);
    assert_eq!(played.result["verdict"], "refuted");
    assert_has(&played.inputs()[2], "The runtime's checks did not accept");
}

#[test]
fn each_bound_ends_the_loop() {
    for (terms, replies, reason, detail) in [
        ("maxIterations: 2", ["1", "FAIL", "2", "FAIL"], "loop_exhausted", "maxIterations"),
        ("maxRepairs: 1", ["1", "FAIL", "2", "FAIL"], "loop_exhausted", "maxRepairs"),
        ("", ["same", "FAIL", "same", "FAIL again"], "no_progress", "maxRepeatedAction"),
    ] {
        let world = reviewed(terms);
        let played = world.play(&[], says(replies));
        played.assert_ended("failed", reason, 1);
        assert_has(&played.result["detail"], detail);
        assert_states(&world, "executing verifying repairing verifying failed");
    }
    let world = reviewed("onFailure: fail");
    world.play(&[], says(["1", "FAIL"])).assert_ended("failed", "verification_failed", 1);
    assert_states(&world, "executing verifying failed");
}

#[test]
fn resuming_a_paused_loop_grants_one_repair() {
    for terms in ["onFailure: pause", "onExhausted: pause\n  maxRepairs: 0"] {
        let (world, server) =
            (reviewed(terms), serve(says(["1", "FAIL", "2", "FAIL", "3", "PASS"])));
        world.against(&server, &[]).assert_ended("paused", "loop_paused", 2);
        let played = world.resume(&server, &["Try the other file."]);
        played.assert_ended("paused", "loop_paused", 2);
        assert_eq!(played.inputs()[2..], ["Repair 1: FAIL\n\nTry the other file.", "Judge 2: 2"]);
        world.resume(&server, &[]).assert_ended("succeeded", "completed", 0);
        let round = "verifying repairing verifying";
        assert_states(
            &world,
            &format!("executing verifying paused {round} paused {round} succeeded"),
        );
    }
}

#[test]
fn a_denial_pauses_the_loop_and_invalid_arguments_go_back_to_the_model() {
    let world = World::new().configured(&format!("permissions: {{deny: [bash]}}{REVIEWED}"));
    let server =
        serve([Answer::call("read", json!({})), bash("true"), done(), Answer::text("PASS")]);
    let played = world.against(&server, FULL);
    played.assert_ended("paused", "denied", 2);
    assert_eq!(played.endings(), ["invalid_arguments", "denied"]);
    world.resume(&server, &[]).assert_ended("succeeded", "completed", 0);
    assert_states(&world, "executing paused executing verifying succeeded");
}

#[test]
fn abort_timeout_and_budget_keep_their_meaning() {
    let (world, server) = (
        reviewed(""),
        serve([done(), Answer::stall(), Answer::text("FAIL"), done(), Answer::text("PASS")]),
    );
    let live = Live::start(&mut world.run_command(&server, &["--max-turns", "2"]));
    server.wait_for_requests(2);
    live.signal(Signal::INT);
    live.finish(&server).assert_ended("aborted", "aborted", 130);
    world.resume(&server, &[]).assert_ended("budget_exceeded", "max_turns", 3);
    world.resume(&server, &["--max-turns", "9"]).assert_ended("succeeded", "completed", 0);
    assert_states(
        &world,
        "executing verifying aborted verifying repairing budget_exceeded repairing verifying succeeded",
    );

    world.play(&["--timeout", "0.2"], [Answer::stall()]).assert_ended(
        "timeout",
        "run_timeout",
        124,
    );
    assert_states(&world, "executing timeout");
}

#[test]
fn a_changed_test_pauses_the_loop_for_review_and_not_for_repair() {
    let test =
        |expected: u8| format!("from code_ import N\ndef test_n(): assert N == {expected}\n");
    let world = World::with(&[("code_.py", "N = 1\n"), ("test_n.py", &test(1))])
        .configured(&CHECKED.replace("test -f done", "pytest"));
    let server = serve([bash("sed -i s/1/2/ code_.py test_n.py"), done()]);
    world.against(&server, FULL).assert_ended("paused", "test_review", 2);
    world.json(&["approve", "last"], 0);
    world.resume(&server, &[]).assert_proven();
    assert_eq!(world.read("test_n.py"), test(2));
    assert_states(&world, "executing verifying paused verifying succeeded");
}

#[test]
fn a_repair_is_told_of_the_external_calls_before_it() {
    let world = World::new().configured(&format!(
        "tools: [{{name: send, description: Mail., command: [cat], parameters: {{type: object}}, effect: {{operations: [external]}}}}]
permissions: {{allow: [send]}}{REVIEWED}"
    ));
    let send = Answer::call("send", json!({ "body": "{{prompt}}" }));
    let round = says(["1", "FAIL", "2", "PASS"]);
    let server = serve([&[send][..], &round, &round].concat());
    let repair = world.against(&server, &[]).inputs().remove(3);
    assert!(repair.starts_with("Repair 1: FAIL\n\nEarlier steps"), "{repair}");
    assert!(repair.ends_with("\n- send {\"body\":\"{{prompt}}\"}"), "{repair}");
    // A new message is a new task, which may well send the same again.
    assert_eq!(world.resume(&server, &["Once more."]).inputs()[7], "Repair 1: FAIL");
}
