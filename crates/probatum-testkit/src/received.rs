//! A request as it arrived, read the same way in every format.

use std::collections::{BTreeMap, BTreeSet};

use probatum_core::Api;
use serde_json::Value;

#[derive(Debug, Clone)]
pub struct ReceivedRequest {
    /// Counts from 0.
    pub index: usize,
    pub api: Api,
    /// With the query.
    pub path: String,
    /// By lower-case name.
    pub headers: BTreeMap<String, String>,
    pub body: Value,
    /// The size of the body in bytes.
    pub raw_length: usize,
}

enum HistoryEntry {
    System(String),
    User(String),
    Assistant(String),
    Call { id: String, name: String, arguments: Value },
    Result { id: String, content: String },
}

impl ReceivedRequest {
    pub fn system(&self) -> String {
        let apart = match self.api {
            Api::OpenaiCompletions => &Value::Null,
            Api::OpenaiResponses => &self.body["instructions"],
            Api::Anthropic => &self.body["system"],
            Api::Gemini => &self.body["systemInstruction"]["parts"],
        };
        let inline = self.entries().filter_map(|entry| match entry {
            HistoryEntry::System(text) => Some(text),
            _ => None,
        });
        [text(apart)].into_iter().chain(inline).collect()
    }

    pub fn user_texts(&self) -> Vec<String> {
        let user = |entry| if let HistoryEntry::User(text) = entry { Some(text) } else { None };
        self.entries().filter_map(user).collect()
    }

    /// Every result in the history, oldest first.
    pub fn tool_results(&self) -> Vec<String> {
        let result = |entry| {
            if let HistoryEntry::Result { content, .. } = entry { Some(content) } else { None }
        };
        self.entries().filter_map(result).collect()
    }

    pub fn tool_names(&self) -> Vec<String> {
        let tools = &self.body["tools"];
        let (tools, name) = match self.api {
            Api::OpenaiCompletions => (tools, "/function/name"),
            Api::OpenaiResponses | Api::Anthropic => (tools, "/name"),
            Api::Gemini => (&tools[0]["functionDeclarations"], "/name"),
        };
        list(tools).iter().filter_map(|tool| tool.pointer(name)).map(text).collect()
    }

    /// The conversation, in the format's own shape.
    pub fn history(&self) -> &[Value] {
        list(match self.api {
            Api::OpenaiCompletions | Api::Anthropic => &self.body["messages"],
            Api::OpenaiResponses => &self.body["input"],
            Api::Gemini => &self.body["contents"],
        })
    }

    pub(crate) fn has_known_path(&self) -> bool {
        let path = self.path.split('?').next().unwrap();
        match self.api {
            Api::OpenaiCompletions => path.ends_with("/v1/chat/completions"),
            Api::OpenaiResponses => path.ends_with("/v1/responses"),
            Api::Anthropic => path.ends_with("/v1/messages") || path.ends_with(":streamRawPredict"),
            Api::Gemini => {
                ["/v1beta/models/", "/publishers/google/models/"].iter().any(|it| path.contains(it))
                    && path.ends_with(":streamGenerateContent")
                    && self.path.contains("alt=sse")
            }
        }
    }

    /// Holds the history to the rules that the strictest service of each format enforces.
    pub(crate) fn validate(&self) -> Result<(), String> {
        let is_plain = |word: &str| {
            !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
        };
        let mut seen = BTreeSet::new();
        let mut open = BTreeSet::new();
        let mut answering = false;
        for entry in self.entries() {
            let may_follow = match entry {
                HistoryEntry::Result { .. } => true,
                HistoryEntry::Assistant(_) | HistoryEntry::Call { .. } => !answering,
                HistoryEntry::System(_) | HistoryEntry::User(_) => false,
            };
            if !may_follow && !open.is_empty() {
                break;
            }
            answering = matches!(entry, HistoryEntry::Result { .. });
            match entry {
                HistoryEntry::Call { id, name, arguments } => {
                    if id.is_empty() || (self.api == Api::Anthropic && !is_plain(&id)) {
                        return Err(format!("invalid tool call id {id:?}"));
                    } else if !is_plain(&name) {
                        return Err(format!("invalid tool name {name:?}"));
                    } else if !arguments.is_object() {
                        return Err(format!("the arguments of {id} are not a JSON object"));
                    } else if !seen.insert(id.clone()) {
                        return Err(format!("the tool call id {id} is not unique"));
                    }
                    open.insert(id);
                }
                HistoryEntry::Result { id, .. } if !open.remove(&id) => {
                    return Err(format!("the tool result {id} answers no call"));
                }
                HistoryEntry::User(text) | HistoryEntry::Assistant(text)
                    if self.api == Api::Anthropic && text.trim().is_empty() =>
                {
                    return Err("text blocks must not be blank".into());
                }
                _ => {}
            }
        }
        match open.first() {
            Some(id) => Err(format!("the tool call {id} is not followed by its result")),
            None if self.history().is_empty() => Err("at least one message is required".into()),
            None => self.validate_images(),
        }
    }

    fn entries(&self) -> impl Iterator<Item = HistoryEntry> {
        self.history().iter().flat_map(match self.api {
            Api::OpenaiCompletions => completions,
            Api::OpenaiResponses => responses,
            Api::Anthropic => anthropic,
            Api::Gemini => gemini,
        })
    }
}

fn completions(message: &Value) -> Vec<HistoryEntry> {
    if message["role"] == "tool" {
        return vec![result(&message["tool_call_id"], &message["content"])];
    }
    let calls = list(&message["tool_calls"]).iter().map(|entry| {
        call(&entry["id"], &entry["function"]["name"], parse(&entry["function"]["arguments"]))
    });
    [said(message, &message["content"])].into_iter().chain(calls).collect()
}

fn responses(item: &Value) -> Vec<HistoryEntry> {
    match item["type"].as_str() {
        Some("reasoning") => vec![],
        Some("function_call") => {
            vec![call(&item["call_id"], &item["name"], parse(&item["arguments"]))]
        }
        Some("function_call_output") => vec![result(&item["call_id"], &item["output"])],
        _ => vec![said(item, &item["content"])],
    }
}

fn anthropic(message: &Value) -> Vec<HistoryEntry> {
    let entry = |block: &Value| match block["type"].as_str()? {
        "text" => Some(said(message, &block["text"])),
        "tool_use" => Some(call(&block["id"], &block["name"], block["input"].clone())),
        "tool_result" => Some(result(&block["tool_use_id"], &block["content"])),
        _ => None,
    };
    match &message["content"] {
        Value::Array(blocks) => blocks.iter().filter_map(entry).collect(),
        content => vec![said(message, content)],
    }
}

fn gemini(content: &Value) -> Vec<HistoryEntry> {
    let entry = |part: &Value| {
        if let Some(function) = part.get("functionCall") {
            call(&function["id"], &function["name"], function["args"].clone())
        } else if let Some(function) = part.get("functionResponse") {
            let response = &function["response"];
            result(&function["id"], response.get("error").unwrap_or(&response["output"]))
        } else {
            said(content, &part["text"])
        }
    };
    list(&content["parts"]).iter().filter(|part| part["inlineData"].is_null()).map(entry).collect()
}

fn said(message: &Value, content: &Value) -> HistoryEntry {
    match message["role"].as_str() {
        Some("system" | "developer") => HistoryEntry::System(text(content)),
        Some("user") => HistoryEntry::User(text(content)),
        _ => HistoryEntry::Assistant(text(content)),
    }
}

fn call(id: &Value, name: &Value, arguments: Value) -> HistoryEntry {
    HistoryEntry::Call { id: text(id), name: text(name), arguments }
}

fn result(id: &Value, content: &Value) -> HistoryEntry {
    HistoryEntry::Result { id: text(id), content: text(content) }
}

fn parse(arguments: &Value) -> Value {
    serde_json::from_str(&text(arguments)).unwrap_or_default()
}

/// A string, or a list of parts that each have a `text`.
fn text(content: &Value) -> String {
    match content {
        Value::String(text) => text.clone(),
        parts => list(parts).iter().filter_map(|part| part["text"].as_str()).collect(),
    }
}

pub(crate) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
