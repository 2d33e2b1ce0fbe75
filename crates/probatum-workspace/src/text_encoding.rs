//! Turns a file's bytes into text and back. An encoding is named by a byte-order mark or by the caller, and never guessed.

use std::borrow::Cow;
use std::str::FromStr;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use probatum_core::Place;

use crate::FileError;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TextEncoding(&'static Encoding);

impl FromStr for TextEncoding {
    type Err = FileError;

    fn from_str(label: &str) -> Result<Self, FileError> {
        let spellings = [label.to_owned(), label.replace(['-', '_'], ""), label.replace('_', "-")];
        let known =
            spellings.iter().find_map(|it| Encoding::for_label_no_replacement(it.as_bytes()));
        known.map(Self).ok_or_else(|| {
            FileError::Invalid(format!(
                "`{label}` is no known encoding; name one such as gbk, shift_jis, euc-kr, windows-1252 or utf-16le"
            ))
        })
    }
}

impl TextEncoding {
    pub fn name(self) -> &'static str {
        self.0.name()
    }
}

/// How one file's text is stored.
#[derive(Clone, Copy)]
pub(crate) struct TextForm<'a> {
    encoding: &'static Encoding,
    /// Empty where the file has no byte-order mark.
    mark: &'a [u8],
    content: &'a [u8],
}

impl<'a> TextForm<'a> {
    pub(crate) fn of(bytes: &'a [u8], named: Option<TextEncoding>) -> Self {
        let (encoding, mark) =
            Encoding::for_bom(bytes).unwrap_or((named.map_or(UTF_8, |it| it.0), 0));
        let (mark, content) = bytes.split_at(mark);
        Self { encoding, mark, content }
    }

    pub(crate) fn is_utf8(self) -> bool {
        self.encoding == UTF_8
    }

    /// The text for reading, and whether U+FFFD stands for bytes in it.
    pub(crate) fn decode(self) -> (Cow<'a, str>, bool) {
        self.encoding.decode_without_bom_handling(self.content)
    }

    /// The text, if it would be stored as the same bytes again.
    pub(crate) fn decode_exactly(self, place: &Place) -> Result<Cow<'a, str>, FileError> {
        let (text, is_lossy) = self.decode();
        let is_exact = !is_lossy
            && self.encode(&text, place).is_ok_and(|it| it[self.mark.len()..] == *self.content);
        is_exact
            .then_some(text)
            .ok_or_else(|| FileError::NotInEncoding(place.clone(), self.encoding.name()))
    }

    pub(crate) fn encode(self, text: &str, place: &Place) -> Result<Vec<u8>, FileError> {
        let in_utf16 = |unit: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(unit).collect();
        let (content, _, has_unmappable) = match self.encoding {
            encoding if encoding == UTF_16LE => (in_utf16(u16::to_le_bytes), encoding, false),
            encoding if encoding == UTF_16BE => (in_utf16(u16::to_be_bytes), encoding, false),
            encoding => encoding.encode(text),
        };
        if has_unmappable {
            let name = self.encoding.name();
            return Err(FileError::Invalid(format!(
                "the new text of {place} holds a character that {name} lacks"
            )));
        }
        Ok([self.mark, &content].concat())
    }

    /// `text` as a replacement for the whole file, with the line ends that most of its lines have.
    pub(crate) fn with_line_ends(self, text: &str) -> String {
        let text = text.strip_prefix('\u{feff}').filter(|_| !self.mark.is_empty()).unwrap_or(text);
        let old = self.decode().0;
        let has_crlf = 2 * old.matches("\r\n").count() > old.matches('\n').count();
        if has_crlf && !text.contains('\r') { text.replace('\n', "\r\n") } else { text.to_owned() }
    }
}
