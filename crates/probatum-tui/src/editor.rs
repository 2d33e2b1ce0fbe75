//! The message that is being written, with a shell's keys and its history.

use std::ops::Range;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::line_wrap;
use super::viewport::Frame;
use probatum_render::text;

pub(crate) const LONGEST_DRAFT: usize = 1 << 20;
const MOST_REMEMBERED: usize = 200;
const MOST_ROWS: usize = 10;

#[derive(Default)]
pub(crate) struct Editor {
    text: String,
    cursor: usize,
    /// What was last cut out, for Ctrl-Y.
    cut: String,
    /// Oldest first.
    history: Vec<String>,
    /// The entry that is shown, and the draft that it took the place of.
    recalled: Option<(usize, String)>,
}

impl Editor {
    pub(crate) fn recalling(history: Vec<String>) -> Self {
        Self { history, ..Self::default() }
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    pub(crate) fn before_cursor(&self) -> &str {
        &self.text[..self.cursor]
    }

    pub(crate) fn is_recalling(&self) -> bool {
        self.recalled.as_ref().is_some_and(|(index, _)| self.history[*index] == self.text)
    }

    pub(crate) fn set(&mut self, text: String) {
        (self.cursor, self.text) = (text.len(), text);
    }

    /// Puts `text` in place of the `length` bytes before the cursor.
    pub(crate) fn replace(&mut self, length: usize, text: &str) {
        let start = self.cursor - length;
        self.text.replace_range(start..self.cursor, text);
        self.cursor = start + text.len();
    }

    /// Empties the draft into the history.
    pub(crate) fn shelve(&mut self) {
        let text = std::mem::take(&mut self.text);
        (self.cursor, self.recalled) = (0, None);
        if !text.trim().is_empty() && self.history.last() != Some(&text) {
            self.history.push(text);
            self.history.drain(..self.history.len().saturating_sub(MOST_REMEMBERED));
        }
    }

    pub(crate) fn press(&mut self, key: KeyEvent, columns: usize) {
        use KeyCode::{Backspace, Char, Delete, Down, End, Enter, Home, Left, Right, Up};
        let [control, alt] =
            [KeyModifiers::CONTROL, KeyModifiers::ALT].map(|held| key.modifiers.contains(held));
        let line = self.line_at(self.cursor);
        match (key.code, control, alt) {
            (Enter, ..) | (Char('j'), true, _) => self.replace(0, "\n"),
            (Left, true, _) | (Left | Char('b'), _, true) => self.cursor = self.word_start(),
            (Right, true, _) | (Right | Char('f'), _, true) => self.cursor = self.word_end(),
            (Left, ..) | (Char('b'), true, _) => self.cursor = self.previous(),
            (Right, ..) | (Char('f'), true, _) => self.cursor = self.next(),
            (Home, ..) | (Char('a'), true, _) => self.cursor = line.start,
            (End, ..) | (Char('e'), true, _) => self.cursor = line.end,
            (Up, ..) | (Char('p'), true, _) => self.climb(-1, columns),
            (Down, ..) | (Char('n'), true, _) => self.climb(1, columns),
            (Backspace, _, true) | (Char('w'), true, _) => {
                self.cut = self.remove(self.word_start()..self.cursor)
            }
            (Char('d'), _, true) => self.cut = self.remove(self.cursor..self.word_end()),
            (Char('u'), true, _) => self.cut = self.remove(line.start..self.cursor),
            (Char('k'), true, _) => self.cut = self.remove(self.cursor..line.end),
            (Char('y'), true, _) if self.text.len() < LONGEST_DRAFT => {
                self.replace(0, &self.cut.clone())
            }
            (Backspace, ..) | (Char('h'), true, _) => {
                drop(self.remove(self.previous()..self.cursor))
            }
            (Delete, ..) | (Char('d'), true, _) => drop(self.remove(self.cursor..self.next())),
            (Char(typed), false, false) => self.replace(0, typed.encode_utf8(&mut [0; 4])),
            _ => {}
        }
    }

    /// The rows around the cursor.
    pub(crate) fn frame(&self, columns: usize) -> Frame {
        let (rows, row) = self.layout(columns);
        let first = row.saturating_sub(MOST_ROWS / 2).min(rows.len().saturating_sub(MOST_ROWS));
        let column = shown(&self.text[rows[row].start..self.cursor]).width();
        let rows = rows.into_iter().skip(first).take(MOST_ROWS).map(|row| shown(&self.text[row]));
        Frame { rows: rows.collect(), cursor: (row - first, column) }
    }

    /// The rows of the lines near the cursor, and which of them it is in.
    fn layout(&self, columns: usize) -> (Vec<Range<usize>>, usize) {
        let earlier = self.before_cursor().rmatch_indices('\n').nth(MOST_ROWS);
        let (mut start, mut rows) = (earlier.map_or(0, |(end, _)| end + 1), Vec::new());
        for line in self.text[start..].split('\n').take(2 * MOST_ROWS + 1) {
            let (breaks, mut from) =
                (line_wrap::breaks(line, [columns; 2], |it| shown(it).width()), 0);
            for end in breaks.into_iter().chain([line.len()]) {
                rows.push(start + std::mem::replace(&mut from, end)..start + end);
            }
            start += line.len() + 1;
        }
        let row = rows.iter().rposition(|row| row.start <= self.cursor).unwrap_or(0);
        (rows, row)
    }

    /// Moves by a row, and beyond the draft's first or last into the history.
    fn climb(&mut self, step: isize, columns: usize) {
        let (rows, row) = self.layout(columns);
        let target = row.checked_add_signed(step).filter(|_| !self.is_recalling());
        let Some(target) = target.and_then(|target| rows.get(target)) else {
            return self.recall(step);
        };
        let mut spare = shown(&self.text[rows[row].start..self.cursor]).width();
        let beyond = self.text[target.clone()].grapheme_indices(true).find(|(_, grapheme)| {
            spare.checked_sub(shown(grapheme).width()).map(|left| spare = left).is_none()
        });
        self.cursor = beyond.map_or(target.end, |(offset, _)| target.start + offset);
    }

    fn recall(&mut self, step: isize) {
        let shown = self.recalled.as_ref().map_or(self.history.len(), |(index, _)| *index);
        let Some(index) = shown.checked_add_signed(step).filter(|it| *it <= self.history.len())
        else {
            return;
        };
        let draft = self.recalled.take().map_or_else(|| self.text.clone(), |(_, draft)| draft);
        match self.history.get(index).cloned() {
            Some(entry) => {
                self.set(entry);
                self.recalled = Some((index, draft));
            }
            None => self.set(draft),
        }
    }

    fn remove(&mut self, range: Range<usize>) -> String {
        self.cursor = range.start;
        self.text.drain(range).collect()
    }

    fn line_at(&self, offset: usize) -> Range<usize> {
        let start = self.text[..offset].rfind('\n').map_or(0, |end| end + 1);
        start..self.text[offset..].find('\n').map_or(self.text.len(), |end| offset + end)
    }

    fn previous(&self) -> usize {
        self.before_cursor().grapheme_indices(true).next_back().map_or(0, |(start, _)| start)
    }

    fn next(&self) -> usize {
        self.cursor + self.text[self.cursor..].graphemes(true).next().map_or(0, str::len)
    }

    fn word_start(&self) -> usize {
        self.before_cursor().trim_end().trim_end_matches(|c: char| !c.is_whitespace()).len()
    }

    fn word_end(&self) -> usize {
        let rest = self.text[self.cursor..].trim_start();
        self.text.len() - rest.trim_start_matches(|c: char| !c.is_whitespace()).len()
    }
}

/// A paste can hold anything.
fn shown(text: &str) -> String {
    text::line(text).replace('\t', line_wrap::TAB)
}
