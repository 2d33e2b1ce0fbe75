//! The four wire formats. Each module writes a request and reads its stream of events, and none does I/O.
//!
//! Events are read as plain JSON values, because servers of one format differ in what they omit or set to null.

mod anthropic;
mod call_deltas;
mod completions;
mod gemini;
mod images;
mod partial_reply;
mod responses;

use probatum_core::{Api, ThinkingLevel};
use serde_json::{Map, Value};

pub(crate) use self::partial_reply::PartialReply;
use crate::api_error::ApiError;
use crate::message::{AuthorModel, TurnPart};
use crate::{Message, Request};

/// What is the same in every request to one model.
#[derive(Clone, PartialEq)]
pub(crate) struct ModelParams {
    pub origin: AuthorModel,
    pub max_tokens: Option<u32>,
    pub temperature: Option<f64>,
    pub thinking: Option<ThinkingLevel>,
    /// The model's own limit on a reply, where that is known.
    pub most_output: Option<u32>,
    /// The server takes a user's message only first, or after one of the model's.
    pub alternates_roles: bool,
    /// In chat completions, `stream_options` is sent.
    pub asks_for_usage: bool,
}

pub(crate) trait Decoder {
    fn event(&mut self, event: &Value, reply: &mut PartialReply<'_>) -> Result<(), ApiError>;

    fn into_parts(self: Box<Self>) -> Vec<TurnPart>;
}

/// The messages must have passed [`crate::history_repair::for_model`].
pub(crate) fn encode(params: &ModelParams, request: Request<'_>) -> Value {
    without_nulls(match params.origin.api {
        Api::OpenaiCompletions => completions::encode(params, request),
        Api::OpenaiResponses => responses::encode(params, request),
        Api::Anthropic => anthropic::encode(params, request),
        Api::Gemini => gemini::encode(params, request),
    })
}

pub(crate) fn decoder(api: Api) -> Box<dyn Decoder> {
    match api {
        Api::OpenaiCompletions => Box::<completions::StreamDecoder>::default(),
        Api::OpenaiResponses => Box::<responses::StreamDecoder>::default(),
        Api::Anthropic => Box::<anthropic::StreamDecoder>::default(),
        Api::Gemini => Box::<gemini::StreamDecoder>::default(),
    }
}

pub(crate) fn decode(
    decoder: &mut dyn Decoder,
    data: &str,
    reply: &mut PartialReply<'_>,
) -> Result<(), ApiError> {
    reply.is_closed = data == "[DONE]";
    if data.is_empty() || reply.is_closed {
        return Ok(());
    }
    let event: Value = serde_json::from_str(data).map_err(|error| {
        ApiError::transient(format!("an event of the reply is not JSON: {error}"))
    })?;
    // An error can come with the usage of the attempt, so the decoder sees it first.
    let decoded = decoder.event(&event, reply);
    if !event["error"].is_null() || event["type"] == "error" {
        return Err(ApiError::from_event(&event));
    }
    decoded.and_then(|()| reply.check_size())
}

pub(crate) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

/// Arguments are text in some formats, but a server may send the object itself.
pub(crate) fn json_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        value => value.to_string(),
    }
}

/// The fields of `object` that have these names and a value.
fn pick(object: &Value, names: &[&str]) -> Map<String, Value> {
    let present = names.iter().filter(|name| !object[name].is_null());
    present.map(|&name| (name.to_owned(), object[name].clone())).collect()
}

/// Appends to a text field, which may not exist yet.
fn append(fields: &mut Map<String, Value>, name: &str, more: &str) {
    match fields.get_mut(name) {
        Some(Value::String(text)) => text.push_str(more),
        _ => drop(fields.insert(name.into(), more.into())),
    }
}

/// The native fields of `part`, and those of `object` over them.
fn with_native(part: &TurnPart, object: Value) -> Value {
    let mut fields = part.native.clone();
    if let Value::Object(object) = object {
        fields.extend(object);
    }
    fields.into()
}

/// Leaves out the settings that have no value.
fn without_nulls(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    object
}

fn unless_empty(values: impl Iterator<Item = Value>) -> Option<Vec<Value>> {
    Some(Vec::from_iter(values)).filter(|values| !values.is_empty())
}

/// Groups the results of one turn's calls, for the formats that want them in a single message.
fn batches(messages: &[Message]) -> impl Iterator<Item = &[Message]> {
    messages
        .chunk_by(|a, b| matches!((a, b), (Message::ToolResult { .. }, Message::ToolResult { .. })))
}

/// A level in OpenAI's words, which most servers share.
fn effort(level: ThinkingLevel) -> &'static str {
    match level {
        ThinkingLevel::Off => "none",
        ThinkingLevel::Minimal => "minimal",
        ThinkingLevel::Low => "low",
        ThinkingLevel::Medium => "medium",
        ThinkingLevel::High => "high",
        ThinkingLevel::Xhigh => "xhigh",
        ThinkingLevel::Max => "max",
    }
}

/// A level for the older models that take a number of tokens.
fn thinking_budget(level: ThinkingLevel) -> u32 {
    match level {
        ThinkingLevel::Off => 0,
        ThinkingLevel::Minimal => 1_024,
        ThinkingLevel::Low => 4_096,
        ThinkingLevel::Medium => 8_192,
        ThinkingLevel::High => 16_384,
        ThinkingLevel::Xhigh | ThinkingLevel::Max => 24_576,
    }
}
