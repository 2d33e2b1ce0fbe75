//! What several tools have in common.

pub(crate) mod checks;
pub(crate) mod commands;
pub(crate) mod edits;
pub(crate) mod extensions;
pub(crate) mod json_lines;
pub(crate) mod needs;
pub(crate) mod reads;

use probatum_core::Place;
use probatum_gate::{ToolContext, ToolError};
use probatum_workspace::TextEncoding;

/// Where a typed path leads. No path is the project itself.
pub(crate) fn locate(run: &ToolContext, path: Option<&str>) -> Result<Place, ToolError> {
    Ok(run.workspace().locate(path.unwrap_or_default())?)
}

/// Some models fill in every argument, and leave the ones that they do not mean empty.
pub(crate) fn encoding(label: Option<&str>) -> Result<Option<TextEncoding>, ToolError> {
    Ok(label.filter(|label| !label.is_empty()).map(str::parse).transpose()?)
}

/// The path of a file to be made. Resolving `assets/` would drop its slash, and make a file of that name.
pub(crate) fn file_path(path: &str) -> Result<&str, ToolError> {
    if path.ends_with('/') {
        return Err(ToolError::invalid(format!("{path} names a directory; add the file's name")));
    }
    Ok(path)
}

/// Cuts `text` to about `budget` bytes, at a line end where there is one.
pub(crate) fn clip(text: &str, budget: usize) -> &str {
    if text.len() <= budget {
        return text;
    }
    let fitting = &text[..text.floor_char_boundary(budget)];
    let line_end = fitting.rfind('\n').filter(|newline| *newline > budget / 2);
    line_end.map_or(fitting, |newline| &fitting[..=newline])
}

/// The page of `text` that begins at `start_byte`, and where the next one begins if there is more.
pub(crate) fn page_of(text: &str, start_byte: usize, budget: usize) -> (String, Option<usize>) {
    let from = text.floor_char_boundary(start_byte);
    let page = clip(&text[from..], budget);
    (page.to_owned(), Some(from + page.len()).filter(|end| *end < text.len()))
}
