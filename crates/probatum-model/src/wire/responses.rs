//! OpenAI Responses, with nothing stored by the provider: each request carries the earlier output items.

use probatum_core::{Image, Usage};
use serde_json::{Value, json};

use super::partial_reply::StopReason;
use super::{
    Decoder, ModelParams, PartialReply, count, effort, images, json_text, list, pick, string,
    unless_empty, with_native,
};
use crate::api_error::ApiError;
use crate::message::{TurnPart, TurnPartContent};
use crate::{Message, Request};

pub(super) fn encode(params: &ModelParams, request: Request<'_>) -> Value {
    let model = &params.origin.model;
    let input = request.messages.iter().flat_map(|message| match message {
        Message::User { text, images } => {
            vec![json!({"role": "user", "content": input_of(images, text)})]
        }
        Message::Assistant(turn) => turn.parts.iter().map(item).collect(),
        Message::ToolResult { call_id, content, image, .. } => {
            let output = input_of(image.as_slice(), content);
            vec![json!({"type": "function_call_output", "call_id": call_id, "output": output})]
        }
    });
    // Strict mode, the default, would make every optional argument required.
    let tools = request.tools.iter().map(|tool| {
        json!({
            "type": "function",
            "name": tool.name,
            "description": tool.description,
            "parameters": tool.parameters,
            "strict": false,
        })
    });
    let can_reason = !["gpt-3", "gpt-4", "chatgpt-"].iter().any(|family| model.starts_with(family));
    json!({
        "model": model,
        "stream": true,
        "store": false,
        "include": can_reason.then_some(["reasoning.encrypted_content"]),
        "reasoning": params.thinking.filter(|_| can_reason).map(|level| json!({"effort": effort(level)})),
        "temperature": params.temperature,
        "max_output_tokens": params.max_tokens,
        "instructions": Some(request.system).filter(|system| !system.is_empty()),
        "tools": unless_empty(tools),
        "input": Vec::from_iter(input),
    })
}

fn input_of(images: &[Image], text: &str) -> Value {
    if images.is_empty() {
        return text.into();
    }
    let part = |image| json!({"type": "input_image", "image_url": images::data_url(image), "detail": "auto"});
    images.iter().map(part).chain([json!({"type": "input_text", "text": text})]).collect()
}

fn item(part: &TurnPart) -> Value {
    let fields = match &part.content {
        TurnPartContent::Reasoning => json!({}),
        TurnPartContent::Text { text } if !part.native.contains_key("id") => {
            json!({"role": "assistant", "content": text})
        }
        TurnPartContent::Text { text } => json!({
            "type": "message",
            "role": "assistant",
            "status": "completed",
            "content": [{"type": "output_text", "text": text, "annotations": []}],
        }),
        TurnPartContent::Call(call) => json!({
            "type": "function_call",
            "call_id": call.id,
            "name": call.name,
            "arguments": call.arguments.valid_text(),
        }),
    };
    with_native(part, fields)
}

/// Deltas are only shown. The turn is made of the finished items.
#[derive(Default)]
pub(super) struct StreamDecoder {
    items: Vec<Value>,
}

impl Decoder for StreamDecoder {
    fn event(&mut self, event: &Value, reply: &mut PartialReply<'_>) -> Result<(), ApiError> {
        let delta = string(&event["delta"]);
        match string(&event["type"]) {
            "response.output_text.delta" | "response.refusal.delta" => reply.text(delta),
            "response.reasoning_summary_text.delta" | "response.reasoning_text.delta" => {
                reply.reasoning(delta)
            }
            "response.function_call_arguments.delta" => reply.count_hidden(delta),
            "response.output_item.done" => {
                reply.begin_part();
                reply.count_hidden(string(&event["item"]["encrypted_content"]));
                self.items.push(event["item"].clone());
            }
            "response.completed" | "response.incomplete" | "response.failed" => {
                return self.close(event, reply);
            }
            _ => {}
        }
        Ok(())
    }

    fn into_parts(self: Box<Self>) -> Vec<TurnPart> {
        self.items.iter().filter_map(part).collect()
    }
}

impl StreamDecoder {
    fn close(&mut self, event: &Value, reply: &mut PartialReply<'_>) -> Result<(), ApiError> {
        let response = &event["response"];
        let usage = &response["usage"];
        reply.usage = usage["input_tokens"].as_u64().map(|input_tokens| Usage {
            input_tokens,
            output_tokens: count(&usage["output_tokens"]),
            cache_read_tokens: count(&usage["input_tokens_details"]["cached_tokens"]),
            cache_write_tokens: count(&usage["input_tokens_details"]["cache_write_tokens"]),
        });
        if !response["error"].is_null() {
            return Err(ApiError::from_event(response));
        }
        // Azure gives a reasoning's encrypted content only here.
        for (item, last) in self.items.iter_mut().zip(list(&response["output"])) {
            if item["id"] == last["id"] && last["encrypted_content"].is_string() {
                item.clone_from(last);
            }
        }
        // An item that was cut short may be listed only here.
        for item in list(&response["output"]).iter().skip(self.items.len()) {
            reply.begin_part();
            self.items.push(item.clone());
        }
        reply.is_closed = true;
        let reason = string(&response["incomplete_details"]["reason"]);
        reply.stop = Some(match (string(&event["type"]), reason) {
            (_, "max_output_tokens" | "max_tokens") => StopReason::TokenLimit,
            (_, "content_filter") => StopReason::Filtered(reason.into()),
            ("response.completed", _) => StopReason::Finished,
            (kind, _) => StopReason::Failed(kind.into()),
        });
        Ok(())
    }
}

fn part(item: &Value) -> Option<TurnPart> {
    let (content, native) = match string(&item["type"]) {
        "reasoning" => (TurnPartContent::Reasoning, item.as_object()?.clone()),
        "message" => {
            let pieces =
                list(&item["content"]).iter().flat_map(|piece| [&piece["text"], &piece["refusal"]]);
            (
                TurnPartContent::text(pieces.map(string).collect::<String>()),
                pick(item, &["id", "phase"]),
            )
        }
        "function_call" => {
            let (id, name) = (string(&item["call_id"]), string(&item["name"]));
            (TurnPartContent::call(id, name, json_text(&item["arguments"])), pick(item, &["id"]))
        }
        _ => return None,
    };
    Some(TurnPart { content, native })
}
