//! Types into `probatum chat`, and reads the screen that a terminal would make of its output.

use std::num::NonZeroU16;
use std::process::Command;
use std::time::{Duration, Instant};

use probatum_testkit::ModelServer;

use crate::pty::Terminal;
use crate::world::World;

const END_OF_FRAME: &[u8] = b"\x1b[?2026l";
/// A spinner keeps the output coming, so silence cannot be what ends a wait.
const PATIENCE: Duration = Duration::from_secs(120);

pub(crate) struct Chat {
    pub terminal: Terminal,
    pub emulator: vt100::Parser,
    /// The start of a frame.
    unread: Vec<u8>,
}

fn cells(count: u16) -> NonZeroU16 {
    count.try_into().unwrap()
}

impl World {
    pub(crate) fn chat_command(&self, server: &ModelServer, flags: &[&str]) -> Command {
        let url = server.base_url();
        self.command(&[&["chat", "--model", "mock/model", "--base-url", &url], flags].concat())
    }

    pub(crate) fn chat(&self, server: &ModelServer, flags: &[&str]) -> Chat {
        Chat::start(&self.chat_command(server, flags), 24, 100)
    }
}

impl Chat {
    pub(crate) fn start(command: &Command, rows: u16, columns: u16) -> Self {
        let mut chat = Self {
            terminal: Terminal::sized(command, rows, columns),
            emulator: vt100::Parser::new(cells(rows), cells(columns), 10_000),
            unread: Vec::new(),
        };
        chat.expect("context 0%");
        chat
    }

    /// The scrollback and the screen.
    pub(crate) fn text(&mut self) -> String {
        let screen = self.emulator.screen_mut();
        let (columns, mut rows) = (screen.size().1.get(), Vec::new());
        for offset in (1..=screen.scrollback_len()).rev() {
            screen.set_scrollback(offset);
            rows.extend(screen.rows(0, columns).next());
        }
        screen.set_scrollback(0);
        rows.extend(screen.rows(0, columns));
        rows.iter().map(|row| row.trim_end()).collect::<Vec<_>>().join("\n").trim_end().to_owned()
    }

    /// The row that the cursor is in.
    pub(crate) fn draft(&self) -> String {
        let screen = self.emulator.screen();
        let row = screen.rows(0, screen.size().1.get()).nth(screen.cursor_position().0.into());
        row.unwrap().trim_end().to_owned()
    }

    pub(crate) fn status(&mut self) -> String {
        self.text().lines().next_back().unwrap().trim().to_owned()
    }

    #[track_caller]
    pub(crate) fn wait(&mut self, what: &str, holds: impl Fn(&mut Self) -> bool) {
        let since = Instant::now();
        while !holds(self) {
            let Some(more) = self.terminal.receive().filter(|_| since.elapsed() < PATIENCE) else {
                let rest = String::from_utf8_lossy(&self.unread).into_owned();
                panic!("no {what:?} in:\n{}\n{rest}", self.text());
            };
            self.unread.extend(more);
            let end = self.unread.windows(END_OF_FRAME.len()).rposition(|it| it == END_OF_FRAME);
            let frames = self.unread.drain(..end.map_or(0, |end| end + END_OF_FRAME.len()));
            self.emulator.process(frames.as_slice());
        }
    }

    #[track_caller]
    pub(crate) fn expect(&mut self, text: &str) {
        self.wait(text, |chat| chat.text().contains(text));
    }

    #[track_caller]
    pub(crate) fn expect_draft(&mut self, row: &str) {
        self.wait(row, |chat| chat.draft() == row);
    }

    pub(crate) fn press(&mut self, keys: &str) {
        self.terminal.press(keys);
    }

    /// Types a line and Enter, and returns once the chat has taken it.
    #[track_caller]
    pub(crate) fn enter(&mut self, line: &str) {
        self.press(line);
        self.wait(line, |chat| chat.draft() != "›");
        self.press("\r");
        self.expect_draft("›");
    }

    /// Waits until the chat is done or has a question, and returns what follows the last thing that was sent.
    #[track_caller]
    pub(crate) fn rest(&mut self) -> String {
        let is_working =
            |text: String| text.contains("· Esc interrupts") || text.contains("· stopping");
        self.wait("rest", |chat| !is_working(chat.text()));
        self.text().rsplit("\n› ").next().unwrap().to_owned()
    }

    #[track_caller]
    pub(crate) fn ask(&mut self, line: &str) -> String {
        self.enter(line);
        self.rest()
    }

    #[track_caller]
    pub(crate) fn interrupt(&mut self) -> String {
        self.press("\x1b");
        self.rest()
    }

    pub(crate) fn resize(&mut self, rows: u16, columns: u16) {
        self.emulator.set_size(cells(rows), cells(columns));
        self.terminal.resize(rows, columns);
    }

    /// Waits for the end, which must leave the terminal as a shell expects it. Returns the code and the raw output.
    #[track_caller]
    pub(crate) fn finish(mut self) -> (u32, String) {
        self.emulator.process(&self.unread);
        while let Some(more) = self.terminal.receive() {
            self.emulator.process(&more);
        }
        let screen = self.emulator.screen();
        assert!(self.terminal.is_cooked());
        assert!(!screen.bracketed_paste() && !screen.hide_cursor() && !screen.alternate_screen());
        assert_eq!((self.draft().as_str(), screen.cursor_position().1), ("", 0));
        assert!(!self.status().contains("context"), "the status line is left behind");
        self.terminal.finish()
    }

    #[track_caller]
    pub(crate) fn exit(mut self) -> String {
        self.press("/exit\r");
        let (code, output) = self.finish();
        assert_eq!(code, 0);
        output
    }
}
