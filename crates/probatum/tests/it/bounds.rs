//! Every bound ends the run with its own reason, and never in success.

use probatum_testkit::{Answer, Api, ModelServer};
use rustix::process::Signal;
use serde_json::json;

use crate::world::*;

/// A model that never finishes and never repeats itself.
fn restless(world: &World, flags: &[&str]) -> Played {
    world.converse(&[FULL, flags].concat(), |results| {
        write(&format!("f{}", results.len()), "").with_usage(1000, 100)
    })
}

fn bounded(runtime: &str) -> World {
    World::new().configured(&format!("runtime: {{{runtime}}}"))
}

#[test]
fn turns_are_bounded_and_the_last_one_may_finish() {
    let played = restless(&World::new(), &["--max-turns", "3"]);
    played.assert_ended("budget_exceeded", "max_turns", 3);
    assert_eq!(played.requests.len(), 3);
    World::new().play(&["--max-turns", "1"], [done()]).assert_ended("succeeded", "completed", 0);
}

#[test]
fn calls_are_bounded_within_a_batch_and_each_gets_a_result() {
    let batch = Answer::calls(
        ["a", "b", "c", "d"].map(|path| ("write", json!({ "path": path, "content": "" }))),
    );
    let played = bounded("maxToolCalls: 2").play(FULL, [batch]);
    played.assert_ended("budget_exceeded", "max_tool_calls", 3);
    assert_eq!(
        (played.endings(), &played.result["changed"]),
        (vec!["ok", "ok", "budget_exceeded", "blocked"], &json!(["a", "b"]))
    );
}

#[test]
fn an_oversized_batch_is_refused_whole() {
    let batch = Answer::calls(
        (0..65).map(|number| ("write", json!({ "path": format!("f{number}"), "content": "" }))),
    );
    let played = World::new().play(FULL, [batch, done()]);
    assert_eq!(
        (&played.endings()[..65], &played.result["changed"]),
        (&["too_large"; 65][..], &json!([]))
    );
}

#[test]
fn tokens_failures_and_steps_are_bounded() {
    restless(&bounded("maxTokens: 2500"), &[]).assert_ended("budget_exceeded", "max_tokens", 3);
    bounded("maxTokens: 10").play(&[], [done()]).assert_ended("budget_exceeded", "max_tokens", 3);

    let failing = bounded("maxToolFailures: 2")
        .converse(&[], |results| read(&format!("missing{}", results.len())));
    failing.assert_ended("budget_exceeded", "max_tool_failures", 3);
    assert_eq!(failing.requests.len(), 3);

    let refuted = bounded("maxSteps: 2").converse(&["--check", "false"], |_| done());
    refuted.assert_ended("budget_exceeded", "max_steps", 3);
    assert_eq!(refuted.requests.len(), 2);
}

#[test]
fn cost_is_bounded_and_an_unknown_cost_is_not_zero() {
    let priced = World::new()
        .configured("provider: {id: mock, model: model, price: {input: 1000, output: 0}}");
    let played = restless(&priced, &["--max-cost", "2.5"]);
    played.assert_ended("budget_exceeded", "max_cost", 3);
    assert_eq!(
        (&played.result["usage"]["cost_usd"], &played.result["changed"]),
        (&json!(3.0), &json!(["f0", "f1"]))
    );

    let unmetered = Answer::events([
        json!({ "choices": [{ "delta": { "content": "Done." }, "finish_reason": "stop" }] }),
    ]);
    priced.play(&["--max-cost", "1"], [unmetered]).assert_ended(
        "budget_exceeded",
        "usage_unknown",
        3,
    );

    let (unpriced, server) = (World::new(), serve([done()]));
    Said::from(unpriced.run_command(&server, &["--max-cost", "1"]).output().unwrap())
        .assert_refused("provider.price");
    assert!(unpriced.against(&server, &[]).result["usage"]["cost_usd"].is_null());
}

#[test]
fn time_is_bounded_in_a_request_a_command_and_a_check() {
    World::new().play(&["--timeout", "0.5"], [Answer::stall()]).assert_ended(
        "timeout",
        "run_timeout",
        124,
    );
    bounded("runTimeoutMs: 1000").play(FULL, [bash("sleep 300")]).assert_ended(
        "timeout",
        "run_timeout",
        124,
    );
    let checking = bounded("stepTimeoutMs: 1000").play(&["--check", "sleep 300"], [done()]);
    checking.assert_ended("timeout", "step_timeout", 124);
    assert_eq!(checking.result["verdict"], "unproven");
}

#[test]
fn an_interrupt_ends_the_job_and_answers_every_call() {
    for signal in [Signal::INT, Signal::TERM] {
        let world = World::new();
        let server = serve([Answer::calls([
            ("bash", json!({ "command": "sleep 300" })),
            ("write", json!({ "path": "late", "content": "" })),
        ])]);
        let mut live = Live::start(&mut world.run_command(&server, FULL));
        live.wait_for("job_started");
        live.signal(signal);
        let played = live.finish(&server);
        played.assert_ended("aborted", "aborted", 130);
        assert_eq!(
            (played.endings(), played.events_of("job_finished").len()),
            (vec!["interrupted"; 2], 1)
        );
        assert!(!world.has("late"));
    }
}

#[test]
fn an_interrupt_ends_a_stalled_request() {
    let (world, server) = (World::new(), serve([Answer::stall()]));
    let live = Live::start(&mut world.run_command(&server, &[]));
    server.wait_for_requests(1);
    live.signal(Signal::INT);
    live.finish(&server).assert_ended("aborted", "aborted", 130);
}

#[test]
fn spent_retries_are_a_failure() {
    let server = ModelServer::with(Api::OpenaiCompletions, |_| Answer::status(503, "busy"));
    let played = bounded("maxRetries: 2").against(&server, &[]);
    played.assert_ended("failed", "retries_exhausted", 1);
    assert_eq!((played.requests.len(), played.events_of("model_retried").len()), (3, 2));
}

#[test]
fn going_round_in_circles_is_stopped() {
    let stuck = World::with(&[("f", "a")]).converse(FULL, |_| edit("f", "missing", "b"));
    stuck.assert_ended("failed", "no_progress", 1);
    assert_eq!(stuck.requests.len(), 5);

    let alternating = World::new().converse(FULL, |results| {
        if results.len() % 2 == 0 { bash("exit 1") } else { read("missing") }
    });
    alternating.assert_ended("failed", "no_progress", 1);
}

#[test]
fn waiting_on_a_job_and_failing_on_a_changing_tree_are_not_circles() {
    let wait = || Answer::call("job_wait", json!({ "job_ids": ["j1"], "wait_secs": 0 }));
    let start = Answer::call("bash", json!({ "command": "sleep 300", "wait_secs": 0 }));
    let answers = [start]
        .into_iter()
        .chain((0..15).map(|_| wait()))
        .chain([Answer::call("job_stop", json!({ "job_id": "j1" })), done()]);
    World::new().play(FULL, answers).assert_ended("succeeded", "completed", 0);

    let answers = (0..6).map(|_| bash("echo x >> log; exit 1")).chain([done()]);
    World::new().play(FULL, answers).assert_ended("succeeded", "completed", 0);
}
