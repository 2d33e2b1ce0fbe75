//! Checks a text against `equals`, `contains` and `notContains`.

use probatum_core::scenario::TextRule;

use super::{Graded, Mismatches};
use crate::CapturedText;

/// How much is shown on each side of a text that should not be there.
const CONTEXT_BYTES: usize = 200;

impl Mismatches {
    /// Ignores the style of line ends, since a scenario file cannot say which it means.
    pub(super) fn text(&mut self, rule: &TextRule, what: &str, printed: &CapturedText) -> Graded {
        let plain = |text: &str| text.replace("\r\n", "\n");
        let text = plain(&printed.text);
        let shown = if text.is_empty() { "nothing" } else { &text };
        if let Some(wanted) = rule.equals.as_ref().filter(|wanted| text != plain(wanted)) {
            self.add(format!("{what} equals {wanted:?}"), format_args!("{text:?}"));
        }
        for wanted in rule.contains.iter().filter(|wanted| !text.contains(&plain(wanted))) {
            self.add(format!("{what} contains {wanted:?}"), shown);
        }
        for unwanted in &rule.not_contains {
            if let Some(at) = text.find(&plain(unwanted)) {
                let around = text.floor_char_boundary(at.saturating_sub(CONTEXT_BYTES))
                    ..text.floor_char_boundary(at + unwanted.len() + CONTEXT_BYTES);
                self.add(format!("{what} does not contain {unwanted:?}"), &text[around]);
            }
        }
        if !printed.is_whole && (rule.equals.is_some() || !rule.not_contains.is_empty()) {
            return Err(format!("part of {what} is too large to read, or is not text").into());
        }
        Ok(())
    }

    /// Ignores whitespace around the answer, which models add at random.
    pub(super) fn answer(&mut self, rule: &TextRule, answer: &CapturedText) -> Graded {
        let equals = rule.equals.as_ref().map(|wanted| wanted.trim().to_owned());
        let trimmed = CapturedText { text: answer.text.trim().to_owned(), ..*answer };
        self.text(&TextRule { equals, ..rule.clone() }, "the answer", &trimmed)
    }
}

/// The start and the end of a long text.
pub(super) fn abbreviate(text: &str, most: usize) -> String {
    if text.len() <= most {
        return text.to_owned();
    }
    let (head, tail) =
        (text.floor_char_boundary(most / 3), text.ceil_char_boundary(text.len() - 2 * most / 3));
    format!("{}\n[{} more bytes]\n{}", &text[..head], tail - head, &text[tail..])
}
