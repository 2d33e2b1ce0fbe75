//! Makes a config's text safe to show: no credentials, and nothing that a terminal would obey.

use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;

use probatum_core::{MASK, Secrets, is_secret_name};
use regex::Regex;

/// The line of a file that an error points at.
#[derive(Debug)]
pub(crate) struct QuotedLine {
    pub(crate) line: usize,
    pub(crate) column: usize,
    pub(crate) text: String,
    /// The bytes of `text` to underline.
    pub(crate) mark: Range<usize>,
}

impl QuotedLine {
    /// `span` counts bytes of `source`, whose lines end in `\n`.
    pub(crate) fn new(source: &str, span: Range<usize>) -> Self {
        let start = source.floor_char_boundary(span.start);
        let line_start = source[..start].rfind('\n').map_or(0, |at| at + 1);
        let line_end = source[start..].find('\n').map_or(source.len(), |at| start + at);
        // A secret's name can be on an earlier line than its value, so masking starts from the top.
        let shown_up_to = |end: usize| {
            let masked = mask_values(&source[..end]);
            printable(masked.rsplit('\n').next().unwrap_or_default())
        };
        let text = shown_up_to(line_end);
        let shown_at = |offset: usize| text.floor_char_boundary(shown_up_to(offset).len());
        let from = shown_at(start);
        let to = shown_at(source.floor_char_boundary(span.end.clamp(start, line_end)));
        Self {
            line: source[..start].matches('\n').count() + 1,
            column: source[line_start..start].chars().count() + 1,
            mark: from..to.max(from),
            text,
        }
    }
}

/// Masks whatever has the shape of a credential, and escapes control characters.
pub(crate) fn printable(text: &str) -> String {
    escaped(Secrets::default().sanitise(text).as_str())
}

pub(crate) fn printable_path(path: &Path) -> String {
    escaped(&path.to_string_lossy())
}

pub(crate) fn escaped(text: &str) -> String {
    text.chars()
        .map(|c| if is_visible(c) { c.into() } else { c.escape_default().to_string() })
        .collect()
}

/// False for control characters, and for those that reorder or hide the text around them.
pub(crate) fn is_visible(c: char) -> bool {
    !c.is_control()
        && !matches!(c, '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}')
}

/// It looks like a space, but neither YAML nor a shell splits at it.
pub(crate) fn is_odd_space(c: char) -> bool {
    c.is_whitespace() && !c.is_ascii()
}

/// One spelling for camelCase, snake_case and the like.
pub(crate) fn folded(name: &str) -> String {
    name.to_lowercase().replace(['_', '-', ' '], "")
}

/// Whether the text holds something that the ledger would mask.
pub(crate) fn has_credential(text: &str) -> bool {
    Secrets::default().sanitise(text).as_str() != text
}

#[expect(clippy::expect_used, reason = "the patterns are constants, and the tests compile them")]
static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
    [
        r#"(?<name>[[:word:]-]+)["']?[ \t]*(?<colon>[:=][[:space:]]*(?:[|>][+-]?[[:space:]]+)?)?"#,
        r#"^(?:"[^"\n]*"|'[^'\n]*'|[^,}\n]+)"#,
    ]
    .map(|pattern| Regex::new(pattern).expect("a valid pattern"))
});

/// Masks the value of each key that may hold a credential, whatever its shape. This works on text,
/// because the file may not parse.
fn mask_values(source: &str) -> String {
    let [key, value] = &*PATTERNS;
    let mut masked = String::new();
    let mut done = 0;
    for found in key.captures_iter(source) {
        let start = found.get_match().end();
        if start < done {
            continue;
        }
        let name = folded(&found["name"]);
        let is_assigned = found.name("colon").is_some();
        let secret_length =
            if name.contains("apikey") || is_assigned && is_secret_name(&found["name"]) {
                value.find(&source[start..]).map(|secret| secret.end())
            } else if name == "baseurl" {
                source[start..].split(char::is_whitespace).next().and_then(|url| url.rfind('@'))
            } else {
                None
            };
        if let Some(length) = secret_length {
            masked.extend([&source[done..start], MASK]);
            done = start + length;
        }
    }
    masked + &source[done..]
}
