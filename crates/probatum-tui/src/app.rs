//! The chat's main loop: takes in news, and draws at most once for each batch of it.

mod bell;
mod keys;

use std::collections::VecDeque;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender};
use std::time::{Duration, Instant};

use probatum_chat::mentions::{self, MentionableFiles};
use probatum_chat::{ChatStatus, ChatUpdate, ChatWork, Switches};
use probatum_core::{Cancel, Interrupt, Outcome};
use probatum_render::text::{self, FAINT, STRONG, WARY, paint};

use super::editor::Editor;
use super::question::Question;
use super::suggestions::Suggestions;
use super::transcript::{self, ACCENT, Transcript};
use super::viewport::{self, Frame, Viewport};
use super::{MOST_UI_EVENTS, QueuedMessages, UiEvent};
use crate::{line_wrap, status};

const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];
const TICK: Duration = Duration::from_millis(100);
const MOST_FOLDS: usize = 50;
/// Of the prompt's sign.
const MARGIN: usize = 2;

pub(crate) struct App {
    viewport: Viewport,
    transcript: Transcript,
    editor: Editor,
    suggestions: Suggestions,
    status: ChatStatus,
    files: Option<Arc<MentionableFiles>>,
    queued: QueuedMessages,
    switches: Switches,
    bell: bell::Bell,
    jobs: Sender<(ChatWork, Cancel)>,
    work: Option<WorkInProgress>,
    question: Option<Question>,
    /// Why the last key did not do what it might have. The next one clears it.
    hint: Option<String>,
    /// The latest calls in full, for Ctrl-O.
    folds: VecDeque<String>,
    /// The code to exit with, once the work has stopped.
    leaving: Option<u8>,
}

struct WorkInProgress {
    cancel: Cancel,
    since: Instant,
    doing: String,
}

impl App {
    pub(crate) fn new(
        viewport: Viewport,
        editor: Editor,
        queued: QueuedMessages,
        switches: Switches,
        jobs: Sender<(ChatWork, Cancel)>,
        rings: bool,
    ) -> Self {
        let mut transcript = Transcript::new(viewport.columns());
        let version = concat!(" ", env!("CARGO_PKG_VERSION"), " · /help lists commands and keys");
        transcript.text(&(paint(STRONG, "Probatum") + &paint(FAINT, version)));
        Self {
            viewport,
            transcript,
            editor,
            suggestions: Suggestions::default(),
            status: ChatStatus::default(),
            files: None,
            queued,
            switches,
            bell: bell::Bell::new(rings),
            jobs,
            work: None,
            question: None,
            hint: None,
            folds: VecDeque::new(),
            leaving: None,
        }
    }

    pub(crate) fn run(mut self, ui_event: &Receiver<UiEvent>) -> ExitCode {
        loop {
            let is_moving = self.work.is_some() && self.question.is_none();
            let first =
                if is_moving { ui_event.recv_timeout(TICK).ok() } else { ui_event.recv().ok() };
            for item in first.into_iter().chain(ui_event.try_iter().take(MOST_UI_EVENTS)) {
                self.take(item);
            }
            if let (Some(code), None) = (self.leaving, &self.work) {
                self.take_leave();
                return code.into();
            }
            if self.draw().is_err() {
                self.leave(Outcome::Aborted.exit_code());
            }
        }
    }

    fn take(&mut self, ui_event: UiEvent) {
        match ui_event {
            UiEvent::Input(event) => self.input(event),
            UiEvent::Quit => self.leave(Outcome::Aborted.exit_code()),
            UiEvent::Panicked => self.abandon(Outcome::Failed),
            UiEvent::Said(message) => self.transcript.said(&message),
            UiEvent::Chat(ChatUpdate::Text(text)) => self.transcript.text(&text),
            UiEvent::Prose(piece) => {
                self.transcript.prose(&piece);
                self.take(UiEvent::Doing("writing".to_owned()));
            }
            UiEvent::ProseEnded => self.transcript.end_prose(),
            UiEvent::Doing(doing) => {
                self.work.iter_mut().for_each(|work| work.doing.clone_from(&doing))
            }
            UiEvent::Folded(call) => {
                self.folds.push_back(call);
                self.folds.drain(..self.folds.len().saturating_sub(MOST_FOLDS));
            }
            UiEvent::Chat(ChatUpdate::Status(status)) => self.status = status,
            UiEvent::Chat(ChatUpdate::Files(files)) => self.files = Some(files),
            UiEvent::Chat(ChatUpdate::Draft(message)) => {
                self.editor.shelve();
                self.editor.set(message);
            }
            UiEvent::Question(question) => {
                self.question = Some(question);
                self.bell.ring("Probatum needs your answer");
            }
            UiEvent::QuestionWithdrawn => self.question = None,
            UiEvent::Done { is_cut_short } => {
                self.end_work(is_cut_short);
                if self.work.is_none() && self.leaving.is_none() {
                    self.bell.ring(if is_cut_short {
                        "Probatum has stopped"
                    } else {
                        "Probatum is done"
                    });
                }
            }
        }
    }

    fn begin(&mut self, job: ChatWork) {
        let cancel = Cancel::default();
        if self.jobs.send((job, cancel.clone())).is_ok() {
            self.work =
                Some(WorkInProgress { cancel, since: Instant::now(), doing: "working".to_owned() });
        }
    }

    fn end_work(&mut self, is_cut_short: bool) {
        let was_interrupted = self.work.take().is_some_and(|work| work.cancel.raised().is_some());
        self.question = None;
        self.transcript.end_prose();
        if is_cut_short || was_interrupted {
            return self.take_back_messages();
        }
        let next = self.queued.lock().pop_front();
        next.into_iter().for_each(|message| self.begin(ChatWork::Send(message)));
    }

    /// Puts what the model has not heard back into the draft.
    fn take_back_messages(&mut self) {
        let unheard = std::mem::take(&mut *self.queued.lock());
        if !unheard.is_empty() {
            let typed = unheard.iter().map(|message| mentions::take_apart(&message.text).0);
            let draft = Some(self.editor.text()).filter(|draft| !draft.is_empty());
            let all = typed.chain(draft).collect::<Vec<_>>().join("\n");
            self.editor.set(all);
        }
    }

    fn interrupt(&mut self) {
        self.work.iter().for_each(|work| work.cancel.raise(Interrupt::Aborted));
        self.question = None;
    }

    fn leave(&mut self, code: u8) {
        self.leaving.get_or_insert(code);
        self.interrupt();
    }

    /// Leaves without waiting for the work. The run is then as after a crash, and resumes as one.
    fn abandon(&mut self, outcome: Outcome) {
        self.leave(outcome.exit_code());
        self.work = None;
    }

    fn take_leave(&mut self) {
        if let Some(run) = self.status.run {
            let hint = format!("To come back: probatum chat, then /resume {}", run.id);
            self.transcript.text(&format!("\n{}", paint(FAINT, hint)));
        }
        // The terminal may be gone, and the run is on record.
        self.viewport.draw(&self.transcript.take_rows().0, Frame::default()).ok();
    }

    fn draw(&mut self) -> std::io::Result<()> {
        let (settled, mut rows) = self.transcript.take_rows();
        rows.extend(self.above_draft());
        let draft = self.editor.frame(self.draft_columns());
        let (mut row, column) = (rows.len() + draft.cursor.0, MARGIN + draft.cursor.1);
        let margins = [transcript::prompt()].into_iter().chain(std::iter::repeat("  ".to_owned()));
        rows.extend(margins.zip(draft.rows).map(|(margin, row)| margin + &row));
        rows.extend(self.below_draft());

        // What is too much goes from the top, as far as the cursor allows.
        let hidden = rows.len().saturating_sub(self.viewport.most_rows()).min(row);
        row -= hidden;
        let rows = rows.iter().skip(hidden).take(self.viewport.most_rows());
        let rows = rows.map(|row| line_wrap::clip(row, self.viewport.columns())).collect();
        self.viewport.draw(&settled, Frame { rows, cursor: (row, column) })
    }

    fn draft_columns(&self) -> usize {
        self.viewport.columns().saturating_sub(MARGIN)
    }

    fn above_draft(&self) -> Vec<String> {
        let mut rows = match (&self.question, &self.work) {
            (Some(question), _) => (question.rows(self.editor.text()).iter())
                .flat_map(|row| line_wrap::hanging(row, self.viewport.columns()))
                .collect(),
            (None, Some(work)) => vec![work.line(self.viewport.columns())],
            (None, None) => return Vec::new(),
        };
        rows.extend(self.queued.lock().iter().map(|message| {
            let typed = text::shorten(mentions::take_apart(&message.text).0, self.draft_columns());
            paint(FAINT, format!("  queued: {}", text::line(&typed)))
        }));
        rows.push(String::new());
        rows
    }

    fn below_draft(&self) -> Vec<String> {
        let columns = self.viewport.columns();
        let mut rows = match &self.hint {
            Some(hint) => line_wrap::rows(&paint(WARY, text::line(hint)), ["  ", "  "], columns),
            None => self.suggestions.rows(),
        };
        rows.extend([String::new(), status::line(&self.switched_status(), columns)]);
        rows
    }

    /// With the switches that the run has yet to take.
    fn switched_status(&self) -> ChatStatus {
        let is_planning = self.switches.planning().unwrap_or(self.status.is_planning);
        ChatStatus { mode: self.switches.mode(), is_planning, ..self.status.clone() }
    }
}

impl WorkInProgress {
    fn line(&self, columns: usize) -> String {
        let elapsed = self.since.elapsed();
        let turn = (elapsed.as_millis() / TICK.as_millis()) as usize % SPINNER.len();
        let sign = if viewport::is_plain() { '·' } else { SPINNER[turn] };
        let rest = match self.cancel.raised() {
            None => format!(" · {}s · Esc interrupts", elapsed.as_secs()),
            Some(_) => " · stopping".to_owned(),
        };
        let doing =
            line_wrap::clip(&self.doing, columns.saturating_sub(MARGIN + line_wrap::width(&rest)));
        format!("{} {doing}{}", paint(ACCENT, sign), paint(FAINT, rest))
    }
}
