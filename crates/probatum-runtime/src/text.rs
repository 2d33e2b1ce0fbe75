//! Makes text from a user, a file or a model safe to show, and short.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use probatum_core::{Secrets, visible};
use serde::Serialize;

pub const MOST_QUOTED: usize = 12;
const MOST_CHARACTERS: usize = 1000;

/// Text that may keep its line breaks and tabs.
pub fn block(text: &str) -> String {
    visible(&text.replace("\r\n", "\n"), &['\n', '\t'])
}

/// Text that must stay on one line.
pub fn line(text: &str) -> String {
    visible(text, &['\t'])
}

/// The first line, in at most `most` characters.
pub fn shorten(text: &str, most: usize) -> String {
    let text = text.trim();
    let first: String = text.lines().next().unwrap_or_default().chars().take(most).collect();
    if first.len() < text.len() { first + "…" } else { first }
}

/// The name that an enum's variant has in JSON.
pub fn name_of(variant: impl Serialize) -> String {
    serde_json::json!(variant).as_str().unwrap_or_default().to_owned()
}

pub fn path(path: &Path) -> String {
    line(&dunce::simplified(path).to_string_lossy())
}

/// A command can put a secret into a file's name.
pub fn masked(path: &Path, secrets: &Secrets) -> PathBuf {
    secrets.mask(&path.to_string_lossy()).into_owned().into()
}

/// Cuts a list short, and says by how much.
pub fn at_most(most: usize, mut rows: Vec<String>) -> Vec<String> {
    let more = rows.len().saturating_sub(most);
    rows.truncate(most);
    rows.extend((more > 0).then(|| format!("and {more} more")));
    rows
}

pub fn count(number: impl Into<u64>, noun: &str) -> String {
    let number = number.into();
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn duration(milliseconds: u64) -> String {
    match milliseconds / 1000 {
        ..60 => format!("{:.1}s", milliseconds as f64 / 1000.0),
        seconds @ ..3600 => format!("{}m {}s", seconds / 60, seconds % 60),
        seconds => format!("{}h {}m", seconds / 3600, seconds / 60 % 60),
    }
}

/// One line that stays text: in a code span that nothing in it can close.
pub fn quote(hostile: impl Display) -> String {
    let line = shorten(&line(&hostile.to_string()), MOST_CHARACTERS);
    let longest = line.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest + 1);
    let gap = if longest > 0 || line.is_empty() { " " } else { "" };
    format!("{fence}{gap}{line}{gap}{fence}")
}

pub fn quote_some(all: &[impl Display]) -> Vec<String> {
    at_most(MOST_QUOTED, all.iter().map(quote).collect())
}
