//! Anthropic Messages.

use probatum_core::{Image, ThinkingLevel, Usage};
use serde_json::{Map, Value, json};

use super::partial_reply::StopReason;
use super::{
    Decoder, ModelParams, PartialReply, append, batches, effort, images, json_text, string,
    thinking_budget, unless_empty,
};
use crate::api_error::ApiError;
use crate::message::{TurnPart, TurnPartContent};
use crate::{Message, Request};

/// The format has no default, and every current model allows this much.
const DEFAULT_MAX_TOKENS: u32 = 32_000;
const SMALLEST_THINKING_BUDGET: u32 = 1_024;

pub(super) fn encode(params: &ModelParams, request: Request<'_>) -> Value {
    let model = &params.origin.model;
    let max_tokens =
        params.max_tokens.unwrap_or(DEFAULT_MAX_TOKENS.min(params.most_output.unwrap_or(u32::MAX)));
    let is_vertex = params.origin.provider == "vertex";
    let cache = json!({"type": "ephemeral"});
    let system = json!([{"type": "text", "text": request.system, "cache_control": cache}]);
    let tools = (request.tools.iter())
        .map(|tool| json!({"name": tool.name, "description": tool.description, "input_schema": tool.parameters}));
    let messages = batches(request.messages).map(|batch| {
        let role = if matches!(batch, [Message::Assistant(_)]) { "assistant" } else { "user" };
        json!({"role": role, "content": Vec::from_iter(batch.iter().flat_map(blocks))})
    });
    let mut body = json!({
        "model": (!is_vertex).then_some(model),
        "anthropic_version": is_vertex.then_some("vertex-2023-10-16"),
        "stream": true,
        "max_tokens": max_tokens,
        "temperature": params.temperature,
        // At the top level the server moves the breakpoint to the last block, so no message is ever rewritten.
        "cache_control": cache,
        "system": (!request.system.trim().is_empty()).then_some(system),
        "tools": unless_empty(tools),
        "messages": Vec::from_iter(messages),
    });
    match params.thinking {
        None => {}
        Some(ThinkingLevel::Off) => body["thinking"] = json!({"type": "disabled"}),
        Some(level) if takes_budget(model) => {
            let budget =
                thinking_budget(level).min(max_tokens / 4 * 3).max(SMALLEST_THINKING_BUDGET);
            body["thinking"] = json!({"type": "enabled", "budget_tokens": budget});
        }
        Some(level) => {
            let effort = if level == ThinkingLevel::Minimal { "low" } else { effort(level) };
            body["thinking"] = json!({"type": "adaptive"});
            body["output_config"] = json!({"effort": effort});
        }
    }
    body
}

/// Claude thinks adaptively from 4.6 on. Earlier models, and other makers' servers, take a number of tokens.
fn takes_budget(model: &str) -> bool {
    !model.contains("claude")
        || ["claude-3", "-4-0", "-4-1", "-4-2025", "-4-5"].iter().any(|old| model.contains(old))
}

fn blocks(message: &Message) -> Vec<Value> {
    let block = |part: &TurnPart| match &part.content {
        TurnPartContent::Text { text } if text.trim().is_empty() => None,
        TurnPartContent::Text { text } => Some(json!({"type": "text", "text": text})),
        TurnPartContent::Reasoning => Some(part.native.clone().into()),
        TurnPartContent::Call(call) => {
            let input = call.arguments.object().unwrap_or_default();
            Some(json!({"type": "tool_use", "id": call.id, "name": call.name, "input": input}))
        }
    };
    match message {
        Message::User { text, images } => images_and_text(images, text),
        Message::Assistant(turn) => turn.parts.iter().filter_map(block).collect(),
        Message::ToolResult { call_id, content, is_error, image, .. } => {
            let content = match image {
                None => json!(content),
                Some(_) => images_and_text(image.as_slice(), content).into(),
            };
            vec![
                json!({"type": "tool_result", "tool_use_id": call_id, "content": content, "is_error": is_error}),
            ]
        }
    }
}

fn images_and_text(images: &[Image], text: &str) -> Vec<Value> {
    let block = |image: &Image| {
        let source = json!({"type": "base64", "media_type": image.media_type, "data": images::base64(image)});
        json!({"type": "image", "source": source})
    };
    images.iter().map(block).chain([json!({"type": "text", "text": text})]).collect()
}

#[derive(Default)]
pub(super) struct StreamDecoder {
    /// Each block as it began, with its deltas appended to the fields of the same name.
    blocks: Vec<(Option<u64>, Map<String, Value>)>,
    uncached_tokens: u64,
}

impl Decoder for StreamDecoder {
    fn event(&mut self, event: &Value, reply: &mut PartialReply<'_>) -> Result<(), ApiError> {
        let index = event["index"].as_u64();
        match string(&event["type"]) {
            "message_start" => self.read_usage(&event["message"]["usage"], reply),
            "content_block_start" => {
                let block = &event["content_block"];
                reply.begin_part();
                reply.text(string(&block["text"]));
                reply.count_hidden(string(&block["data"]));
                self.blocks.push((index, block.as_object().cloned().unwrap_or_default()));
            }
            "content_block_delta" => {
                let Some((_, block)) = self.blocks.iter_mut().rfind(|(it, _)| *it == index) else {
                    let problem = "the reply continued a block that never began";
                    return Err(ApiError::transient(problem));
                };
                for field in ["text", "thinking", "signature", "partial_json"] {
                    let Some(more) = event["delta"][field].as_str() else { continue };
                    append(block, field, more);
                    match field {
                        "text" => reply.text(more),
                        "thinking" => reply.reasoning(more),
                        _ => reply.count_hidden(more),
                    }
                }
            }
            "message_delta" => {
                self.read_usage(&event["usage"], reply);
                reply.stop = Some(match string(&event["delta"]["stop_reason"]) {
                    "" => return Ok(()),
                    "max_tokens" => StopReason::TokenLimit,
                    "model_context_window_exceeded" => StopReason::WindowFull,
                    reason @ "refusal" => {
                        let details = &event["delta"]["stop_details"];
                        let parts =
                            [reason, string(&details["category"]), string(&details["explanation"])];
                        StopReason::Filtered(
                            Vec::from_iter(parts.into_iter().filter(|it| !it.is_empty()))
                                .join(": "),
                        )
                    }
                    reason @ ("pause_turn" | "schema_enforcement_failed" | "server_timeout") => {
                        StopReason::Failed(reason.into())
                    }
                    _ => StopReason::Finished,
                });
            }
            "message_stop" => reply.is_closed = true,
            _ => {}
        }
        Ok(())
    }

    fn into_parts(self: Box<Self>) -> Vec<TurnPart> {
        self.blocks.into_iter().filter_map(|(_, block)| part(block)).collect()
    }
}

impl StreamDecoder {
    /// Counts are cumulative, and a later event repeats only some. Its `input_tokens` leaves out the cached ones.
    fn read_usage(&mut self, reported: &Value, reply: &mut PartialReply<'_>) {
        if !reported.is_object() {
            return;
        }
        let usage: &mut Usage = reply.usage.get_or_insert_default();
        for (name, tokens) in [
            ("input_tokens", &mut self.uncached_tokens),
            ("output_tokens", &mut usage.output_tokens),
            ("cache_read_input_tokens", &mut usage.cache_read_tokens),
            ("cache_creation_input_tokens", &mut usage.cache_write_tokens),
        ] {
            *tokens = reported[name].as_u64().unwrap_or(*tokens);
        }
        let cached = usage.cache_read_tokens.saturating_add(usage.cache_write_tokens);
        usage.input_tokens = self.uncached_tokens.saturating_add(cached);
    }
}

fn part(block: Map<String, Value>) -> Option<TurnPart> {
    let field = |name: &str| block.get(name).unwrap_or(&Value::Null);
    match string(field("type")) {
        "text" => Some(TurnPartContent::text(string(field("text"))).into()),
        "thinking" | "redacted_thinking" => {
            Some(TurnPart { content: TurnPartContent::Reasoning, native: block })
        }
        "tool_use" => {
            let streamed = Some(field("partial_json")).filter(|text| !string(text).is_empty());
            let arguments = json_text(streamed.unwrap_or(field("input")));
            Some(
                TurnPartContent::call(string(field("id")), string(field("name")), arguments).into(),
            )
        }
        _ => None,
    }
}
