//! OpenAI chat completions, as OpenAI and the many compatible servers speak it.

use probatum_core::{Image, ThinkingLevel, Usage};
use serde_json::{Map, Value, json};

use super::call_deltas::CallAssembler;
use super::partial_reply::StopReason;
use super::{
    Decoder, ModelParams, PartialReply, append, count, effort, images, list, string, unless_empty,
    with_native,
};
use crate::api_error::ApiError;
use crate::known_providers::is_openais_own;
use crate::message::{TurnPart, TurnPartContent};
use crate::{Message, Request, Turn};

pub(super) fn encode(params: &ModelParams, request: Request<'_>) -> Value {
    let (provider, model) = (params.origin.provider.as_str(), params.origin.model.as_str());
    let system =
        (!request.system.is_empty()).then(|| json!({"role": "system", "content": request.system}));
    let messages = images::after_results(request.messages);
    let messages = if params.alternates_roles { alternating(messages) } else { messages };
    let messages = messages.iter().map(|message| match message {
        Message::User { text, images } => json!({"role": "user", "content": content(images, text)}),
        Message::Assistant(turn) => assistant(turn, provider),
        Message::ToolResult { call_id, content, .. } => {
            json!({"role": "tool", "tool_call_id": call_id, "content": content})
        }
    });
    let tools = request.tools.iter().map(|tool| json!({"type": "function", "function": tool}));
    let mut body = json!({
        "model": model,
        "stream": true,
        "stream_options": params.asks_for_usage.then(|| json!({"include_usage": true})),
        "temperature": params.temperature,
        token_limit_field(model): params.max_tokens,
        "tools": unless_empty(tools),
        "messages": Vec::from_iter(system.into_iter().chain(messages)),
    });
    match (provider, params.thinking) {
        (_, None) => {}
        ("openrouter", Some(level)) => body["reasoning"] = json!({"effort": effort(level)}),
        ("deepseek", Some(ThinkingLevel::Off)) => body["thinking"] = json!({"type": "disabled"}),
        ("deepseek", Some(level)) => {
            body["thinking"] = json!({"type": "enabled"});
            body["reasoning_effort"] =
                json!(if level == ThinkingLevel::Minimal { "low" } else { effort(level) });
        }
        (_, Some(level)) => body["reasoning_effort"] = json!(effort(level)),
    }
    if provider == "openrouter" && model.trim_start_matches('~').starts_with("anthropic/") {
        body["cache_control"] = json!({"type": "ephemeral"});
    }
    body
}

/// OpenAI's own models refuse the older field, and many other servers ignore the newer.
fn token_limit_field(model: &str) -> &'static str {
    if is_openais_own(model) { "max_completion_tokens" } else { "max_tokens" }
}

/// Joins the user's messages that follow each other, and puts a word of the model's between a result and the next.
fn alternating(messages: Vec<Message>) -> Vec<Message> {
    let mut ordered = Vec::new();
    for message in messages {
        match (ordered.last_mut(), message) {
            (
                Some(Message::User { text, images }),
                Message::User { text: more, images: others },
            ) => {
                *text += &format!("\n\n{more}");
                images.extend(others);
            }
            (Some(Message::ToolResult { .. }), message @ Message::User { .. }) => {
                ordered.extend([Message::Assistant(Turn::new("I have the results.", [])), message]);
            }
            (_, message) => ordered.push(message),
        }
    }
    ordered
}

/// Plain text where that will do, since some servers take nothing else.
fn content(images: &[Image], text: &str) -> Value {
    if images.is_empty() {
        return text.into();
    }
    let part = |image| json!({"type": "image_url", "image_url": {"url": images::data_url(image)}});
    images.iter().map(part).chain([json!({"type": "text", "text": text})]).collect()
}

fn assistant(turn: &Turn, provider: &str) -> Value {
    let mut message = json!({"role": "assistant", "content": turn.text()});
    if provider == "deepseek" {
        // While thinking, it refuses a turn without this field, even one that another model wrote.
        message["reasoning_content"] = json!("");
    }
    let mut calls = Vec::new();
    for part in &turn.parts {
        match &part.content {
            TurnPartContent::Text { .. } => {}
            TurnPartContent::Reasoning => {
                part.native.iter().for_each(|(name, value)| message[name] = value.clone())
            }
            TurnPartContent::Call(call) => {
                let function = json!({"name": call.name, "arguments": call.arguments.valid_text()});
                let call = json!({"id": call.id, "type": "function", "function": function});
                calls.push(with_native(part, call));
            }
        }
    }
    if !calls.is_empty() {
        message["tool_calls"] = calls.into();
        if message["content"] == "" {
            message["content"] = Value::Null;
        }
    }
    message
}

#[derive(Default)]
pub(super) struct StreamDecoder {
    /// Reasoning text, keyed by the field that it arrived in and must be sent back in.
    reasoning: Map<String, Value>,
    reasoning_details: Vec<Map<String, Value>>,
    text: String,
    calls: CallAssembler,
}

impl Decoder for StreamDecoder {
    fn event(&mut self, event: &Value, reply: &mut PartialReply<'_>) -> Result<(), ApiError> {
        [&event["usage"], &event["x_groq"]["usage"]]
            .into_iter()
            .for_each(|it| read_usage(it, reply));
        if let Some(cause) = event["x_groq"]["error"].as_str() {
            return Err(ApiError::transient(format!("the provider broke off the reply ({cause})")));
        }
        let choice = &event["choices"][0];
        if !choice["error"].is_null() {
            return Err(ApiError::from_event(choice));
        }

        let delta = &choice["delta"];
        if let Some(field) =
            ["reasoning_content", "reasoning"].into_iter().find(|f| !string(&delta[f]).is_empty())
        {
            append(&mut self.reasoning, field, string(&delta[field]));
            reply.reasoning(string(&delta[field]));
        }
        for detail in list(&delta["reasoning_details"]).iter().filter_map(Value::as_object) {
            self.push_detail(detail, reply);
        }
        // Mistral sends a list of parts, of which some hold its reasoning.
        let parts = list(&delta["content"]);
        let thoughts = parts.iter().flat_map(|part| list(&part["thinking"]));
        thoughts.for_each(|thought| reply.reasoning(string(&thought["text"])));
        let texts = parts.iter().map(|part| part.get("text").unwrap_or(part));
        for text in texts.chain([&delta["content"], &delta["refusal"]]).map(string) {
            self.text += text;
            reply.text(text);
        }
        list(&delta["tool_calls"]).iter().for_each(|call| self.calls.push(call, reply));

        reply.stop = Some(match string(&choice["finish_reason"]) {
            "" => return Ok(()),
            // A closing chunk must not hide that the turn was cut short.
            "stop" | "tool_calls" if reply.has_stopped() => return Ok(()),
            "length" | "model_length" => StopReason::TokenLimit,
            reason @ "content_filter" => StopReason::Filtered(reason.into()),
            "model_context_window_exceeded" => StopReason::WindowFull,
            reason @ "sensitive" => StopReason::Filtered(reason.into()),
            reason
                if reason.ends_with("error")
                    || ["abort", "insufficient_system_resource"].contains(&reason) =>
            {
                StopReason::Failed(reason.into())
            }
            _ => StopReason::Finished,
        });
        Ok(())
    }

    fn into_parts(self: Box<Self>) -> Vec<TurnPart> {
        let Self { reasoning: mut native, reasoning_details, text, calls } = *self;
        if !reasoning_details.is_empty() {
            native.insert("reasoning_details".into(), reasoning_details.into());
        }
        let reasoning = (!native.is_empty())
            .then_some(TurnPart { content: TurnPartContent::Reasoning, native });
        let text = (!text.is_empty()).then(|| TurnPartContent::text(text).into());
        reasoning.into_iter().chain(text).chain(calls.into_parts()).collect()
    }
}

impl StreamDecoder {
    /// OpenRouter streams a signed block in fragments, and wants it back whole.
    fn push_detail(&mut self, detail: &Map<String, Value>, reply: &mut PartialReply<'_>) {
        let payload = ["text", "summary", "data", "signature"];
        let values = payload.iter().filter_map(|&name| detail.get(name));
        values.for_each(|value| reply.count_hidden(string(value)));
        let continued = self.reasoning_details.last_mut().filter(|last| {
            let is_signed =
                last.get("signature").is_some_and(|signature| !string(signature).is_empty());
            let is_same = ["type", "index"].iter().all(|&name| last.get(name) == detail.get(name));
            is_same && !is_signed && !detail.contains_key("data")
        });
        let Some(last) = continued else {
            reply.begin_part();
            return self.reasoning_details.push(detail.clone());
        };
        for (name, value) in detail.iter().filter(|(_, value)| !value.is_null()) {
            if payload.contains(&name.as_str()) {
                append(last, name, string(value));
            } else {
                last.insert(name.clone(), value.clone());
            }
        }
    }
}

fn read_usage(usage: &Value, reply: &mut PartialReply<'_>) {
    let Some(input_tokens) = usage["prompt_tokens"].as_u64() else { return };
    let details = &usage["prompt_tokens_details"];
    // xAI and Gemini count reasoning in the total only.
    let beyond_input = count(&usage["total_tokens"]).saturating_sub(input_tokens);
    reply.usage = Some(Usage {
        input_tokens,
        output_tokens: count(&usage["completion_tokens"]).max(beyond_input),
        cache_read_tokens: count(&details["cached_tokens"])
            .max(count(&usage["prompt_cache_hit_tokens"])),
        cache_write_tokens: count(&details["cache_write_tokens"]),
    });
    // With the user's own upstream key, OpenRouter's cost is only its fee.
    let upstream = usage["cost_details"]["upstream_inference_cost"].as_f64();
    let upstream = upstream.filter(|_| usage["is_byok"] == true);
    let cost = usage["cost"].as_f64().map(|cost| cost + upstream.unwrap_or_default());
    reply.reported_cost = cost.filter(|&cost| cost >= 0.0);
}
