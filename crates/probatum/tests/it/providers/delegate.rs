//! A read-only agent with a fresh context.

use std::sync::atomic::{AtomicBool, Ordering};

use probatum_testkit::{Answer, Api, ModelServer, ReceivedRequest};
use serde_json::json;

use crate::world::*;

/// The task that a delegate was given. `None` for the main agent.
fn task_of(request: &ReceivedRequest) -> Option<String> {
    request.system().contains("for another agent").then(|| request.user_texts().remove(0))
}

/// The main agent delegates `tasks` at once, and then answers with their results.
fn delegating(
    tasks: &'static [&str],
    delegate: impl Fn(&str, Vec<String>) -> Answer + Send + 'static,
) -> ModelServer {
    ModelServer::with(Api::OpenaiCompletions, move |request| {
        match (task_of(request), request.tool_results()) {
            (Some(task), results) => delegate(&task, results),
            (None, results) if results.is_empty() => {
                Answer::calls(tasks.iter().map(|it| ("delegate", json!({ "task": it }))))
            }
            (None, results) => Answer::text(results.join("|")),
        }
    })
}

#[test]
fn only_its_answer_reaches_the_caller_and_it_can_only_read() {
    let world = World::with(&[("notes", "a flood of text")]);
    let server = delegating(&["search"], |_, results| match results.len() {
        0 => Answer::calls([
            ("read", json!({ "path": "notes" })),
            ("write", json!({ "path": "new", "content": "" })),
            ("delegate", json!({ "task": "more" })),
        ]),
        _ => Answer::text("Found it."),
    });
    let played = world.against(&server, &[]);
    played.assert_ended("succeeded", "completed", 0);
    assert_eq!(
        (&played.result["text"], &played.result["usage"]["turns"]),
        (&json!("Found it."), &json!(4))
    );
    assert_eq!(played.requests[1].tool_names(), ["read", "ls", "find", "grep", "diff"]);
    assert_lacks(&played.requests[1].body, "do the task");
    assert_lacks(&played.requests[3].body, "flood");
    assert_eq!(played.endings()[..4], ["ok", "unknown_tool", "unknown_tool", "ok"]);
    world.json(&["export", "last", "--output", "../proof"], 0);
    assert_eq!(world.probatum(&["verify", "../proof"]).code, 2);
}

#[test]
fn several_run_at_once_and_go_on_after_a_crash() {
    static IS_RESUMED: AtomicBool = AtomicBool::new(false);
    let server = delegating(&["a", "b"], |task, results| match &results[..] {
        [] => read(task),
        _ if !IS_RESUMED.load(Ordering::SeqCst) => Answer::stall(),
        [text, ..] => Answer::text(text),
    });
    let world = World::with(&[("a", "one"), ("b", "two")]);
    let live = Live::start(&mut world.run_command(&server, &[]));
    // Neither ends, so both are under way.
    server.wait_for_requests(5);
    live.kill();
    IS_RESUMED.store(true, Ordering::SeqCst);
    let resumed = world.resume(&server, &[]);
    assert_eq!(resumed.result["text"], "1\tone|1\ttwo");
    assert_eq!(resumed.requests.len(), 8);
}

#[test]
fn it_is_held_to_the_runs_budget_and_rules() {
    let endless = delegating(&["search"], |_, results| read(&results.len().to_string()));
    World::new().against(&endless, &["--max-turns", "4"]).assert_ended(
        "budget_exceeded",
        "max_turns",
        3,
    );
    assert_eq!(endless.requests().len(), 4);

    let world =
        World::with(&[("private", "")]).configured("permissions: {deny: ['read(private)']}");
    let prying = delegating(&["search"], |_, _| read("private"));
    world.against(&prying, &[]).assert_ended("paused", "denied", 2);
    let forbidden = world.configured("permissions: {deny: [delegate]}").against(&prying, &[]);
    forbidden.assert_ended("paused", "denied", 2);
    assert!(forbidden.events_of("step_started").iter().all(|step| step["assignment"].is_null()));
}

#[test]
fn it_goes_on_where_a_budget_stopped_it() {
    let server = delegating(&["search"], |_, results| match results.len() {
        0 | 1 => read(&results.len().to_string()),
        _ => Answer::text("Found it."),
    });
    let world = World::new();
    world.against(&server, &["--max-turns", "2"]).assert_ended("budget_exceeded", "max_turns", 3);
    let resumed = world.resume(&server, &["--max-turns", "9"]);
    assert_eq!((&resumed.result["text"], resumed.requests.len()), (&json!("Found it."), 5));
}

#[test]
fn several_pass_a_cost_limit_by_one_request_at_most() {
    let server = delegating(&["a", "b", "c"], |task, _| read(task).with_usage(1_000_000, 0));
    let world = World::new().configured("provider: {id: mock, price: {input: 1, output: 0}}");
    world.against(&server, &["--max-cost", "0.5"]).assert_ended("budget_exceeded", "max_cost", 3);
    assert_eq!(server.requests().len(), 2);
}
