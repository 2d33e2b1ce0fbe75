//! What has been said, on its way into the terminal's scrollback. A row goes there once nothing can change it.

use anstyle::{AnsiColor, Style};
use probatum_chat::mentions;
use probatum_render::text::{self, FAINT, STRONG, paint};

use super::markdown;
use crate::line_wrap;

pub(crate) const ACCENT: Style = AnsiColor::Cyan.on_default().bold();
/// Of a long paste, only this many lines are repeated.
const MOST_ECHOED: usize = 20;

#[derive(Default)]
pub(crate) struct Transcript {
    pub columns: usize,
    settled: Vec<String>,
    ends_in_gap: bool,
    /// The next text belongs to something else than the last.
    owes_gap: bool,
    prose: Option<StreamingTail>,
}

/// The end of a reply that is still coming.
struct StreamingTail {
    source: String,
    /// How many of its rows are printed already, and for which width.
    printed: usize,
    columns: usize,
}

pub(crate) fn prompt() -> String {
    paint(ACCENT, "› ")
}

impl Transcript {
    pub(crate) fn new(columns: usize) -> Self {
        Self { columns, ..Self::default() }
    }

    pub(crate) fn text(&mut self, painted: &str) {
        self.end_prose();
        if std::mem::take(&mut self.owes_gap) {
            self.leave_gap();
        }
        for line in painted.split('\n') {
            // A diff keeps its file's line endings.
            match line.trim_end_matches('\r') {
                "" => self.leave_gap(),
                line => self.settle(line_wrap::hanging(line, self.columns)),
            }
        }
    }

    /// The person's own message or command.
    pub(crate) fn said(&mut self, message: &str) {
        self.end_prose();
        self.leave_gap();
        let (typed, attached) = mentions::take_apart(message);
        let mut lines = typed.lines();
        for (index, line) in lines.by_ref().take(MOST_ECHOED).enumerate() {
            let first = if index == 0 { prompt() } else { "  ".to_owned() };
            let line = paint(STRONG, text::line(line));
            self.settle(line_wrap::rows(&line, [&first, "  "], self.columns));
        }
        let more = Some(lines.count() as u64).filter(|more| *more > 0);
        let more = more.map(|more| format!("… {}", text::count(more, "more line")));
        let attached = (!attached.is_empty()).then(|| format!("with {}", attached.join(", ")));
        for note in more.into_iter().chain(attached) {
            let note = paint(FAINT, text::line(&note));
            self.settle(line_wrap::rows(&note, ["  ", "  "], self.columns));
        }
        self.owes_gap = true;
    }

    pub(crate) fn prose(&mut self, piece: &str) {
        match &mut self.prose {
            Some(prose) => prose.source += piece,
            None if piece.trim().is_empty() => {}
            None => {
                self.leave_gap();
                let (source, columns) = (piece.to_owned(), self.columns);
                self.prose = Some(StreamingTail { source, printed: 0, columns });
            }
        }
    }

    pub(crate) fn end_prose(&mut self) {
        if let Some(prose) = self.prose.take() {
            self.settle(prose.unprinted());
            self.owes_gap = true;
        }
    }

    /// The rows to print for good, and those that may still change.
    pub(crate) fn take_rows(&mut self) -> (Vec<String>, Vec<String>) {
        let columns = self.columns;
        let ripe = self.prose.as_mut().map(|prose| prose.take_settled(columns));
        self.settle(ripe.unwrap_or_default());
        let mut open = self.prose.as_ref().map(StreamingTail::unprinted).unwrap_or_default();
        open.extend((!self.ends_in_gap || !open.is_empty()).then(String::new));
        (std::mem::take(&mut self.settled), open)
    }

    fn leave_gap(&mut self) {
        if !self.ends_in_gap {
            self.settle(vec![String::new()]);
        }
    }

    fn settle(&mut self, rows: Vec<String>) {
        self.ends_in_gap = rows.last().map_or(self.ends_in_gap, String::is_empty);
        self.settled.extend(rows);
    }
}

impl StreamingTail {
    fn unprinted(&self) -> Vec<String> {
        markdown::render(&self.source, self.columns).rows.into_iter().skip(self.printed).collect()
    }

    /// Forgets the blocks that are complete, so that a long reply costs no more than a short one.
    fn take_settled(&mut self, columns: usize) -> Vec<String> {
        if self.printed == 0 {
            self.columns = columns;
        }
        // Half a line may yet turn out to be something else.
        let whole_lines = &self.source[..self.source.rfind('\n').map_or(0, |end| end + 1)];
        let markdown::RenderedRows { rows, settled, last_block: (offset, first_row) } =
            markdown::render(whole_lines, self.columns);
        let ripe = rows.into_iter().take(settled).skip(self.printed).collect();
        self.printed = self.printed.max(settled) - first_row;
        self.source.drain(..offset);
        ripe
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const REPLY: &str = "# Title\n\nSome *words*, `code` and 日本語 that go on for more than one row.\n\
        Setext\n---\n\n1. one\n2. two\n   - nested\n\n     ```sh\n     ls\n     ```\n\n3. three\n\n\
        > quoted\nlazily\n\n| a | b |\n|---|--:|\n| a long cell that has to wrap | 2 |\n\n\
        ```diff\n-old\n\n+new\n```\n\n    indented\n\n    code\n\n[1]: http://example.com\n\n***\n\
        <div>\nhtml\n</div>\n\n42.\n\nThe end";

    #[test]
    fn a_reply_looks_the_same_however_it_was_cut_into_pieces() {
        let shown = |size: usize| {
            let mut transcript = Transcript::new(30);
            let mut rows = Vec::new();
            for piece in REPLY.chars().collect::<Vec<_>>().chunks(size) {
                transcript.prose(&String::from_iter(piece));
                rows.extend(transcript.take_rows().0);
            }
            transcript.end_prose();
            [rows, transcript.take_rows().0].concat()
        };
        let whole = [vec![String::new()], markdown::render(REPLY, 30).rows].concat();
        assert!(whole.iter().all(|row| line_wrap::width(row) <= 30), "{whole:#?}");
        (1..40).for_each(|size| assert_eq!(shown(size), whole, "in pieces of {size}"));
    }
}
