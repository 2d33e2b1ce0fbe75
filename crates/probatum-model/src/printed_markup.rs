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
const CALL_ENDINGS: [&str; 4] = [CALL[1], "</function>", "</function_calls>", "</invoke>"];
const FENCES: [&str; 2] = ["```", "~~~"];
/// Of the brackets at which the JSON that ends a reply could begin.
const MOST_STARTS_TRIED: usize = 1000;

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
        if turn.text().trim().is_empty() && turn.calls().next().is_none() {
            turn.unfinished = Some(Unfinished::Commentary);
        }
    }
    if turn.calls().next().is_some() || tools.is_empty() {
        return;
    }
    let text = turn.text();
    if let Some((before, calls)) = readable_calls(&text, tools) {
        turn.parts.retain(|part| part.content == TurnPartContent::Reasoning);
        let said = (!before.is_empty()).then(|| TurnPartContent::text(before));
        turn.parts.extend(said.into_iter().chain(calls).map(TurnPart::from));
    } else if begins_a_call(&text) || ends_in_a_call(&text, tools) {
        turn.unfinished = Some(Unfinished::PrintedCall);
    }
}

fn after_reasoning(text: &str) -> Option<&str> {
    let [open, close] = THINK;
    let Some(mut rest) = text.trim_start().strip_prefix(open) else {
        // Some templates put the opening tag in the prompt.
        let (at, _) = prose_lines(text).find(|(_, line)| line.starts_with(close))?;
        return (!text[..at].contains(open)).then_some(text[at + close.len()..].trim_start());
    };
    loop {
        rest = rest.split_once(close).map_or("", |(_, reply)| reply.trim_start());
        let Some(more) = rest.strip_prefix(open) else { return Some(rest) };
        rest = more;
    }
}

/// The lines outside fenced code, each with its offset. Markup in code is being talked about.
fn prose_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let (mut end, mut fence) = (0, None);
    text.split_inclusive('\n').filter_map(move |line| {
        end += line.len();
        let mark = FENCES.into_iter().find(|mark| line.trim_start().starts_with(mark));
        let is_prose = fence.or(mark).is_none();
        fence = if fence == mark { None } else { fence.or(mark) };
        is_prose.then_some((end - line.len(), line))
    })
}

/// What a reply says before its calls, and the calls. They count only on lines of their own, with nothing after them.
fn readable_calls<'a>(
    text: &'a str,
    tools: &[ToolSpec],
) -> Option<(&'a str, Vec<TurnPartContent>)> {
    let [open, close] = CALL;
    let (start, _) = prose_lines(text).find(|(_, line)| line.starts_with(open))?;
    let mut calls = Vec::new();
    for block in text[start..].split(open).skip(1) {
        let value: Value = serde_json::from_str(block.trim_end().trim_end_matches(close)).ok()?;
        for call in one_or_more(&value) {
            let name = call["name"].as_str().filter(|_| names_a_tool(call, tools))?;
            let arguments = call.get("arguments").or(call.get("parameters"))?;
            calls.push(TurnPartContent::call("", name, json_text(arguments)));
        }
    }
    (!calls.is_empty()).then_some((text[..start].trim_end(), calls))
}

fn begins_a_call(text: &str) -> bool {
    let marks = || OTHER_CALLS.into_iter().chain([CALL[0]]);
    prose_lines(text).any(|(_, line)| marks().any(|mark| line.starts_with(mark)))
}

/// Such a call may be one that the user asked to be shown, so it is never run.
fn ends_in_a_call(text: &str, tools: &[ToolSpec]) -> bool {
    let text = FENCES.iter().fold(text.trim_end(), |text, mark| text.trim_end_matches(mark));
    let text = text.trim_end();
    let inner = text.rsplit_once("</").filter(|(_, tag)| tag.ends_with('>'));
    let json = inner.map_or(text, |(before, _)| before.trim_end());
    let is_a_call = |call: &Value| {
        call["name"].is_string() && call["arguments"].is_object()
            || names_a_tool(call, tools)
                && call.get("parameters").or(call.get("arguments")).is_some()
    };
    let starts = json.rmatch_indices(['{', '[']).filter(|_| json.ends_with(['}', ']']));
    let value =
        starts.take(MOST_STARTS_TRIED).find_map(|(at, _)| serde_json::from_str(&json[at..]).ok());
    CALL_ENDINGS.iter().any(|tag| text.ends_with(tag))
        || value.is_some_and(|value: Value| one_or_more(&value).iter().any(is_a_call))
}

fn one_or_more(value: &Value) -> &[Value] {
    if value.is_array() { list(value) } else { std::slice::from_ref(value) }
}

fn names_a_tool(call: &Value, tools: &[ToolSpec]) -> bool {
    tools.iter().any(|tool| call["name"] == tool.name.as_str())
}
