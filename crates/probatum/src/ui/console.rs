//! Keeps whole lines, streamed text and the spinner from writing over each other.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use anstream::{AutoStream, ColorChoice};
use indicatif::{ProgressBar, ProgressStyle};
use probatum_render::TextSink;

pub(super) struct Console {
    /// When the run began, on a terminal that may be animated.
    animated_since: Option<Instant>,
    spinner: Option<ProgressBar>,
    is_mid_line: bool,
}

impl Console {
    pub(super) fn new(is_live: bool) -> Self {
        let is_fancy =
            io::stdout().is_terminal() && AutoStream::choice(&io::stdout()) != ColorChoice::Never;
        let animated_since = (is_live && is_fancy).then(Instant::now);
        Self { animated_since, spinner: None, is_mid_line: false }
    }

    fn stop_spinner(&mut self) {
        if let Some(spinner) = self.spinner.take() {
            spinner.finish_and_clear();
        }
    }

    fn end_line(&mut self) {
        if std::mem::take(&mut self.is_mid_line) {
            print("\n");
        }
    }
}

impl TextSink for Console {
    fn line(&mut self, line: &str) {
        self.end_line();
        let print = || print(&format!("{line}\n"));
        self.spinner.as_ref().map_or_else(print, |spinner| spinner.suspend(print));
    }

    fn stream(&mut self, text: &str) {
        self.stop_spinner();
        print(text);
        self.is_mid_line = text.chars().next_back().map_or(self.is_mid_line, |last| last != '\n');
    }

    fn status(&mut self, spending: &str, doing: &str) {
        self.end_line();
        let Some(since) = self.animated_since else { return };
        let spinner = self.spinner.get_or_insert_with(|| {
            let style = ProgressStyle::with_template("{spinner:.cyan} {elapsed} · {wide_msg:.dim}");
            let spinner = ProgressBar::new_spinner()
                .with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
            spinner.set_elapsed(since.elapsed());
            spinner.enable_steady_tick(Duration::from_millis(100));
            spinner
        });
        spinner.set_message(format!("{spending} · {doing}"));
    }

    fn end_output(&mut self) {
        self.stop_spinner();
        self.end_line();
    }
}

/// A reader that has left does not end the run: the ledger has it all.
fn print(text: &str) {
    let mut out = anstream::stdout().lock();
    out.write_all(text.as_bytes()).and_then(|()| out.flush()).ok();
}
