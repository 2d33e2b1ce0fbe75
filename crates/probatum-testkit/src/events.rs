//! A turn as each provider streams it.

use probatum_core::Api;
use serde_json::{Value, json};

use crate::answer::{Call, Stop, Turn};

/// `request` makes the ids of this turn differ from those of others.
pub(crate) fn stream(api: Api, turn: &Turn, request: usize) -> String {
    let calls: Vec<_> = (turn.calls.iter().enumerate())
        .map(|(n, call)| (call.id.clone().unwrap_or_else(|| format!("call_{request}_{n}")), call))
        .collect();
    match api {
        Api::OpenaiCompletions if turn.stop == Stop::Missing => frame(completions(turn, &calls)),
        Api::OpenaiCompletions => frame(completions(turn, &calls)) + "data: [DONE]\n\n",
        Api::OpenaiResponses => frame(responses(turn, &calls, request)),
        Api::Anthropic => frame(anthropic(turn, &calls)),
        Api::Gemini => frame(gemini(turn)).replace('\n', "\r\n"),
    }
}

pub(crate) fn keep_alive(api: Api) -> String {
    let event = match api {
        Api::OpenaiCompletions => json!({"choices": [{"index": 0, "delta": {"content": ""}}]}),
        Api::OpenaiResponses => json!({"type": "response.in_progress", "response": {}}),
        Api::Anthropic => json!({"type": "ping"}),
        Api::Gemini => json!({}),
    };
    format!(": keep-alive\n\n{}", frame([event]))
}

pub(crate) fn frame(events: impl IntoIterator<Item = Value>) -> String {
    let framed = |event: Value| match event["type"].as_str() {
        Some(name) => format!("event: {name}\ndata: {event}\n\n"),
        None => format!("data: {event}\n\n"),
    };
    events.into_iter().map(framed).collect()
}

/// Text arrives in up to two deltas, so that joining them is always exercised.
fn deltas(text: &str) -> impl Iterator<Item = &str> {
    let (head, tail) = text.split_at(text.floor_char_boundary(text.len() / 2));
    [head, tail].into_iter().filter(|piece| !piece.is_empty())
}

fn completions(turn: &Turn, calls: &[(String, &Call)]) -> Vec<Value> {
    let chunk = |delta: Value, finish: Option<&str>| {
        let choice = json!({"index": 0, "delta": delta, "finish_reason": finish});
        json!({"object": "chat.completion.chunk", "choices": [choice], "usage": null})
    };
    let mut events = vec![chunk(json!({"role": "assistant", "content": ""}), None)];
    let thoughts = turn.reasoning.iter().flat_map(|reasoning| deltas(&reasoning.text));
    events.extend(
        thoughts.map(|text| chunk(json!({"content": null, "reasoning_content": text}), None)),
    );
    events.extend(deltas(&turn.text).map(|text| chunk(json!({"content": text}), None)));
    for (index, (id, call)) in calls.iter().enumerate() {
        let function = json!({"name": call.name, "arguments": ""});
        let head = json!({"index": index, "id": id, "type": "function", "function": function});
        let rest = deltas(&call.arguments)
            .map(|text| json!({"index": index, "function": {"arguments": text}}));
        events.extend(
            [head].into_iter().chain(rest).map(|call| chunk(json!({"tool_calls": [call]}), None)),
        );
    }
    let finish = match turn.stop {
        Stop::Finished if calls.is_empty() => "stop",
        Stop::Finished => "tool_calls",
        Stop::TokenLimit => "length",
        Stop::Filtered => "content_filter",
        Stop::Missing => return events,
    };
    events.push(chunk(json!({}), Some(finish)));
    events.push(json!({"object": "chat.completion.chunk", "choices": [], "usage": {
        "prompt_tokens": turn.input_tokens,
        "completion_tokens": turn.output_tokens,
        "prompt_tokens_details": {"cached_tokens": turn.cached_tokens},
    }}));
    events
}

fn responses(turn: &Turn, calls: &[(String, &Call)], request: usize) -> Vec<Value> {
    let mut items = Vec::new();
    if let Some(reasoning) = &turn.reasoning {
        let item = json!({
            "type": "reasoning",
            "id": format!("rs_{request}"),
            "summary": [{"type": "summary_text", "text": reasoning.text}],
            "encrypted_content": reasoning.signature,
        });
        items.push((item, "response.reasoning_summary_text.delta", &reasoning.text));
    }
    if !turn.text.is_empty() {
        let item = json!({
            "type": "message",
            "id": format!("msg_{request}"),
            "role": "assistant",
            "status": "completed",
            "content": [{"type": "output_text", "text": turn.text, "annotations": []}],
        });
        items.push((item, "response.output_text.delta", &turn.text));
    }
    for (n, (id, call)) in calls.iter().enumerate() {
        let is_cut = turn.stop == Stop::TokenLimit && n + 1 == calls.len();
        let item = json!({
            "type": "function_call",
            "id": format!("fc_{request}_{n}"),
            "call_id": id,
            "name": call.name,
            "arguments": call.arguments,
            "status": if is_cut { "incomplete" } else { "completed" },
        });
        items.push((item, "response.function_call_arguments.delta", &call.arguments));
    }

    let mut events =
        vec![json!({"type": "response.created", "response": {"status": "in_progress"}})];
    for (index, (item, delta, text)) in items.iter().enumerate() {
        let begun = json!({"type": item["type"], "id": item["id"], "status": "in_progress"});
        events.push(
            json!({"type": "response.output_item.added", "output_index": index, "item": begun}),
        );
        events.extend(deltas(text).map(
            |text| json!({"type": delta, "output_index": index, "item_id": item["id"], "delta": text}),
        ));
        events.push(
            json!({"type": "response.output_item.done", "output_index": index, "item": item}),
        );
    }
    let (status, details) = match turn.stop {
        Stop::Finished => ("completed", Value::Null),
        Stop::TokenLimit => ("incomplete", json!({"reason": "max_output_tokens"})),
        Stop::Filtered => ("incomplete", json!({"reason": "content_filter"})),
        Stop::Missing => return events,
    };
    events.push(json!({"type": format!("response.{status}"), "response": {
        "id": "response",
        "status": status,
        "error": null,
        "incomplete_details": details,
        "output": items.iter().map(|(item, ..)| item).collect::<Vec<_>>(),
        "usage": {
            "input_tokens": turn.input_tokens,
            "input_tokens_details": {"cached_tokens": turn.cached_tokens},
            "output_tokens": turn.output_tokens,
            "total_tokens": turn.input_tokens + turn.output_tokens,
        },
    }}));
    events
}

fn anthropic(turn: &Turn, calls: &[(String, &Call)]) -> Vec<Value> {
    let pieces = |kind: &str, field: &str, text: &str| -> Vec<Value> {
        deltas(text).map(|text| json!({"type": kind, field: text})).collect()
    };
    let mut blocks = Vec::new();
    if let Some(reasoning) = &turn.reasoning {
        let mut deltas = pieces("thinking_delta", "thinking", &reasoning.text);
        deltas.push(json!({"type": "signature_delta", "signature": reasoning.signature}));
        blocks.push((json!({"type": "thinking", "thinking": "", "signature": ""}), deltas));
    }
    if !turn.text.is_empty() {
        blocks
            .push((json!({"type": "text", "text": ""}), pieces("text_delta", "text", &turn.text)));
    }
    for (id, call) in calls {
        let block = json!({"type": "tool_use", "id": id, "name": call.name, "input": {}});
        blocks.push((block, pieces("input_json_delta", "partial_json", &call.arguments)));
    }

    let usage = json!({
        "input_tokens": turn.input_tokens - turn.cached_tokens,
        "cache_read_input_tokens": turn.cached_tokens,
        "cache_creation_input_tokens": 0,
        "output_tokens": 1,
    });
    let mut events = vec![
        json!({"type": "message_start", "message": {"role": "assistant", "content": [], "usage": usage}}),
        json!({"type": "ping"}),
    ];
    for (index, (block, deltas)) in blocks.into_iter().enumerate() {
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        events.extend(
            deltas.iter().map(
                |delta| json!({"type": "content_block_delta", "index": index, "delta": delta}),
            ),
        );
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let reason = match turn.stop {
        Stop::Finished if calls.is_empty() => "end_turn",
        Stop::Finished => "tool_use",
        Stop::TokenLimit => "max_tokens",
        Stop::Filtered => "refusal",
        Stop::Missing => return events,
    };
    let usage = json!({"output_tokens": turn.output_tokens});
    events.push(json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}));
    events.push(json!({"type": "message_stop"}));
    events
}

fn gemini(turn: &Turn) -> Vec<Value> {
    let thoughts = turn.reasoning.iter().flat_map(|reasoning| deltas(&reasoning.text));
    let mut parts: Vec<_> = thoughts.map(|text| json!({"text": text, "thought": true})).collect();
    parts.extend(deltas(&turn.text).map(|text| json!({"text": text})));
    // The signature rides on the first call or, without one, on a last and empty text.
    let signed = parts.len();
    parts.extend(turn.calls.iter().map(|call| {
        let args = serde_json::from_str(&call.arguments).ok().filter(Value::is_object);
        let mut function = json!({"name": call.name, "args": args.unwrap_or(json!({}))});
        if let Some(id) = &call.id {
            function["id"] = json!(id);
        }
        json!({"functionCall": function})
    }));
    parts.push(json!({"text": ""}));
    if let Some(reasoning) = &turn.reasoning {
        parts[signed]["thoughtSignature"] = json!(reasoning.signature);
    }

    let chunk =
        |part| json!({"candidates": [{"index": 0, "content": {"role": "model", "parts": [part]}}]});
    let mut events: Vec<_> = parts.into_iter().map(chunk).collect();
    let reason = match turn.stop {
        Stop::Finished => "STOP",
        Stop::TokenLimit => "MAX_TOKENS",
        Stop::Filtered => "SAFETY",
        Stop::Missing => return events,
    };
    let last = events.last_mut().unwrap();
    let thought_tokens = if turn.reasoning.is_some() { turn.output_tokens / 2 } else { 0 };
    last["candidates"][0]["finishReason"] = json!(reason);
    last["usageMetadata"] = json!({
        "promptTokenCount": turn.input_tokens,
        "cachedContentTokenCount": turn.cached_tokens,
        "candidatesTokenCount": turn.output_tokens - thought_tokens,
        "thoughtsTokenCount": thought_tokens,
    });
    events
}
