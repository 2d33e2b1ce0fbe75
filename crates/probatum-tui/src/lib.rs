//! `probatum chat`: one run with several messages, in a terminal UI.
//!
//! The `app` has the main thread and the terminal. The `controller` has a thread of its own and the run, and does one
//! `ChatWork` at a time. All that the app learns comes as a `UiEvent`, through one queue.

mod app;
mod call_details;
mod controller;
mod editor;
mod frontend;
mod line_wrap;
mod markdown;
mod mentions;
mod renderer;
mod slash_commands;
mod status;
mod suggestions;
mod transcript;
mod viewport;

use probatum_render::text;
use std::collections::VecDeque;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::mpsc::{self, SyncSender};
use std::time::Duration;
use std::{io, thread};

use parking_lot::Mutex;
use probatum_config::{Config, Flags};
use probatum_render::text::{FAINT, paint};
use probatum_runtime::{Failure, Message, Project};

/// Beyond this, the run waits for the terminal.
const MOST_UI_EVENTS: usize = 1024;
const CLOSE_TIMEOUT: Duration = Duration::from_secs(5);

enum ChatWork {
    Send(Message),
    Command(slash_commands::CommandOnRun),
}

enum UiEvent {
    Input(crossterm::event::Event),
    /// A signal came, or the terminal is gone.
    Quit,
    Panicked,
    /// The person's message is on record.
    Said(String),
    /// Safe and painted text, which may have several lines.
    Text(String),
    /// A piece of the model's Markdown.
    Prose(String),
    ProseEnded,
    /// As `Text`: a call in full, to be shown if the person asks.
    Folded(String),
    Doing(String),
    Status(status::ChatStatus),
    /// What `@` reaches from now on.
    Files(Box<mentions::MentionableFiles>),
    Question(frontend::Question),
    QuestionWithdrawn,
    /// The job is over. Where it was cut short, what the person typed meanwhile may no longer be what they want.
    Done {
        is_cut_short: bool,
    },
}

/// Messages that were typed during a job, and that the model has yet to hear.
type QueuedMessages = Arc<Mutex<VecDeque<Message>>>;

#[derive(Clone)]
struct UiSender(SyncSender<UiEvent>);

impl UiSender {
    /// An app that has left does not end the run: the ledger has it all.
    fn send(&self, ui_event: UiEvent) {
        self.0.send(ui_event).ok();
    }

    fn text(&self, text: impl Into<String>) {
        self.send(UiEvent::Text(text.into()));
    }

    fn note(&self, note: &str) {
        self.text(paint(FAINT, format!("· {}", text::line(note))));
    }

    /// Starts a thread that the chat cannot go on without.
    fn spawn(&self, work: impl FnOnce(&Self) + Send + 'static) {
        struct QuitOnDrop(UiSender);
        impl Drop for QuitOnDrop {
            fn drop(&mut self) {
                self.0.send(if thread::panicking() { UiEvent::Panicked } else { UiEvent::Quit });
            }
        }
        let quit_on_drop = QuitOnDrop(self.clone());
        thread::spawn(move || work(&quit_on_drop.0));
    }
}

/// `catch_signals` gives those that should end the chat, as they arrive.
pub fn open<S: Iterator + Send + 'static>(
    project: Project,
    config: Config,
    flags: Flags,
    in_worktree: bool,
    catch_signals: fn() -> io::Result<S>,
) -> Result<ExitCode, Failure> {
    let (sender, ui_event) = mpsc::sync_channel(MOST_UI_EVENTS);
    let (ui, (jobs, orders)) = (UiSender(sender), mpsc::channel());
    // What is bound to fail does so here, as it would in `run`.
    let controller = controller::ChatController::open(project, config, flags, in_worktree, &ui)?;
    let queued = Arc::clone(&controller.queued);
    let editor = editor::Editor::recalling(controller.earlier_prompts()?);
    let signals = catch_signals()?;
    let viewport = viewport::Viewport::open()?;

    let (serving, served) = mpsc::channel::<()>();
    ui.spawn(move |_| {
        controller.serve(&orders);
        drop(serving);
    });
    ui.spawn(move |ui| signals.for_each(|_| ui.send(UiEvent::Quit)));
    ui.spawn(|ui| {
        while let Ok(event) = crossterm::event::read() {
            // Windows reports each key twice.
            if !event.is_key_release() {
                ui.send(UiEvent::Input(event));
            }
        }
    });
    let code = app::App::new(viewport, editor, queued, jobs).run(&ui_event);
    drop(ui_event);
    // The controller closes the MCP servers that it has started.
    served.recv_timeout(CLOSE_TIMEOUT).ok();
    Ok(code)
}
