//! A tool and its result, as MCP has them.

use probatum_core::{Reach, ToolSpec};
use rmcp::model::{CallToolResult, ContentBlock, Tool, ToolAnnotations};
use serde_json::{Value, json};

use crate::HostReply;

pub(super) fn tool(ToolSpec { name, description, parameters, reach }: ToolSpec) -> Tool {
    let hints = ToolAnnotations::new()
        .read_only(reach <= Reach::Fetches)
        .destructive(reach >= Reach::Calls)
        .open_world(matches!(reach, Reach::Fetches | Reach::Calls | Reach::Runs));
    Tool::new(name, description, parameters.as_object().cloned().unwrap_or_default())
        .with_annotations(hints)
}

/// The whole result twice, since hosts differ in which the model sees.
pub(super) fn result(HostReply { result, image, .. }: HostReply) -> CallToolResult {
    let image = image.map(|(media_type, data)| ContentBlock::image(data, media_type.to_string()));
    let (is_ok, result) = (result.failure.is_none(), json!(result));
    let content = [ContentBlock::text(readable(&result))].into_iter().chain(image).collect();
    let mut reply =
        if is_ok { CallToolResult::success(content) } else { CallToolResult::error(content) };
    reply.structured_content = Some(result);
    reply
}

/// A line for each field, and then the texts of several lines, unescaped, so that a model can quote from them.
fn readable(result: &Value) -> String {
    let (mut lines, mut blocks) = (Vec::new(), Vec::new());
    for (name, value) in result.as_object().into_iter().flatten() {
        match value.as_str() {
            Some(text) if text.contains('\n') => blocks.push(fenced(name, text)),
            Some(text)
                if !text.is_empty() && text == text.trim() && !text.contains(char::is_control) =>
            {
                lines.push(format!("{name}: {text}"));
            }
            _ => lines.push(format!("{name}: {value}")),
        }
    }
    [lines, blocks].concat().join("\n")
}

/// The fence is longer than any in the text, so nothing in a file can pass for a field.
fn fenced(name: &str, text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    let (note, end) = if text.ends_with('\n') { ("", "") } else { (" (no final newline)", "\n") };
    format!("{name}{note}:\n{fence}\n{text}{end}{fence}")
}
