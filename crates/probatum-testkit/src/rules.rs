//! What providers refuse beyond a broken history: schemas, options, the order of roles, and reasoning that has moved.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use probatum_core::Api;
use serde_json::Value;

use crate::ReceivedRequest;
use crate::received::list;

/// The start of each model's name, with what it answers 400 to: a field, and the value if only one is refused.
const REFUSED_OPTIONS: [(&str, &[(&str, &str)]); 4] = [
    (
        "claude-sonnet-5-",
        &[("/temperature", ""), ("/thinking/type", "disabled"), ("/thinking/type", "enabled")],
    ),
    (
        "gpt-6.2",
        &[
            ("/temperature", ""),
            ("/reasoning/effort", "none"),
            ("/reasoning/effort", "minimal"),
            ("/messages", ""),
        ],
    ),
    (
        "gemini-4",
        &[
            ("/generationConfig/thinkingConfig/thinkingLevel", "minimal"),
            ("/generationConfig/thinkingConfig/thinkingBudget", ""),
        ],
    ),
    ("mistral", &[("/stream_options", "")]),
];

impl ReceivedRequest {
    pub(crate) fn validate_for_model(&self) -> Result<(), String> {
        let model =
            self.body["model"].as_str().or(self.path.rsplit("/models/").next()).unwrap_or_default();
        let refused = REFUSED_OPTIONS
            .iter()
            .filter(|(start, _)| model.starts_with(start))
            .flat_map(|it| it.1);
        for (field, value) in refused {
            if self.body.pointer(field).is_some_and(|sent| value.is_empty() || sent == value) {
                return Err(format!("{model} refuses {field} {value}"));
            }
        }
        let is_user_after_tool =
            |pair: &[Value]| pair[0]["role"] == "tool" && pair[1]["role"] == "user";
        if model.starts_with("mistral") && self.history().windows(2).any(is_user_after_tool) {
            return Err("Unexpected role 'user' after role 'tool'".into());
        }
        self.tool_schemas().into_iter().try_for_each(validate_schema)
    }

    pub fn tool_schemas(&self) -> Vec<&Value> {
        let tools = &self.body["tools"];
        let (tools, schema) = match self.api {
            Api::OpenaiCompletions => (tools, "/function/parameters"),
            Api::OpenaiResponses => (tools, "/parameters"),
            Api::Anthropic => (tools, "/input_schema"),
            Api::Gemini => (&tools[0]["functionDeclarations"], "/parametersJsonSchema"),
        };
        list(tools).iter().filter_map(|tool| tool.pointer(schema)).collect()
    }
}

fn validate_schema(schema: &Value) -> Result<(), String> {
    let is_combined =
        ["oneOf", "anyOf", "allOf", "enum", "not"].iter().any(|it| schema.get(it).is_some());
    if schema["type"] != "object" || is_combined || schema.get("properties").is_none() {
        return Err(
            "a schema must be an object with properties, and no combination at its top".into()
        );
    }
    validate_part(schema)
}

fn validate_part(schema: &Value) -> Result<(), String> {
    if schema["type"] == "array" && !schema["items"].is_object() {
        return Err("array schema missing items".into());
    }
    if list(&schema["required"])
        .iter()
        .filter_map(Value::as_str)
        .any(|it| schema["properties"].get(it).is_none())
    {
        return Err("a schema requires an unspecified property".into());
    }
    let inner = schema.as_object().into_iter().flat_map(|it| it.values()).chain(list(schema));
    inner.into_iter().try_for_each(validate_part)
}

/// Claude binds each thinking block to the system prompt, the tools and all messages before it.
#[derive(Default)]
pub(crate) struct ThinkingBindings(HashMap<String, HashSet<u64>>);

impl ThinkingBindings {
    pub(crate) fn bind(&mut self, signature: &str, request: &ReceivedRequest) {
        self.0.entry(signature.to_owned()).or_default().extend(prefixes(request).last());
    }

    /// A signature that this server has not given is taken on trust.
    pub(crate) fn validate(&self, request: &ReceivedRequest) -> Result<(), String> {
        for (message, prefix) in request.history().iter().zip(prefixes(request)) {
            let mut bindings = list(&message["content"])
                .iter()
                .filter_map(|it| self.0.get(it["signature"].as_str()?));
            if bindings.any(|prefixes| !prefixes.contains(&prefix)) {
                return Err("Invalid `signature` in `thinking` block. The block is bound to a different conversation.".into());
            }
        }
        Ok(())
    }
}

/// A hash of what comes before each message, and then one of the whole.
fn prefixes(request: &ReceivedRequest) -> impl Iterator<Item = u64> {
    let mut hasher = DefaultHasher::new();
    (request.body["system"].to_string(), request.body["tools"].to_string()).hash(&mut hasher);
    let first = hasher.finish();
    let add = move |message: &Value| {
        message.to_string().hash(&mut hasher);
        hasher.finish()
    };
    [first].into_iter().chain(request.history().iter().map(add))
}
