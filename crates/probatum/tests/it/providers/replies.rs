//! Replies that are no answer, and errors that another request can get past.

use probatum_testkit::{Answer, Api, ModelServer};
use serde_json::json;

use super::{play_as, turn_of};
use crate::samples::UNITTEST;
use crate::world::*;

fn commentary(text: &str) -> Answer {
    let item = json!({ "type": "message", "id": "m", "phase": "commentary", "content": [{ "text": text }] });
    Answer::events([json!({ "type": "response.completed", "response": { "output": [item] } })])
}

#[test]
fn a_call_that_is_printed_as_text_is_made() {
    let call =
        r#"<tool_call>{"name": "write", "arguments": {"path": "a", "content": "b"}}</tool_call>"#;
    let world = World::new();
    let played = world.play(
        FULL,
        [Answer::text(format!("I will.\n{call}")), Answer::text(format!("As in `{call}`."))],
    );
    played.assert_ended("succeeded", "completed", 0);
    assert_eq!((world.read("a"), played.results().len()), ("b".to_owned(), 1));
}

#[test]
fn what_is_no_answer_never_finishes_a_run() {
    let texts = [
        "<tool_call>{\"name\": \"write\", \"argu",
        "<tool_call><function=read><parameter=path>a</parameter></function></tool_call>",
        "{\"name\": \"read\", \"arguments\": {\"path\": \"a\"}}",
        "<think>I should look first.</think>",
        "<think>First.</think>\n<think>Second.</think>",
        "I will read it.\n```json\n{\"name\": \"read_file\", \"arguments\": {}}\n```",
        "```xml\n<tool_call>{\"name\": \"read\", \"arguments\": {}}</tool_call>\n```",
        "<tools>{\"name\": \"read\", \"arguments\": {}}</tools>",
        "<tool_call>{\"name\": \"ls\", \"arguments\": {}}</tool_call>\nThat is done.",
        "",
    ];
    let of_completions =
        texts.map(|text| ("openai-completions", Api::OpenaiCompletions, Answer::text(text)));
    let of_responses = ("openai-responses", Api::OpenaiResponses, commentary("I will look."));
    for (format, api, answer) in of_completions.into_iter().chain([of_responses]) {
        let server = ModelServer::with(api, move |_| answer.clone());
        let played = speaking(format).against(&server, &["--check", "true"]);
        played.assert_ended("failed", "provider_error", 1);
        assert_eq!(played.requests.len(), 3);
        assert!(played.requests[0].body != played.requests[1].body);
    }
}

#[test]
fn markup_that_is_quoted_or_named_stays_part_of_the_answer() {
    let call =
        r#"<tool_call>{"name": "write", "arguments": {"path": "a", "content": ""}}</tool_call>"#;
    for text in [
        format!("It holds:\n> {call}\nRemove that."),
        format!("It holds:\n~~~\n{call}\n~~~\nRemove that."),
        format!("It holds:\n\n    {call}\n\nRemove that."),
        "Do not merge. It ends with:\n```\n</think>\n```\nOtherwise fine.".to_owned(),
        "The parser mishandles the <tool_call> tag.".to_owned(),
    ] {
        let world = World::new();
        assert_eq!(world.play(FULL, [Answer::text(&text)]).result["text"], text);
        assert!(!world.has("a"));
    }
}

#[test]
fn a_fix_that_is_followed_only_by_thinking_is_no_finish() {
    let (fix, thought) = (edit("calc.py", "a - b", "a + b"), Answer::text("<think>Next…</think>"));
    let played = UNITTEST.world().play(FULL, [fix, thought, Answer::empty(), Answer::empty()]);
    played.assert_ended("failed", "provider_error", 1);
}

#[test]
fn printed_reasoning_is_not_part_of_the_answer() {
    let pieces =
        ["<th", "ink>It fails. No, wait.</thi", "nk>\n\nPASS"].map(|it| json!({ "content": it }));
    let server = serve([turn_of(&pieces, "stop"), turn_of(&pieces, "stop")]);
    assert_eq!(World::new().against(&server, FULL).result["text"], "PASS");
    let said = Said::from(World::new().run_command(&server, FULL).output().unwrap());
    assert_lacks(said.out + &said.err, "wait");
}

#[test]
fn after_a_fix_and_empty_turns_the_checks_decide() {
    let answers =
        [edit("calc.py", "a - b", "a + b"), Answer::empty(), Answer::empty(), Answer::empty()];
    UNITTEST.world().play(FULL, answers).assert_proven();
}

#[test]
fn thinking_that_fills_the_limit_gets_another_request() {
    let thinking = Answer::empty().with_reasoning("Hmm.", "s").truncated();
    let played = World::new().play(FULL, [thinking, done()]);
    played.assert_ended("succeeded", "completed", 0);
    assert_has(played.requests[1].user_texts().last().unwrap(), "Think briefly");
}

#[test]
fn content_that_comes_as_a_list_of_parts_is_whole() {
    let parts = json!([{ "type": "thinking", "thinking": [{ "text": "Hm." }] }, { "type": "text", "text": "Do not " }]);
    let answer =
        turn_of(&[json!({ "content": parts }), json!({ "content": "merge this." })], "stop");
    assert_eq!(World::new().play(FULL, [answer]).result["text"], "Do not merge this.");
}

#[test]
fn a_reply_that_broke_off_is_retried_and_one_that_ran_out_of_room_is_shortened() {
    let half = |reason| turn_of(&[json!({ "content": "Half" })], reason);
    let bad_call =
        Answer::status(400, json!({ "error": { "code": "tool_use_failed", "message": "Failed" } }));
    let world = World::with(&[("big", &"word\n".repeat(1500))]);
    let answers = [
        half("network_error"),
        bad_call,
        read("big"),
        read("big"),
        half("model_context_window_exceeded"),
        done(),
    ];
    let played = world.play(FULL, answers);
    assert_eq!(played.result["text"], "Done.");
    assert_eq!(
        [played.events_of("model_retried").len(), played.events_of("context_compacted").len()],
        [2, 1]
    );

    let part =
        json!({ "content": { "parts": [{ "text": "Half" }] }, "finishReason": "CONTINUATION" });
    let played = play_as(
        &world,
        "gemini",
        Api::Gemini,
        [Answer::events([json!({ "candidates": [part] })]), done()],
    );
    assert_has(played.requests[1].user_texts().last().unwrap(), "Go on");
}

#[test]
fn a_server_that_refuses_the_usage_option_or_an_order_of_roles_gets_requests_without() {
    let answers = || [read("a"), Answer::empty(), done()];
    let mistral =
        play_as(&World::new(), "mistral/mistral-large-latest", Api::OpenaiCompletions, answers());
    mistral.assert_ended("succeeded", "completed", 0);
    assert_eq!(mistral.requests.len(), 3);

    let mut answers = answers().into_iter();
    let strict = ModelServer::with(Api::OpenaiCompletions, move |request| {
        let roles = String::from_iter(request.history().iter().map(|it| it["role"].to_string()));
        match request.body.get("stream_options") {
            Some(_) => Answer::status(
                422,
                json!({ "message": { "detail": [{ "loc": ["body", "stream_options"] }] } }),
            ),
            None if roles.contains(r#""tool""user""#) => {
                Answer::status(400, "Unexpected role 'user' after role 'tool'")
            }
            None => answers.next().unwrap(),
        }
    });
    World::new().against(&strict, FULL).assert_ended("succeeded", "completed", 0);
}

#[test]
fn reasoning_that_the_provider_calls_stale_is_dropped_once() {
    let stale = || {
        Answer::status(
            400,
            json!({ "error": { "message": "The block is bound to a different conversation." } }),
        )
    };
    let thought = || read("a").with_reasoning("Look.", "signed");
    let played = play_as(&World::new(), "anthropic", Api::Anthropic, [thought(), stale(), done()]);
    played.assert_ended("succeeded", "completed", 0);
    assert_has(&played.requests[1].body, "signed");
    assert_lacks(&played.requests[2].body, "signed");
    let again =
        play_as(&World::new(), "anthropic", Api::Anthropic, [thought(), stale(), stale(), done()]);
    again.assert_ended("failed", "provider_error", 1);
}

#[test]
fn encrypted_reasoning_that_comes_only_in_the_last_event_is_kept() {
    let call = json!({ "type": "function_call", "call_id": "c", "name": "ls", "arguments": "{}" });
    let (early, late) = (
        json!({ "type": "reasoning", "id": "r" }),
        json!({ "type": "reasoning", "id": "r", "encrypted_content": "sealed" }),
    );
    let events =
        [&early, &call].map(|item| json!({ "type": "response.output_item.done", "item": item }));
    let last = json!({ "type": "response.completed", "response": { "output": [late, call] } });
    let answers = [Answer::events(events.into_iter().chain([last])), done()];
    assert_has(
        &play_as(&World::new(), "openai", Api::OpenaiResponses, answers).requests[1].body,
        "sealed",
    );
}

#[test]
fn a_refusal_keeps_its_details() {
    let details = json!({ "category": "cyber", "explanation": "It looks like an exploit." });
    let refusal = json!({ "type": "message_delta", "delta": { "stop_reason": "refusal", "stop_details": details } });
    let played = play_as(&World::new(), "anthropic", Api::Anthropic, [Answer::events([refusal])]);
    assert_has(&played.result["detail"], "cyber: It looks like an exploit.");
}
