//! What the loop makes of a model's turns. `probatum-model` tests the wire formats themselves.

use probatum_testkit::{Answer, Api, ModelServer};
use serde_json::json;

use crate::world::*;

#[test]
fn every_format_carries_a_whole_run_and_each_request_extends_the_last() {
    for (api, format) in FORMATS {
        let thinking = read("state").with_reasoning("Look first.", "signature-1");
        let server = ModelServer::start(
            api,
            [thinking, done(), edit("state", "bad", "good"), bash("cat state"), done()],
        );
        let played = speaking(format)
            .against(&server, &["--permission", "full", "--check", "grep -q good state"]);
        played.assert_proven();
        assert_eq!(
            (played.requests.len(), &played.result["usage"]["input_tokens"]),
            (5, &json!(50))
        );
        for [earlier, later] in played.requests.array_windows() {
            assert!(later.history().starts_with(earlier.history()), "{format}");
            assert_eq!(
                (later.system(), &later.body["tools"]),
                (earlier.system(), &earlier.body["tools"])
            );
        }
        let reasoning = if api == Api::OpenaiCompletions { "Look first." } else { "signature-1" };
        assert_has(&played.requests[4].body, reasoning);
    }
}

#[test]
fn the_prompt_and_all_schemas_stay_under_ten_kilobytes() {
    for (api, format) in FORMATS {
        let played =
            speaking(format).against(&ModelServer::start(api, [done()]), &["--check", "true"]);
        let request = &played.requests[0];
        println!("{format}: {} bytes", request.raw_length);
        assert!(request.raw_length < 10_000, "{format}: {} bytes", request.raw_length);
        assert!(request.tool_names().starts_with(probatum_tools::built_in_names()));
    }
}

#[test]
fn the_prompt_carries_the_instructions_that_apply() {
    let system = |files| World::with(files).play(&[], [done()]).requests[0].system();
    let both = system(&[
        ("AGENTS.md", "Use tabs."),
        ("CLAUDE.md", "Use spaces."),
        ("web/AGENTS.md", ""),
        ("web/CLAUDE.md", ""),
    ]);
    assert_has(&both, "Use tabs.");
    assert_has(&both, "web/AGENTS.md");
    assert_lacks(&both, "Use spaces.");
    assert_lacks(&both, "web/CLAUDE.md");
    assert_has(system(&[("CLAUDE.md", "Use spaces.")]), "Use spaces.");
}

#[test]
fn receipts_use_our_own_ids() {
    let turn = || {
        Answer::calls([("ls", json!({})), ("read", json!({ "path": "state" }))])
            .with_call_id("same")
    };
    let played = speaking("openai-completions").play(&[], [turn(), turn(), done()]);
    let ids: Vec<_> =
        played.events_of("call_finished").iter().map(|call| &call["call_id"]).collect();
    assert_eq!((ids.len(), ids[3], played.results().len()), (5, &json!("c4"), 4));
}

#[test]
fn arguments_are_coerced_only_as_the_schema_directs() {
    let world = World::new();
    let [empty, array, text, nulls] = world.call([
        Answer::raw_call("ls", ""),
        Answer::call(
            "exec",
            json!({ "argv": r#"["echo", "[1]"]"#, "wait_secs": "30", "interactive": "false" }),
        ),
        write("data.json", r#"{"a": [1]}"#),
        Answer::call("read", json!({ "path": "data.json", "limit": null, "start_line": 1.0 })),
    ]);
    assert_eq!(
        [&empty["ok"], &array["stdout"], &text["ok"]],
        [&json!(true), &json!("[1]\n"), &json!(true)]
    );
    assert_eq!(nulls["content"], r#"{"a": [1]}"#);
}

#[test]
fn policy_judges_the_coerced_arguments() {
    let world = World::new().configured("permissions: {deny: ['bash(rm *)']}");
    world
        .play(FULL, [Answer::call("exec", json!({ "argv": r#"["rm", "x"]"# }))])
        .assert_ended("paused", "denied", 2);
}

#[test]
fn invalid_arguments_fail_that_call_alone_and_say_why() {
    let world = World::new();
    let turn = Answer::calls([
        ("write", json!({ "path": "a", "content": "", "mode": "x" })),
        ("write", json!({ "path": "a" })),
        ("edit_project_files", json!({ "changes": [{ "kind": "create", "path": 7 }] })),
        ("teleport", json!({})),
        ("write", json!({ "path": "b", "content": "" })),
    ]);
    let played = world.play(FULL, [turn.with_raw_call("bash", "{not json"), done()]);
    let causes = [
        "unknown field `mode`",
        "missing field `content`",
        "changes[0].path",
        "no such tool",
        "",
        "not JSON",
    ];
    played
        .results()
        .iter()
        .zip(causes)
        .for_each(|(result, cause)| assert_has(&result["message"], cause));
    assert_eq!(
        (played.events_of("call_started").len(), &played.result["changed"]),
        (2, &json!(["b"]))
    );
}

#[test]
fn a_turn_cut_off_by_the_token_limit_is_neither_run_nor_a_final_answer() {
    let cut = Answer::raw_call("write", r#"{"path": "a", "content": "half"#).truncated();
    let played = World::new().play(FULL, [cut, Answer::text("I was about to").truncated(), done()]);
    assert_has(&played.results()[0]["message"], "cut off");
    assert_eq!((&played.result["changed"], &played.result["text"]), (&json!([]), &json!("Done.")));
}

#[test]
fn a_broken_or_empty_turn_is_discarded_and_never_success() {
    let played = World::new().play(FULL, [write("a", "").without_stop(), Answer::empty(), done()]);
    assert_eq!(
        (played.code, played.events_of("model_retried").len(), &played.result["changed"]),
        (0, 1, &json!([]))
    );
    World::new().converse(&[], |_| Answer::empty()).assert_ended("failed", "provider_error", 1);
}

#[test]
fn each_refusal_by_a_provider_has_its_own_ending() {
    let error =
        |status, message: &str| Answer::status(status, json!({ "error": { "message": message } }));
    let world = speaking("openai-completions");
    world
        .play(&[], [error(429, "slow down").with_header("retry-after", "0"), done()])
        .assert_ended("succeeded", "completed", 0);
    world.play(&[], [error(429, "slow down").with_header("retry-after", "7200")]).assert_ended(
        "paused",
        "provider_unavailable",
        2,
    );

    let unauthorised = world.play(&[], [error(401, &format!("bad key {KEY}"))]);
    unauthorised.assert_ended("failed", "unauthorised", 1);
    assert_has(&unauthorised.result["detail"], "MOCK_KEY");
    assert_lacks(json!(unauthorised.events), KEY);
}
