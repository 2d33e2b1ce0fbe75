//! Calls a person who has looked away, with the terminal's bell and its desktop notification.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use crossterm::event::Event;

/// Where a terminal does not report its focus, a person who has typed this recently is taken to be looking.
const ATTENTION: Duration = Duration::from_secs(10);

pub(super) struct Bell {
    is_on: bool,
    has_focus: Option<bool>,
    last_input: Instant,
}

impl Bell {
    pub(super) fn new(is_on: bool) -> Self {
        Self { is_on, has_focus: None, last_input: Instant::now() }
    }

    pub(super) fn notice(&mut self, event: &Event) {
        match event {
            Event::FocusGained => self.has_focus = Some(true),
            Event::FocusLost => self.has_focus = Some(false),
            _ => self.last_input = Instant::now(),
        }
    }

    /// `news` is our own text, since a terminal would take a model's for commands.
    pub(super) fn ring(&self, news: &'static str) {
        if self.is_on && !self.has_focus.unwrap_or(self.last_input.elapsed() < ATTENTION) {
            let mut terminal = io::stdout().lock();
            write!(terminal, "\x1b]9;{news}\x07\x07").and_then(|()| terminal.flush()).ok();
        }
    }
}
