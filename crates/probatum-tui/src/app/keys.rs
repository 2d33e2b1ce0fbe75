//! What each key does.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use probatum_chat::slash_commands::{self, ChatInput};
use probatum_chat::{ChatWork, describe_mode};
use probatum_core::{Mode, Outcome};
use probatum_render::text::{self, FAINT, name_of, paint};
use probatum_runtime::Message;

use super::App;
use crate::editor::LONGEST_DRAFT;
use crate::help;
use crate::question::OtherWords;

const MOST_QUEUED: usize = 8;
const HOW_TO_LEAVE: &str = "Ctrl-C again leaves";

/// Why nothing was done. The draft stays as it is.
type Hint = String;

impl App {
    pub(super) fn input(&mut self, event: Event) {
        self.bell.notice(&event);
        self.hint = match event {
            Event::Key(key) => self.press(key).err(),
            Event::Paste(text) => self.paste(&text).err(),
            Event::Resize(columns, rows) => {
                self.viewport.resize((columns, rows));
                self.transcript.columns = self.viewport.columns();
                return;
            }
            _ => return,
        };
        self.suggestions.follow(&self.editor, self.files.as_deref());
    }

    fn press(&mut self, key: KeyEvent) -> Result<(), Hint> {
        let (control, bare) = (key.modifiers == KeyModifiers::CONTROL, key.modifiers.is_empty());
        let is_blank = self.editor.text().is_empty();
        match key.code {
            KeyCode::Esc => self.interrupt(),
            KeyCode::Char('c') if control && !is_blank => self.editor.shelve(),
            KeyCode::Char('c') if control => self.break_off()?,
            KeyCode::Char('d') if control && is_blank => self.leave(0),
            KeyCode::Char('o') if control => self.unfold()?,
            KeyCode::Char('l') if control => self.viewport.clear_screen().map_err(say)?,
            KeyCode::Char('z') if control => self.viewport.suspend().map_err(say)?,
            KeyCode::Tab => self.suggestions.accept(&mut self.editor),
            KeyCode::BackTab => self.cycle_mode(),
            KeyCode::Enter if bare => self.enter()?,
            KeyCode::Up => self.step(-1, key),
            KeyCode::Down => self.step(1, key),
            _ => self.editor.press(key, self.draft_columns()),
        }
        Ok(())
    }

    fn paste(&mut self, text: &str) -> Result<(), Hint> {
        if self.editor.text().len() + text.len() > LONGEST_DRAFT {
            return Err(say("that is over 1 MiB; put it in a file in the project, and name that"));
        }
        self.editor.replace(0, &text.replace("\r\n", "\n").replace('\r', "\n"));
        Ok(())
    }

    fn break_off(&mut self) -> Result<(), Hint> {
        let is_repeated = self.hint.as_deref() == Some(HOW_TO_LEAVE);
        match &self.work {
            Some(work) if work.cancel.raised().is_none() => self.interrupt(),
            Some(_) if is_repeated => self.abandon(Outcome::Aborted),
            None if is_repeated => self.leave(0),
            _ => return Err(say(HOW_TO_LEAVE)),
        }
        Ok(())
    }

    fn step(&mut self, step: isize, key: KeyEvent) {
        let answer = self.question.as_ref().and_then(|it| it.step(self.editor.text(), step));
        match answer {
            Some(answer) => self.editor.set(answer.to_owned()),
            None if !self.suggestions.is_empty() => self.suggestions.step(step),
            None => self.editor.press(key, self.draft_columns()),
        }
    }

    fn enter(&mut self) -> Result<(), Hint> {
        if self.editor.before_cursor().ends_with('\\') {
            self.editor.replace(1, "\n");
        } else if self.suggestions.takes_enter() {
            self.suggestions.accept(&mut self.editor);
        } else if self.question.take_if(|question| question.answer(self.editor.text())).is_some() {
            self.editor.set(String::new());
        } else if !self.editor.text().trim().is_empty() {
            let typed = self.editor.text().trim_end().to_owned();
            let files = self.files.clone().ok_or("the chat is still starting")?;
            match slash_commands::parse(&typed, &files)? {
                ChatInput::Exit => self.leave(0),
                ChatInput::Help => self.reply(&typed, &help::text(&files.skills)),
                ChatInput::Permission(mode) => self.set_mode(&typed, mode),
                ChatInput::Plan(None) => {
                    self.switches.set_planning(!self.switched_status().is_planning)
                }
                ChatInput::Plan(Some(task)) => {
                    self.switches.set_planning(true);
                    self.send(task)?;
                }
                ChatInput::Work(ChatWork::Send(message)) => self.send(message)?,
                ChatInput::Work(_) if self.work.is_some() => {
                    return Err(say("that has to wait until the work is done; Esc interrupts it"));
                }
                ChatInput::Work(work) => {
                    // A command that begins the run is shown as its first message.
                    if self.status.run.is_some() || !matches!(work, ChatWork::Shell(_)) {
                        self.transcript.said(&typed);
                    }
                    self.begin(work);
                }
            }
            self.editor.shelve();
        }
        Ok(())
    }

    fn reply(&mut self, typed: &str, painted: &str) {
        self.transcript.said(typed);
        self.transcript.text(painted);
    }

    fn set_mode(&mut self, typed: &str, mode: Option<Mode>) {
        let mode = mode.unwrap_or(self.switches.mode());
        self.switches.set_mode(mode);
        let (model, meaning) = (text::line(&self.status.model), describe_mode(mode));
        self.reply(
            typed,
            &paint(FAINT, format!("· {model}, in mode {}: {meaning}", name_of(mode))),
        );
    }

    /// It never passes through `full`, which would let a command by on the way.
    fn cycle_mode(&mut self) {
        let (mode, is_planning) = match (self.switches.mode(), self.switched_status().is_planning) {
            // Planning comes first, so that the way to it never leads through a freer mode.
            (Mode::Ask, false) => (Mode::Ask, true),
            (Mode::Ask, true) => (Mode::Assisted, false),
            _ => (Mode::Ask, false),
        };
        self.switches.set_planning(is_planning);
        self.switches.set_mode(mode);
    }

    fn send(&mut self, message: Message) -> Result<(), Hint> {
        if self.work.is_none() {
            self.begin(ChatWork::Send(message));
            return Ok(());
        }
        let mut queued = self.queued.lock();
        if queued.len() == MOST_QUEUED {
            return Err(format!("{MOST_QUEUED} messages are waiting already"));
        }
        queued.push_back(message);
        let answered = self.question.take_if(|question| question.takes == OtherWords::Answer);
        answered.map(|question| question.reply.send(None));
        Ok(())
    }

    fn unfold(&mut self) -> Result<(), Hint> {
        self.transcript.text(&self.folds.pop_back().ok_or("there is no call left to unfold")?);
        Ok(())
    }
}

fn say(hint: impl ToString) -> Hint {
    hint.to_string()
}
