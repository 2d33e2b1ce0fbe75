//! Gemini's `streamGenerateContent`.

use probatum_core::{Image, ThinkingLevel, Usage};
use serde_json::{Value, json};

use super::partial_reply::StopReason;
use super::{
    Decoder, ModelParams, PartialReply, batches, count, effort, images, json_text, list, pick,
    string, thinking_budget, unless_empty, with_native, without_nulls,
};
use crate::api_error::ApiError;
use crate::message::{TurnPart, TurnPartContent};
use crate::{Message, Request, Turn};

const SIGNATURE: &str = "thoughtSignature";
/// Gemini refuses an unsigned call. This is its documented stand-in for one that another model made.
const FOREIGN_SIGNATURE: &str = "skip_thought_signature_validator";

pub(super) fn encode(params: &ModelParams, request: Request<'_>) -> Value {
    // `parameters` takes only a subset of OpenAPI, without `additionalProperties`.
    let functions = request.tools.iter().map(
        |tool| json!({"name": tool.name, "description": tool.description, "parametersJsonSchema": tool.parameters}),
    );
    // Gemini 2 refuses an image in a function's response.
    let moved =
        params.origin.model.contains("gemini-2").then(|| images::after_results(request.messages));
    let contents = batches(moved.as_deref().unwrap_or(request.messages)).map(|batch| {
        let role = if matches!(batch, [Message::Assistant(_)]) { "model" } else { "user" };
        json!({"role": role, "parts": Vec::from_iter(batch.iter().flat_map(parts))})
    });
    json!({
        "generationConfig": without_nulls(json!({
            "temperature": params.temperature,
            "maxOutputTokens": params.max_tokens,
            "thinkingConfig": params.thinking.map(|level| thinking(level, params)),
        })),
        "systemInstruction": (!request.system.is_empty()).then(|| json!({"parts": [{"text": request.system}]})),
        "tools": unless_empty(functions).map(|functions| json!([{"functionDeclarations": functions}])),
        "contents": Vec::from_iter(contents),
    })
}

/// Gemini 2 takes a number of tokens and later models a level. A Pro model cannot stop thinking.
fn thinking(level: ThinkingLevel, params: &ModelParams) -> Value {
    let (model, is_in_table) = (&params.origin.model, params.most_output.is_some());
    let is_pro = model.contains("-pro");
    let shown = level != ThinkingLevel::Off;
    if model.contains("gemini-2") {
        let budget = thinking_budget(level).max(if is_pro { 128 } else { 0 });
        return json!({"thinkingBudget": budget, "includeThoughts": shown});
    }
    let level = match level {
        ThinkingLevel::Off | ThinkingLevel::Minimal if is_pro => "low",
        ThinkingLevel::Off => "minimal",
        ThinkingLevel::Xhigh | ThinkingLevel::Max if !is_in_table => "high",
        level => effort(level),
    };
    json!({"thinkingLevel": level, "includeThoughts": shown})
}

fn parts(message: &Message) -> Vec<Value> {
    let inline = |image: &Image| json!({"inlineData": {"mimeType": image.media_type, "data": images::base64(image)}});
    let images = message.images().iter().map(inline);
    match message {
        Message::User { text, .. } => images.chain([json!({"text": text})]).collect(),
        Message::Assistant(turn) => model_parts(turn),
        Message::ToolResult { call_id, tool, content, is_error, .. } => {
            let field = if *is_error { "error" } else { "output" };
            let response = json!({"id": call_id, "name": tool, "response": {field: content}, "parts": unless_empty(images)});
            vec![json!({"functionResponse": without_nulls(response)})]
        }
    }
}

fn model_parts(turn: &Turn) -> Vec<Value> {
    let fields = |part: &TurnPart| match &part.content {
        TurnPartContent::Text { text } => json!({"text": text}),
        TurnPartContent::Reasoning => json!({}),
        TurnPartContent::Call(call) => {
            let args = call.arguments.object().unwrap_or_default();
            json!({"functionCall": {"id": call.id, "name": call.name, "args": args}})
        }
    };
    let mut parts: Vec<_> = turn.parts.iter().map(|part| with_native(part, fields(part))).collect();
    if turn.origin.is_none()
        && let Some(first_call) = parts.iter_mut().find(|part| part["functionCall"].is_object())
    {
        first_call[SIGNATURE] = FOREIGN_SIGNATURE.into();
    }
    parts
}

#[derive(Default)]
pub(super) struct StreamDecoder {
    parts: Vec<TurnPart>,
}

impl Decoder for StreamDecoder {
    fn event(&mut self, event: &Value, reply: &mut PartialReply<'_>) -> Result<(), ApiError> {
        let usage = &event["usageMetadata"];
        if let Some(input_tokens) = usage["promptTokenCount"].as_u64() {
            reply.usage = Some(Usage {
                input_tokens,
                output_tokens: count(&usage["candidatesTokenCount"])
                    .saturating_add(count(&usage["thoughtsTokenCount"])),
                cache_read_tokens: count(&usage["cachedContentTokenCount"]),
                cache_write_tokens: 0,
            });
        }
        if let Some(reason) = event["promptFeedback"]["blockReason"].as_str() {
            reply.stop = Some(StopReason::Filtered(reason.into()));
            return Ok(());
        }
        let candidate = &event["candidates"][0];
        list(&candidate["content"]["parts"]).iter().for_each(|part| self.push(part, reply));
        reply.stop = Some(match string(&candidate["finishReason"]) {
            "" | "FINISH_REASON_UNSPECIFIED" => return Ok(()),
            "STOP" => StopReason::Finished,
            "MAX_TOKENS" | "CONTINUATION" => StopReason::TokenLimit,
            reason @ ("SAFETY" | "RECITATION" | "LANGUAGE" | "BLOCKLIST" | "PROHIBITED_CONTENT"
            | "SPII" | "MODEL_ARMOR") => {
                StopReason::Filtered(match candidate["finishMessage"].as_str() {
                    Some(details) => format!("{reason}: {details}"),
                    None => reason.into(),
                })
            }
            reason => StopReason::Failed(reason.into()),
        });
        Ok(())
    }

    fn into_parts(self: Box<Self>) -> Vec<TurnPart> {
        self.parts
    }
}

impl StreamDecoder {
    /// A signed part goes back as it came, so it is never joined with another.
    fn push(&mut self, part: &Value, reply: &mut PartialReply<'_>) {
        let text = string(&part["text"]);
        let mut native = pick(part, &[SIGNATURE]);
        let is_signed = !native.is_empty();
        reply.count_hidden(string(&part[SIGNATURE]));
        let content = if let Some(call) = part.get("functionCall") {
            let (name, arguments) = (string(&call["name"]), json_text(&call["args"]));
            reply.count_hidden(name);
            reply.count_hidden(&arguments);
            TurnPartContent::call(string(&call["id"]), name, arguments)
        } else if part["thought"] == true {
            reply.reasoning(text);
            if !is_signed {
                return;
            }
            native.extend(pick(part, &["text", "thought"]));
            TurnPartContent::Reasoning
        } else {
            reply.text(text);
            match self.parts.last_mut() {
                _ if is_signed => TurnPartContent::text(text),
                Some(TurnPart { content: TurnPartContent::Text { text: earlier }, native })
                    if native.is_empty() =>
                {
                    return earlier.push_str(text);
                }
                _ if text.is_empty() => return,
                _ => TurnPartContent::text(text),
            }
        };
        reply.begin_part();
        self.parts.push(TurnPart { content, native });
    }
}
