//! A conversation in no provider's format. Its serialised form is stored and replayed, so it may only gain fields.

use probatum_core::{Api, Image};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "role", rename_all = "snake_case")]
pub enum Message {
    User {
        text: String,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        images: Vec<Image>,
    },
    Assistant(Turn),
    ToolResult {
        call_id: String,
        tool: String,
        content: String,
        is_error: bool,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        image: Option<Image>,
    },
}

/// What a model said, in order.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) origin: Option<AuthorModel>,
    pub(crate) parts: Vec<TurnPart>,
    /// Why a turn with no call is no answer either.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unfinished: Option<Unfinished>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unfinished {
    /// It has nothing, or only reasoning.
    Empty,
    /// It only says what the model is about to do.
    Commentary,
    /// It has a call as text, in a form that cannot be read.
    PrintedCall,
}

/// The model that wrote a turn. Only that model can read the turn's native fields.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct AuthorModel {
    pub api: Api,
    pub provider: String,
    pub model: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct TurnPart {
    #[serde(flatten)]
    pub content: TurnPartContent,
    /// Fields of the wire format that go back as they came: reasoning, signatures, item ids.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub native: Map<String, Value>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum TurnPartContent {
    Text {
        text: String,
    },
    /// Reasoning, whose content is all in the part's native fields.
    Reasoning,
    Call(ToolCall),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolCall {
    /// Never empty, and unique in the history that the turn answered.
    pub id: String,
    pub name: String,
    pub arguments: Arguments,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Arguments {
    /// The text as the model sent it. It may be empty or malformed.
    Complete(String),
    /// Ended by the token limit: never to be repaired or run.
    CutOff,
}

impl Message {
    pub fn user(text: impl Into<String>) -> Self {
        Self::User { text: text.into(), images: Vec::new() }
    }

    pub fn images(&self) -> &[Image] {
        match self {
            Self::User { images, .. } => images,
            Self::Assistant(_) => &[],
            Self::ToolResult { image, .. } => image.as_slice(),
        }
    }
}

impl Turn {
    /// A turn that no provider wrote.
    pub fn new(text: impl Into<String>, calls: impl IntoIterator<Item = ToolCall>) -> Self {
        let text = Some(text.into()).filter(|text| !text.is_empty()).map(TurnPartContent::text);
        let contents = text.into_iter().chain(calls.into_iter().map(TurnPartContent::Call));
        Self { origin: None, parts: contents.map(TurnPart::from).collect(), unfinished: None }
    }

    pub fn text(&self) -> String {
        self.parts.iter().filter_map(TurnPart::text).collect()
    }

    /// Its text, without what the provider marks as commentary on the way.
    pub fn answer(&self) -> String {
        let is_commentary =
            |part: &&TurnPart| part.native.get("phase").is_some_and(|it| it == "commentary");
        self.parts.iter().filter(|part| !is_commentary(part)).filter_map(TurnPart::text).collect()
    }

    /// Leaves only what any model could have written. Returns whether that took anything away.
    pub fn drop_reasoning(&mut self) -> bool {
        let before = self.parts.len();
        self.parts
            .retain(|part| part.content != TurnPartContent::Reasoning && part.text() != Some(""));
        let has_native = self.parts.iter().any(|part| !part.native.is_empty());
        self.parts.iter_mut().for_each(|part| part.native.clear());
        self.origin = None;
        has_native || self.parts.len() < before
    }

    pub fn calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.parts.iter().filter_map(|part| match &part.content {
            TurnPartContent::Call(call) => Some(call),
            _ => None,
        })
    }

    pub(crate) fn calls_mut(&mut self) -> impl Iterator<Item = &mut ToolCall> {
        self.parts.iter_mut().filter_map(|part| match &mut part.content {
            TurnPartContent::Call(call) => Some(call),
            _ => None,
        })
    }

    /// A turn that has only reasoning counts as empty.
    pub(crate) fn is_empty(&self) -> bool {
        self.calls().next().is_none() && self.text().trim().is_empty()
    }
}

impl TurnPart {
    fn text(&self) -> Option<&str> {
        match &self.content {
            TurnPartContent::Text { text } => Some(text),
            _ => None,
        }
    }
}

impl TurnPartContent {
    pub(crate) fn text(text: impl Into<String>) -> Self {
        Self::Text { text: text.into() }
    }

    pub(crate) fn call(id: &str, name: &str, arguments: String) -> Self {
        let arguments = Arguments::Complete(arguments);
        Self::Call(ToolCall { id: id.into(), name: name.into(), arguments })
    }
}

impl From<TurnPartContent> for TurnPart {
    fn from(content: TurnPartContent) -> Self {
        Self { content, native: Map::new() }
    }
}

impl Arguments {
    /// `None` unless the arguments are one whole JSON object.
    pub(crate) fn object(&self) -> Option<Map<String, Value>> {
        match self {
            Self::Complete(text) => serde_json::from_str(text).ok(),
            Self::CutOff => None,
        }
    }

    /// The text for a history. Servers parse it, and refuse the request if they cannot.
    pub(crate) fn valid_text(&self) -> &str {
        match self {
            Self::Complete(text) if self.object().is_some() => text,
            _ => "{}",
        }
    }
}
