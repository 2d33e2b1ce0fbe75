use probatum_testkit::{Answer, Api, ModelServer, ReceivedRequest};
use serde_json::json;

use super::{on_record, says, with_a_kill_at_each};
use crate::world::*;

const EVERY_KIND: &str = r#"
workflow:
  - {id: ask, type: prompt, input: "Sort: {{prompt}}", saveAs: kind, retry: {max: 1, if: "{{text}} == UNSURE"}}
  - id: route
    type: switch
    on: kind
    cases:
      bug: [{id: mend, type: call, input: "Mend the {{kind.text}}", saveAs: work}]
      idea: [{id: note, type: call, input: Note it, saveAs: work}]
    default: [{id: shrug, type: call, input: Shrug, saveAs: work}]
  - id: risky
    type: if
    condition: "{{work}} contains RISK"
    then: [{id: warn, type: prompt, input: "Warn of {{work}}"}]
    else: [{id: thank, type: prompt, input: Thank them}]
"#;

const SIDE_BY_SIDE: &str = r#"
workflow:
  - id: both
    type: parallel
    saveAs: both
    steps: [{id: a, type: prompt, input: a, saveAs: first}, {id: b, type: prompt, input: b}]
  - {id: sum, type: prompt, input: "{{first}}|{{both}}"}
"#;

/// Answers by the conversation's input and by how many calls it has made.
fn by_input(mut answer: impl FnMut(&str, usize) -> Answer + Send + 'static) -> ModelServer {
    let respond = move |request: &ReceivedRequest| {
        answer(&request.user_texts()[0], request.tool_results().len())
    };
    ModelServer::with(Api::OpenaiCompletions, respond)
}

#[test]
fn every_kind_of_step_survives_a_kill_and_repeats_nothing() {
    let answers = [
        Answer::text("UNSURE"),
        Answer::text(" Bug\n"),
        bash("echo x >> log"),
        Answer::text("a RISK"),
        Answer::text("Careful."),
    ];
    with_a_kill_at_each(EVERY_KIND, &answers, |world, played| {
        played.assert_ended("succeeded", "completed", 0);
        let sort = "Sort: do the task";
        assert_eq!(
            played.inputs(),
            [sort, sort, "Mend the  Bug\n", "Mend the  Bug\n", "Warn of a RISK"]
        );
        assert_eq!(
            (world.read("log").as_str(), &played.result["text"]),
            ("x\n", &json!("Careful."))
        );
        assert_eq!(on_record(world, "step_finished", "/name"), ["ask", "ask#2", "mend", "warn"]);
    });
}

#[test]
fn the_other_branches_are_taken_and_a_reply_stays_text() {
    let world = World::new().configured(EVERY_KIND);
    let played = world.play(&[], says(["no bug", "fine", "Thanks."]));
    assert_eq!(played.inputs()[1..], ["Shrug", "Thank them"]);
    let played = world.play(&[], says(["idea", "{{prompt}} == RISK", "Careful."]));
    assert_eq!(played.inputs()[1..], ["Note it", "Warn of {{prompt}} == RISK"]);
}

#[test]
fn retries_are_bounded_and_only_a_transient_fault_earns_one() {
    let world = World::new().configured(&format!("runtime: {{maxRetries: 0}}{EVERY_KIND}"));
    world.play(&[], says(["UNSURE", "UNSURE", "bug"])).assert_ended("failed", "step_failed", 1);
    let fault = |status| Answer::status(status, json!({ "error": { "message": "no" } }));
    let played = world.play(&[], [fault(503)].into_iter().chain(says(["bug", "fine", "Thanks."])));
    played.assert_ended("succeeded", "completed", 0);
    world.play(&[], [fault(503), fault(503), done()]).assert_ended(
        "failed",
        "retries_exhausted",
        1,
    );
    let played = world.play(&[], [fault(400), done()]);
    assert_eq!((&played.result["reason"], played.requests.len()), (&json!("provider_error"), 1));
}

#[test]
fn parallel_steps_overlap_and_a_finished_branch_is_not_replayed() {
    let mut has_stalled = false;
    let server = by_input(move |input, calls| match (input, calls) {
        ("a", 0) if !std::mem::replace(&mut has_stalled, true) => Answer::stall(),
        ("a" | "b", 0) => bash(&format!("echo {input} >> log")),
        _ => Answer::text(input.to_uppercase()),
    });
    let world = World::new().configured(SIDE_BY_SIDE);
    let mut live = Live::start(&mut world.run_command(&server, FULL));
    assert_eq!(live.wait_for("step_finished")["name"], "b");
    server.wait_for_requests(3);
    live.kill();
    let played = world.resume(&server, &[]);
    played.assert_ended("succeeded", "completed", 0);
    assert_eq!(played.inputs()[3..], ["a", "a", "A|A\n\nB"]);
    assert_eq!(world.read("log"), "b\na\n");
}

#[test]
fn parallel_steps_share_one_budget() {
    let steps: Vec<_> =
        (0..8).map(|n| json!({ "id": format!("s{n}"), "type": "prompt", "input": "go" })).collect();
    for (limit, reason, event) in [
        ("maxTurns", "max_turns", "model_replied"),
        ("maxToolCalls", "max_tool_calls", "call_started"),
        ("maxSteps", "max_steps", "step_started"),
    ] {
        let config = json!({ "runtime": { limit: 5 }, "workflow": [{ "id": "all", "type": "parallel", "steps": steps }] });
        let world = World::with(&[("f", "")]).configured(&config.to_string());
        let played =
            world.against(&by_input(|_, calls| if calls == 0 { read("f") } else { done() }), &[]);
        played.assert_ended("budget_exceeded", reason, 3);
        assert_eq!(played.events_of(event).len(), 5, "{limit}");
    }
}

#[test]
fn a_step_cannot_write_over_what_another_has_changed_since_it_read() {
    let world = World::with(&[("f", "old")]).configured(SIDE_BY_SIDE);
    let mut has_stalled = false;
    let server = by_input(move |input, calls| match (input, calls) {
        ("a" | "b", 0) => read("f"),
        ("a", 1) if !std::mem::replace(&mut has_stalled, true) => Answer::stall(),
        ("a", 1) => write("f", "a's"),
        ("b", 1) => bash("cat gate"),
        ("b", 2) => write("f", "b's"),
        _ => done(),
    });
    world.shell("mkfifo gate");
    let mut live = Live::start(&mut world.run_command(&server, FULL));
    server.wait_for_requests(4);
    drop(world.hold("gate"));
    live.wait_for("step_finished");
    live.kill();
    let played = world.resume(&server, &[]);
    assert_eq!((played.endings()[0], world.read("f").as_str()), ("stale_file_revision", "b's"));
}

#[test]
fn a_denied_step_saves_no_output_and_no_later_step_starts() {
    let world = World::new().configured(&format!("permissions: {{deny: [bash]}}{SIDE_BY_SIDE}"));
    let server =
        by_input(|input, calls| if (input, calls) == ("a", 0) { bash("touch f") } else { done() });
    world.against(&server, FULL).assert_ended("paused", "denied", 2);
    assert!(!on_record(&world, "step_finished", "/name").contains(&"a".to_owned()));
    assert!(!on_record(&world, "step_started", "/assignment/name").contains(&"sum".to_owned()));

    let played = world.resume(&server, &["Do without it."]);
    played.assert_ended("succeeded", "completed", 0);
    assert!(played.requests.iter().any(|request| request.user_texts() == ["a", "Do without it."]));
    assert!(!world.has("f"));
}

#[test]
fn each_of_two_waiting_steps_is_approved_by_its_call() {
    let world = World::new().configured(SIDE_BY_SIDE);
    let mut has_stalled = false;
    let server = by_input(move |input, calls| match (input, calls) {
        // Neither may pause the run before the other has begun.
        _ if !std::mem::replace(&mut has_stalled, true) => Answer::stall(),
        ("a" | "b", 0) => write(input, ""),
        _ => done(),
    });
    let mut live = Live::start(&mut world.run_command(&server, &[]));
    live.wait_for("approval_requested");
    live.kill();
    assert_eq!(world.resume(&server, &[]).result["pending"].as_array().unwrap().len(), 2);
    world.probatum(&["approve", "last"]).assert_refused("--call");
    world.json(&["approve", "last", "--call", "c2"], 0);
    world.json(&["approve", "last"], 0);
    assert_eq!(world.resume(&server, &[]).result["changed"], json!(["a", "b"]));
}

#[test]
fn a_step_that_outlasts_its_time_ends_the_run_and_can_be_resumed() {
    let world = World::new().configured("workflow: [{id: a, type: prompt, input: a}, {id: b, type: prompt, input: b, timeoutMs: 1}]");
    let played = world.play(&[], [done(), Answer::stall()]);
    played.assert_ended("timeout", "step_timeout", 124);
    assert_eq!(on_record(&world, "step_finished", "/name"), ["a"]);
}

#[test]
fn only_the_whole_workflow_is_judged_and_a_message_starts_it_anew() {
    let world = World::new().configured("workflow: [{id: a, type: prompt, input: '{{prompt}}'}, {id: b, type: prompt, input: '{{text}}'}]");
    let finish = |outputs: &[&str]| {
        Answer::call("finish", json!({ "summary": "Handed over.", "outputs": outputs }))
    };
    let server = serve([finish(&["f"]), done(), finish(&[]), write("f", ""), done()]);
    let played = world.against(&server, &["--permission", "full", "--check", "true"]);
    played.assert_refuted();
    assert_eq!(played.inputs(), ["do the task", "Handed over."]);

    let played = world.resume(&server, &["Make the file."]);
    played.assert_proven();
    assert_eq!(played.inputs()[2], "Make the file.");
    assert_eq!(world.probatum(&["verify", "last"]).code, 0);
}

#[test]
fn a_blocked_step_pauses_the_run() {
    let blocked = Answer::call("finish", json!({ "summary": "No key.", "status": "blocked" }));
    let (world, server) =
        (World::new().configured(EVERY_KIND), serve([blocked, done(), done(), done()]));
    let played = world.against(&server, &[]);
    played.assert_ended("paused", "blocked", 2);
    assert_eq!(played.result["text"], "No key.");
    world.resume(&server, &["Here it is."]).assert_ended("succeeded", "completed", 0);
}

#[test]
fn a_parallel_branch_that_asks_nobody_adds_no_reply() {
    let world = World::new().configured(
        "
workflow:
  - {id: first, type: prompt, input: a}
  - id: both
    type: parallel
    steps:
      - {id: skipped, type: if, condition: '{{text}} == no', then: [{id: never, type: prompt, input: b}]}
      - {id: nested, type: parallel, steps: [{id: second, type: prompt, input: c}]}",
    );
    assert_eq!(world.play(&[], says(["earlier", "own"])).result["text"], "own");
}

#[test]
fn a_message_that_no_step_is_left_to_hear_is_not_lost_in_silence() {
    let world = World::new().configured("workflow: [{id: a, type: prompt, input: '{{prompt}}'}]");
    let server = serve([write("made", ""), done(), done()]);
    let check = "sh -c 'test ! -e made || test -e released || sleep 300'";
    let flags = ["--permission", "full", "--check", check];
    let mut live = Live::start(&mut world.run_command(&server, &flags));
    live.wait_for("step_finished");
    live.kill();
    world.write("released", "");

    let played = world.resume(&server, &["Also this."]);
    played.assert_proven();
    assert_eq!(played.requests.len(), 2);
    assert_has(&played.result["detail"], "no step was left to hear your message");
    assert_has(world.probatum(&["show", "last"]).out, "no step was left to hear your message");

    let played = world.resume(&server, &["Also this."]);
    assert_eq!(played.inputs()[2], "Also this.");
    assert_lacks(&played.result["detail"], "no step");
}

#[test]
fn a_message_just_before_a_parallel_step_reaches_each_branch_and_no_later_step() {
    let step = |id: &str| json!({ "id": id, "type": "prompt", "input": id });
    let branches = ["a", "b", "c", "d", "e", "f", "g", "h"];
    let all = json!({ "id": "all", "type": "parallel", "steps": branches.map(step) });
    let config =
        json!({ "runtime": { "maxSteps": 1 }, "workflow": [step("first"), all, step("last")] });
    let (world, server) = (World::new().configured(&config.to_string()), by_input(|_, _| done()));
    world.against(&server, &[]).assert_ended("budget_exceeded", "max_steps", 3);

    world.write("../more.yaml", "runtime: {maxSteps: 10}");
    let played = world.resume(&server, &["Be brief.", "--config", "../more.yaml"]);
    played.assert_ended("succeeded", "completed", 0);
    let mut inputs = played.inputs();
    inputs[1..9].sort();
    assert_eq!(inputs[1..9], branches.map(|id| format!("{id}\n\nBe brief.")));
    assert_eq!(inputs[9..], ["last"]);
}

#[test]
fn the_headline_names_a_job_that_a_step_left_running() {
    for (check, headline) in [
        ("--check=true", "Failed, unproven: job j2 was left running"),
        ("--no-check", "Succeeded, unproven: nothing was checked; job j1 was left running"),
    ] {
        let world = World::new().configured("workflow: [{id: a, type: prompt, input: a}]");
        let job = Answer::call("bash", json!({ "command": "sleep 300", "wait_secs": 0 }));
        world.play(&[FULL, &[check]].concat(), [job, write("test_a.py", ""), done()]);
        assert_has(world.probatum(&["show", "last"]).out, headline);
    }
}
