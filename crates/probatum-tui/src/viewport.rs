//! The few rows at the bottom that change. All above them is ordinary output, which the terminal keeps and scrolls.
//!
//! It moves only relative to the cursor, so it never has to ask the terminal where that is.

use std::io::{self, Write};

use anstream::adapter::strip_str;
use anstream::{AutoStream, ColorChoice};
use crossterm::cursor::{Hide, MoveTo, MoveToColumn, MoveUp, Show};
use crossterm::event::{
    DisableBracketedPaste, DisableFocusChange, EnableBracketedPaste, EnableFocusChange,
};
use crossterm::terminal::{
    self, BeginSynchronizedUpdate, Clear, ClearType, DisableLineWrap, EnableLineWrap,
    EndSynchronizedUpdate,
};
use crossterm::{execute, queue};

use super::line_wrap;

/// For a terminal that does not know its size.
const USUAL_SIZE: (u16, u16) = (80, 24);

#[derive(Default, PartialEq)]
pub(crate) struct Frame {
    pub rows: Vec<String>,
    /// Its row and column.
    pub cursor: (usize, usize),
}

/// Holds the terminal in raw mode until it is dropped, or a thread panics.
pub(crate) struct Viewport {
    size: (u16, u16),
    drawn: Frame,
    is_stale: bool,
}

pub(crate) fn is_plain() -> bool {
    AutoStream::choice(&io::stdout()) == ColorChoice::Never
}

impl Viewport {
    pub(crate) fn open() -> io::Result<Self> {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            give_back();
            execute!(io::stdout(), Clear(ClearType::FromCursorDown)).ok();
            report(panic);
        }));
        let mut viewport = Self { size: USUAL_SIZE, drawn: Frame::default(), is_stale: true };
        viewport.take()?;
        Ok(viewport)
    }

    fn take(&mut self) -> io::Result<()> {
        self.resize(terminal::size().unwrap_or(USUAL_SIZE));
        terminal::enable_raw_mode()?;
        execute!(io::stdout(), EnableBracketedPaste, EnableFocusChange)
    }

    /// The last column stays free, since terminals differ in where a full row leaves the cursor.
    pub(crate) fn columns(&self) -> usize {
        usize::from(self.size.0 - 1)
    }

    /// Rows that scrolled out of sight could not be drawn again.
    pub(crate) fn most_rows(&self) -> usize {
        usize::from(self.size.1 - 1).max(1)
    }

    pub(crate) fn resize(&mut self, size: (u16, u16)) {
        self.size = if size.0 == 0 || size.1 == 0 { USUAL_SIZE } else { size };
        self.is_stale = true;
    }

    /// Prints `settled` for good, and `frame` below it.
    pub(crate) fn draw(&mut self, settled: &[String], frame: Frame) -> io::Result<()> {
        let is_drawn = settled.is_empty() && frame == self.drawn && !self.is_stale;
        // After a panic, its message is what must stay on the screen.
        if is_drawn || !terminal::is_raw_mode_enabled()? {
            return Ok(());
        }
        let (mut out, is_plain) = (Vec::new(), is_plain());
        let put = |out: &mut Vec<u8>, row: &str| {
            // Erased whole, since tmux takes an erased end for text when it folds rows anew.
            queue!(out, Clear(ClearType::CurrentLine))?;
            if is_plain { write!(out, "{}", strip_str(row)) } else { write!(out, "{row}") }
        };
        queue!(out, BeginSynchronizedUpdate, Hide, MoveToColumn(0))?;
        go_up(&mut out, self.rows_above_cursor())?;
        for row in settled {
            put(&mut out, row)?;
            out.extend(b"\r\n");
        }
        // A terminal may measure a character otherwise than we do, which must not add a row.
        queue!(out, DisableLineWrap)?;
        for (index, row) in frame.rows.iter().enumerate() {
            out.extend_from_slice(if index == 0 { b"" } else { b"\r\n" });
            put(&mut out, row)?;
        }
        queue!(out, Clear(ClearType::FromCursorDown), EnableLineWrap)?;
        let (row, column) = frame.cursor;
        go_up(&mut out, frame.rows.len().saturating_sub(row + 1))?;
        queue!(out, MoveToColumn(cells(column)), Show, EndSynchronizedUpdate)?;

        (self.drawn, self.is_stale) = (frame, false);
        let mut stdout = io::stdout().lock();
        stdout.write_all(&out).and_then(|()| stdout.flush())
    }

    /// A terminal that has become narrower has folded the rows that no longer fit.
    fn rows_above_cursor(&self) -> usize {
        let (columns, (row, column)) = (usize::from(self.size.0), self.drawn.cursor);
        let above = self.drawn.rows.iter().take(row);
        above.map(|row| line_wrap::width(row).div_ceil(columns).max(1)).sum::<usize>()
            + column / columns
    }

    pub(crate) fn clear_screen(&mut self) -> io::Result<()> {
        self.draw(&[], Frame::default())?;
        execute!(io::stdout(), Clear(ClearType::All), MoveTo(0, 0))
    }

    /// Returns once the shell has brought the process back. Windows has no job control, so there it only redraws.
    pub(crate) fn suspend(&mut self) -> io::Result<()> {
        self.draw(&[], Frame::default())?;
        give_back();
        #[cfg(unix)]
        signal_hook::low_level::raise(signal_hook::consts::SIGTSTP)?;
        self.take()
    }
}

impl Drop for Viewport {
    fn drop(&mut self) {
        give_back();
    }
}

/// There is nothing to be done for a terminal that has gone.
fn give_back() {
    terminal::disable_raw_mode().ok();
    execute!(io::stdout(), DisableBracketedPaste, DisableFocusChange, EnableLineWrap, Show).ok();
}

/// To a terminal, no rows means one.
fn go_up(out: &mut Vec<u8>, rows: usize) -> io::Result<()> {
    if rows == 0 { Ok(()) } else { queue!(out, MoveUp(cells(rows))) }
}

fn cells(count: usize) -> u16 {
    count.try_into().unwrap_or(u16::MAX)
}
