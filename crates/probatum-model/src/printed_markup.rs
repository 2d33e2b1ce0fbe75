//! Reads the reasoning and the tool calls that a model prints as text, where its server has not parsed them.

use probatum_core::ToolSpec;
use serde_json::Value;

use crate::message::{TurnPart, TurnPartContent};
use crate::wire::{json_text, list};
use crate::{Turn, Unfinished};

const THINK: [&str; 2] = ["<think>", "</think>"];
const CALL: [&str; 2] = ["<tool_call>", "</tool_call>"];
/// How the calls of other families of models begin.
const OTHER_CALLS: [&str; 6] = [
    "<function=",
    "<function_calls>",
    "<invoke name=",
    "[TOOL_CALLS]",
    "<|python_tag|>",
    "<｜tool▁call",
];

/// Parts a stream of text into reasoning and the reply.
#[derive(Default)]
pub(crate) struct ThinkSplitter {
    /// What may yet turn out to be a tag.
    held: String,
    stage: Stage,
}

#[derive(Default, PartialEq)]
enum Stage {
    #[default]
    Start,
    Thinking,
    Replying,
}

impl ThinkSplitter {
    /// Returns the reasoning and the reply that are now certain.
    pub(crate) fn push(&mut self, more: &str) -> (String, String) {
        let ([open, close], mut text) = (THINK, std::mem::take(&mut self.held) + more);
        if self.stage == Stage::Start {
            match text.trim_start().strip_prefix(open) {
                Some(rest) => (self.stage, text) = (Stage::Thinking, rest.to_owned()),
                None if open.starts_with(text.trim_start()) => {
                    self.held = std::mem::take(&mut text)
                }
                None => self.stage = Stage::Replying,
            }
        }
        if self.stage != Stage::Thinking {
            return (String::new(), text);
        }
        if let Some((reasoning, reply)) = text.split_once(close) {
            self.stage = Stage::Replying;
            return (reasoning.to_owned(), reply.trim_start().to_owned());
        }
        let tag = text.rfind('<').filter(|&at| close.starts_with(&text[at..]));
        self.held = text.split_off(tag.unwrap_or(text.len()));
        (text, String::new())
    }
}

/// Takes printed reasoning out of the turn, and makes calls of the printed ones that can be read.
pub(crate) fn read(turn: &mut Turn, tools: &[ToolSpec]) {
    let first_text = turn.parts.iter_mut().find_map(|part| match &mut part.content {
        TurnPartContent::Text { text } => Some(text),
        _ => None,
    });
    if let Some(text) = first_text
        && let Some(reply) = after_reasoning(text)
    {
        *text = reply.to_owned();
    }
    if turn.calls().next().is_some() || tools.is_empty() {
        return;
    }
    let text = turn.text();
    let Some((before, calls)) = printed_calls(&text, tools) else { return };
    match calls {
        Some(calls) => {
            turn.parts.retain(|part| part.content == TurnPartContent::Reasoning);
            let said = (!before.is_empty()).then(|| TurnPartContent::text(before));
            turn.parts.extend(said.into_iter().chain(calls).map(TurnPart::from));
        }
        None => turn.unfinished = Some(Unfinished::PrintedCall),
    }
}

fn after_reasoning(text: &str) -> Option<&str> {
    let [open, close] = THINK;
    match text.trim_start().strip_prefix(open) {
        Some(rest) => Some(rest.split_once(close).map_or("", |(_, reply)| reply.trim_start())),
        // Some templates put the opening tag in the prompt.
        None => {
            let (reasoning, reply) = text.split_once(&format!("\n{close}"))?;
            (!reasoning.contains(open)).then_some(reply.trim_start())
        }
    }
}

/// If the text tries to call a tool: what it says before that, and the calls, where all can be read.
fn printed_calls<'a>(
    text: &'a str,
    tools: &[ToolSpec],
) -> Option<(&'a str, Option<Vec<TurnPartContent>>)> {
    let names_a_tool = |call: &Value| tools.iter().any(|tool| call["name"] == tool.name.as_str());
    let calls_in = |json: &str| {
        let value: Value = serde_json::from_str(json).ok()?;
        let calls = if value.is_array() { list(&value) } else { std::slice::from_ref(&value) };
        let call = |call: &Value| {
            let arguments =
                call.get("arguments").or(call.get("parameters")).filter(|_| names_a_tool(call))?;
            Some(TurnPartContent::call("", call["name"].as_str()?, json_text(arguments)))
        };
        calls.iter().map(call).collect::<Option<Vec<_>>>().filter(|calls| !calls.is_empty())
    };
    // Markup in code is being talked about.
    let is_in_prose = |at: &usize| text[..*at].matches('`').count().is_multiple_of(2);
    let start_of = |mark: &str| text.match_indices(mark).map(|(at, _)| at).find(is_in_prose);
    let [open, close] = CALL;
    if let Some(start) = start_of(open) {
        let blocks = text[start..].split(open).skip(1);
        let calls = blocks.map(|block| calls_in(block.split(close).next()?));
        let calls = calls.collect::<Option<Vec<_>>>().map(|calls| calls.concat());
        return Some((text[..start].trim_end(), calls));
    }
    // A reply that is nothing but a call may be one that the user asked to be shown, so it is never run.
    let bare = text.trim().trim_start_matches("```json").trim_matches('`');
    (calls_in(bare).is_some() || OTHER_CALLS.into_iter().any(|mark| start_of(mark).is_some()))
        .then_some((text, None))
}
