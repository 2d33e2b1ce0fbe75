//! Cuts a text into pages of bounded size, such that following them reaches all of it.

use crate::FileError;

const PAGE_BYTES: usize = 32 << 10;
const DEFAULT_LINES: usize = 2000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PageStart {
    /// Counts from 1.
    Line(usize),
    /// An offset into the decoded text, for a line that is longer than a page.
    Byte(usize),
}

#[derive(Debug)]
pub struct TextPage<'a> {
    pub content: &'a str,
    pub start_line: usize,
    pub total_lines: usize,
    pub next: Option<PageStart>,
}

impl<'a> TextPage<'a> {
    pub fn of(
        text: &'a str,
        from: PageStart,
        most_lines: Option<usize>,
    ) -> Result<Self, FileError> {
        let total_lines = text.split_inclusive('\n').count();
        let start = match from {
            PageStart::Line(line) if line <= total_lines.max(1) => {
                length_of_lines(text, line.saturating_sub(1))
            }
            PageStart::Byte(offset) if offset <= text.len() => text.floor_char_boundary(offset),
            PageStart::Line(_) => {
                let reason = format!("start_line is past the last line, {total_lines}");
                return Err(FileError::Invalid(reason));
            }
            PageStart::Byte(_) => {
                let reason = format!("start_byte is past the end, {}", text.len());
                return Err(FileError::Invalid(reason));
            }
        };
        let rest = &text[start..];
        let wanted = &rest[..length_of_lines(rest, most_lines.unwrap_or(DEFAULT_LINES).max(1))];
        let content = if wanted.len() <= PAGE_BYTES {
            wanted
        } else {
            let fitting = &wanted[..wanted.floor_char_boundary(PAGE_BYTES)];
            fitting.rfind('\n').map_or(fitting, |newline| &fitting[..=newline])
        };

        let start_line = 1 + newlines(&text[..start]);
        let next = (content.len() < rest.len()).then(|| match content.ends_with('\n') {
            true => PageStart::Line(start_line + newlines(content)),
            false => PageStart::Byte(start + content.len()),
        });
        Ok(Self { content, start_line, total_lines, next })
    }
}

fn length_of_lines(text: &str, lines: usize) -> usize {
    text.split_inclusive('\n').take(lines).map(str::len).sum()
}

pub(crate) fn newlines(text: impl AsRef<[u8]>) -> usize {
    memchr::memchr_iter(b'\n', text.as_ref()).count()
}
