//! What is sent.

use probatum_core::{Api, ThinkingLevel};
use probatum_model::{Message, ModelError};
use probatum_testkit::Answer;
use serde_json::{Value, json};

use crate::support::{APIS, KEY, chunk, finish, named, schema, serve, serve_as};

fn thoughtful() -> Answer {
    let call = Answer::call("read", json!({"path": "a"})).with_call_id("c1");
    call.with_text("Reading").with_reasoning("Look first", "SIGNED+/=")
}

/// The request that follows `first`.
fn second_body(api: Api, provider: &str, first: Answer) -> Value {
    let (server, mut chat) = serve_as(api, [first, Answer::text("ok")], named(provider, "m"));
    chat.step().unwrap();
    chat.step().unwrap();
    server.requests().remove(1).body
}

#[test]
fn the_key_goes_in_the_formats_own_header() {
    let bearer = format!("Bearer {KEY}");
    let expected = [
        ("/v1/chat/completions", "authorization", bearer.as_str()),
        ("/v1/responses", "authorization", &bearer),
        ("/v1/messages", "x-api-key", KEY),
        ("/v1beta/models/m:streamGenerateContent?alt=sse", "x-goog-api-key", KEY),
    ];
    for (api, (path, header, value)) in APIS.into_iter().zip(expected) {
        let (server, mut chat) = serve(api, [Answer::text("ok")]);
        chat.step().unwrap();
        let request = server.requests().remove(0);
        assert_eq!([&request.path, &request.headers[header]], [path, value]);
        assert_eq!(request.headers.contains_key("anthropic-version"), api == Api::Anthropic);
        assert_eq!(request.system(), "Be brief");
        assert_eq!([request.user_texts(), request.tool_names()], [["Fix it"], ["read"]]);
    }
}

#[test]
fn chat_completions_body() {
    let function = json!({"name": "read", "arguments": r#"{"path":"a"}"#});
    let expected = json!({
        "model": "m",
        "stream": true,
        "stream_options": {"include_usage": true},
        "tools": [{"type": "function", "function": {"name": "read", "description": "Reads", "parameters": schema()}}],
        "messages": [
            {"role": "system", "content": "Be brief"},
            {"role": "user", "content": "Fix it"},
            {
                "role": "assistant",
                "content": "Reading",
                "reasoning_content": "Look first",
                "tool_calls": [{"id": "c1", "type": "function", "function": function}],
            },
            {"role": "tool", "tool_call_id": "c1", "content": "done"},
        ],
    });
    assert_eq!(second_body(Api::OpenaiCompletions, "deepseek", thoughtful()), expected);
}

#[test]
fn responses_body() {
    let summary = json!([{"type": "summary_text", "text": "Look first"}]);
    let content = json!([{"type": "output_text", "text": "Reading", "annotations": []}]);
    let expected = json!({
        "model": "m",
        "stream": true,
        "store": false,
        "include": ["reasoning.encrypted_content"],
        "instructions": "Be brief",
        "tools": [{"type": "function", "name": "read", "description": "Reads", "parameters": schema(), "strict": false}],
        "input": [
            {"role": "user", "content": "Fix it"},
            {"type": "reasoning", "id": "rs_0", "summary": summary, "encrypted_content": "SIGNED+/="},
            {"type": "message", "id": "msg_0", "role": "assistant", "status": "completed", "content": content},
            {"type": "function_call", "id": "fc_0_0", "call_id": "c1", "name": "read", "arguments": r#"{"path":"a"}"#},
            {"type": "function_call_output", "call_id": "c1", "output": "done"},
        ],
    });
    assert_eq!(second_body(Api::OpenaiResponses, "openai", thoughtful()), expected);
}

#[test]
fn anthropic_body() {
    let result = |id| json!({"type": "tool_result", "tool_use_id": id, "content": "done", "is_error": false});
    let expected = json!({
        "model": "m",
        "stream": true,
        "max_tokens": 32000,
        "cache_control": {"type": "ephemeral"},
        "system": [{"type": "text", "text": "Be brief", "cache_control": {"type": "ephemeral"}}],
        "tools": [{"name": "read", "description": "Reads", "input_schema": schema()}],
        "messages": [
            {"role": "user", "content": [{"type": "text", "text": "Fix it"}]},
            {"role": "assistant", "content": [
                {"type": "thinking", "thinking": "Look first", "signature": "SIGNED+/="},
                {"type": "text", "text": "Reading"},
                {"type": "tool_use", "id": "c1", "name": "read", "input": {"path": "a"}},
                {"type": "tool_use", "id": "call_0_1", "name": "ls", "input": {}},
            ]},
            {"role": "user", "content": [result("c1"), result("call_0_1")]},
        ],
    });
    assert_eq!(
        second_body(Api::Anthropic, "anthropic", thoughtful().with_raw_call("ls", "")),
        expected
    );
}

#[test]
fn gemini_body() {
    let function =
        json!({"name": "read", "description": "Reads", "parametersJsonSchema": schema()});
    let call = json!({"id": "c1", "name": "read", "args": {"path": "a"}});
    let result = json!({"id": "c1", "name": "read", "response": {"output": "done"}});
    let expected = json!({
        "generationConfig": {},
        "systemInstruction": {"parts": [{"text": "Be brief"}]},
        "tools": [{"functionDeclarations": [function]}],
        "contents": [
            {"role": "user", "parts": [{"text": "Fix it"}]},
            {"role": "model", "parts": [{"text": "Reading"}, {"functionCall": call, "thoughtSignature": "SIGNED+/="}]},
            {"role": "user", "parts": [{"functionResponse": result}]},
        ],
    });
    assert_eq!(second_body(Api::Gemini, "gemini", thoughtful()), expected);

    let body = second_body(Api::Gemini, "gemini", Answer::text("Done").with_reasoning("", "S"));
    assert_eq!(
        body["contents"][1]["parts"],
        json!([{"text": "Done"}, {"text": "", "thoughtSignature": "S"}])
    );
}

#[test]
fn redacted_thinking_goes_back_and_unfinished_thinking_does_not() {
    let blocks = [
        json!({"type": "redacted_thinking", "data": "OPAQUE"}),
        json!({"type": "text", "text": "Well"}),
        json!({"type": "thinking", "thinking": "never signed"}),
    ];
    let starts = (blocks.iter().enumerate())
        .map(|(index, block)| json!({"type": "content_block_start", "index": index, "content_block": block}));
    let stop = json!({"type": "message_delta", "delta": {"stop_reason": "max_tokens"}});
    let body = second_body(Api::Anthropic, "anthropic", Answer::events(starts.chain([stop])));
    assert_eq!(body["messages"][1]["content"], json!(blocks[..2]));
}

#[test]
fn openrouter_reasoning_fragments_go_back_as_whole_blocks() {
    let text = |text: &str, signature: Option<&str>| json!({"type": "reasoning.text", "index": 0, "text": text, "signature": signature});
    let encrypted = json!({"type": "reasoning.encrypted", "index": 1, "data": "OPAQUE"});
    let extra = json!({"google": {"thought_signature": "G"}});
    let call = json!({"index": 0, "id": "c", "function": {"name": "ls", "arguments": "{}"}, "extra_content": extra});
    let events = [
        chunk(json!({"reasoning": "Lo", "reasoning_details": [text("Lo", None)]})),
        chunk(json!({"reasoning": "ok", "reasoning_details": [text("ok", None)]})),
        chunk(json!({"reasoning_details": [text("", Some("S")), encrypted]})),
        chunk(json!({"tool_calls": [call]})),
        finish("tool_calls"),
    ];
    let message =
        &second_body(Api::OpenaiCompletions, "openrouter", Answer::events(events))["messages"][2];
    assert_eq!(message["reasoning"], "Look");
    assert_eq!(message["reasoning_details"], json!([text("Look", Some("S")), encrypted]));
    assert_eq!(message["tool_calls"][0]["extra_content"], extra);
}

#[test]
fn another_model_gets_a_valid_history_without_the_reasoning() {
    for (writer, reader) in APIS.into_iter().flat_map(|writer| APIS.map(|reader| (writer, reader)))
    {
        let (_server, mut first) = serve(writer, [thoughtful().with_call_id("functions.read:0")]);
        first.step().unwrap();
        let model = if writer == reader { "other" } else { "m" };
        let (server, mut second) = serve_as(reader, [Answer::text("ok")], named("custom", model));
        second.messages = first.messages;
        second.step().unwrap();
        let body = server.requests()[0].body.to_string();
        assert!(body.contains("Reading"));
        assert!(
            !["Look first", "SIGNED", "fc_0", "msg_0"].iter().any(|native| body.contains(native)),
            "{body}"
        );
        assert_eq!(body.contains("skip_thought_signature_validator"), reader == Api::Gemini);
    }
}

#[test]
fn each_request_extends_the_last_unchanged() {
    for api in APIS {
        let answers = [
            thoughtful(),
            Answer::text("Hm"),
            thoughtful().truncated(),
            thoughtful(),
            Answer::text("ok"),
        ];
        let (server, mut chat) = serve(api, answers);
        (0..5).for_each(|_| drop(chat.step().unwrap()));
        let bodies: Vec<_> =
            server.requests().iter().map(|request| request.body.to_string()).collect();
        for pair in bodies.windows(2) {
            let extended = format!("{},", pair[0].strip_suffix("]}").unwrap());
            assert!(pair[1].starts_with(&extended), "{pair:#?}");
        }
    }
}

#[test]
fn the_test_server_refuses_a_call_without_its_result() {
    for api in APIS {
        let (_server, mut chat) = serve(api, [thoughtful(), Answer::text("ok")]);
        chat.step().unwrap();
        chat.messages[2] = Message::user("Interrupted");
        let error = chat.step().unwrap_err();
        assert!(
            matches!(&error, ModelError::Rejected { message } if message.contains("c1 is not followed"))
        );
    }
}

#[test]
fn the_stored_form_is_stable() {
    let (_server, mut chat) =
        serve(Api::Gemini, [thoughtful().with_raw_call("ls", "").truncated()]);
    chat.step().unwrap();
    let expected = json!([
        {"role": "user", "text": "Fix it"},
        {"role": "assistant", "origin": {"api": "gemini", "provider": "custom", "model": "m"}, "parts": [
            {"type": "text", "text": "Reading"},
            {
                "type": "call", "id": "c1", "name": "read", "arguments": {"complete": r#"{"path":"a"}"#},
                "native": {"thoughtSignature": "SIGNED+/="},
            },
            {"type": "call", "id": "call00001", "name": "ls", "arguments": "cut_off"},
        ]},
        {"role": "tool_result", "call_id": "c1", "tool": "read", "content": "done", "is_error": false},
    ]);
    assert_eq!(json!(chat.messages[..3]), expected);
}

#[test]
fn options_map_to_each_format() {
    use {Api::*, ThinkingLevel::*};
    let gemini = |thinking| json!({"generationConfig": {"temperature": 0.5, "maxOutputTokens": 8000, "thinkingConfig": thinking}});
    #[rustfmt::skip]
    let cases = [
        (OpenaiCompletions, "ollama/qwen", Low,
            json!({"temperature": 0.5, "max_tokens": 8000, "reasoning_effort": "low"})),
        (OpenaiCompletions, "openai/gpt-5", Off,
            json!({"max_tokens": null, "max_completion_tokens": 8000, "reasoning_effort": "none"})),
        (OpenaiCompletions, "deepseek/d", Off, json!({"thinking": {"type": "disabled"}, "reasoning_effort": null})),
        (OpenaiCompletions, "openrouter/anthropic/claude", High,
            json!({"reasoning": {"effort": "high"}, "cache_control": {"type": "ephemeral"}})),
        (OpenaiResponses, "openai/gpt-5", Xhigh,
            json!({"temperature": 0.5, "max_output_tokens": 8000, "reasoning": {"effort": "xhigh"}})),
        (OpenaiResponses, "openai/gpt-4.1", Low, json!({"reasoning": null, "include": null})),
        (Anthropic, "anthropic/claude-sonnet-5", Off,
            json!({"temperature": null, "max_tokens": 8000, "thinking": {"type": "disabled"}})),
        (Anthropic, "anthropic/claude-sonnet-5", Minimal,
            json!({"temperature": null, "thinking": {"type": "adaptive"}, "output_config": {"effort": "low"}})),
        (Anthropic, "anthropic/claude-haiku-4-5", High, json!({"thinking": {"type": "enabled", "budget_tokens": 6000}})),
        (Gemini, "gemini/gemini-3.5-flash", Xhigh, gemini(json!({"thinkingLevel": "high", "includeThoughts": true}))),
        (Gemini, "gemini/gemini-2.5-pro", Off, gemini(json!({"thinkingBudget": 128, "includeThoughts": false}))),
    ];
    for (api, name, level, expected) in cases {
        let (provider, model) = name.split_once('/').unwrap();
        let (server, mut chat) = serve_as(api, [Answer::text("ok")], |settings| {
            named(provider, model)(settings);
            settings.temperature = Some(0.5);
            settings.max_tokens = Some(8000);
            settings.thinking_level = Some(level);
        });
        chat.step().unwrap();
        for (field, value) in expected.as_object().unwrap() {
            assert_eq!(&server.requests()[0].body[field], value, "{name}: {field}");
        }
    }
}
