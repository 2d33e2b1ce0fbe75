//! A long run fits its window, and keeps its goal.

use probatum_testkit::{Answer, Api, ModelServer};
use serde_json::json;

use crate::world::*;

const CONSTRAINT: &str = "Never rename `total`;  keep   two spaces.";

fn narrow(window: u32) -> World {
    let world = World::new().configured(&format!(
        "provider: {{id: mock, model: model, contextWindow: {window}}}\nruntime: {{maxTurns: 600}}"
    ));
    (0..60).for_each(|n| world.write(&format!("f{n}"), format!("file {n} says so\n").repeat(300)));
    world
}

fn overflow() -> Answer {
    Answer::status(
        400,
        json!({ "error": { "code": "context_length_exceeded", "message": "too long" } }),
    )
}

#[test]
fn five_hundred_turns_in_a_small_window_end_proven_with_the_first_constraint() {
    let server = ModelServer::with(Api::OpenaiCompletions, |request| match request.index {
        498 => write("state", "good"),
        499 => done(),
        turn => Answer::call(
            "read",
            json!({ "path": format!("f{}", turn % 60), "start_line": 1 + turn / 60, "limit": 60 }),
        ),
    });
    let args = [
        "run",
        CONSTRAINT,
        "--json",
        "--permission",
        "full",
        "--check",
        "grep -q good state",
        "--base-url",
        &server.base_url(),
    ];
    let played = Played::of(narrow(32_000).probatum(&args), &server);
    played.assert_proven();
    assert_eq!(played.requests.len(), 500);
    assert_has(played.requests[499].user_texts().concat(), CONSTRAINT);
    assert!(played.requests.iter().all(|request| request.raw_length < 3 * 32_000));

    // Every other request extends the one before, so a prompt cache hits.
    let rewritten = played
        .requests
        .array_windows()
        .filter(|[earlier, later]| !later.history().starts_with(earlier.history()))
        .count();
    assert_eq!(rewritten, played.events_of("context_compacted").len());
    assert!((3..=25).contains(&rewritten), "{rewritten}");
}

#[test]
fn a_constraint_from_the_second_message_outlasts_three_summaries() {
    let world = narrow(12_000);
    let server = ModelServer::with(Api::OpenaiCompletions, |request| match request.index {
        0 => write("made", "x"),
        1 => Answer::text("The first part is made."),
        2 => Answer::call(
            "plan",
            json!({ "steps": ["survey the files"], "done_when": ["all are read"] }),
        ),
        3 => Answer::call("bash", json!({ "command": "sleep 300", "wait_secs": 0 })),
        40 => Answer::call("job_stop", json!({ "job_id": "j3" })),
        41.. => done(),
        turn => read(&format!("f{turn}")).with_text("Thinking aloud. ".repeat(150)),
    });
    world.against(&server, &["--permission", "full", "--check", "true"]).assert_proven();
    let played = world.resume(&server, &[CONSTRAINT]);
    played.assert_proven();
    assert!(
        played
            .events_of("context_compacted")
            .iter()
            .filter(|event| event["summary"].is_object())
            .count()
            >= 3
    );

    let summary = played.requests[39].user_texts().remove(0);
    let kept = [
        "do the task",
        "That is finished",
        CONSTRAINT,
        "survey the files",
        "all are read",
        r#"mode "full""#,
        r#""made" added"#,
        "`true` passes",
        "sleep 300",
    ];
    kept.iter().for_each(|part| assert_has(&summary, part));
    assert_eq!(summary.matches("<user_message").count(), 2);
}

#[test]
fn old_output_goes_first_and_stays_reachable() {
    let played = narrow(16_000).converse(FULL, |results| match results.first() {
        _ if results.last().is_some_and(|last| last["total_bytes"].is_u64()) => done(),
        Some(first) if first == "[omitted to save room; job_output of c1 has it]" => {
            Answer::call("job_output", json!({ "job_id": "c1" }))
        }
        _ => read(&format!("f{}", results.len())),
    });
    assert!(played.events_of("context_compacted")[0]["summary"].is_null());
    assert_has(&played.results().last().unwrap()["content"], "file 0 says so");
}

#[test]
fn an_overflow_is_compacted_and_retried_once() {
    let reads = || (0..6).map(|n| read(&format!("f{n}")));
    let played = narrow(1_000_000).play(FULL, reads().chain([overflow(), done()]));
    played.assert_ended("succeeded", "completed", 0);
    assert!(played.requests[7].raw_length < played.requests[6].raw_length / 2);

    let twice = narrow(1_000_000).play(FULL, reads().chain([overflow(), overflow()]));
    twice.assert_ended("failed", "context_overflow", 1);
    assert_eq!(twice.requests.len(), 8);
}

#[test]
fn what_cannot_be_shortened_is_reported_and_sent_whole() {
    let (prompt, server) = ("word ".repeat(10_000), serve([done()]));
    let played = Played::of(
        narrow(8_000).probatum(&["run", &prompt, "--json", "--base-url", &server.base_url()]),
        &server,
    );
    assert_eq!(played.events_of("context_compaction_failed").len(), 1);
    assert_eq!(played.requests[0].user_texts(), [prompt]);
}

#[test]
fn a_new_result_that_does_not_fit_is_cut_short_and_still_seen() {
    let world = narrow(8_192);
    world.shell("seq 6000 > long");
    let played =
        world.play(FULL, [Answer::call("read", json!({ "path": "long", "limit": 6000 })), done()]);
    let result = played.requests[1].tool_results().concat();
    assert_has(&result, "\n100\t100\n");
    assert_has(&result, "job_output of c1 has the rest");
    assert!(played.requests[1].raw_length < 3 * 8_192);
}
