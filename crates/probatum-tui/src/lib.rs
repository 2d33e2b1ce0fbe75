//! `probatum chat`: one run with several messages, in a terminal UI.
//!
//! The `app` has the main thread and the terminal. The chat's controller has a thread of its own and the run, and does one
//! `ChatWork` at a time. All that the app learns comes as a `UiEvent`, through one queue.

mod app;
mod call_details;
mod editor;
mod frontend;
mod help;
mod keyboard;
mod line_wrap;
mod markdown;
mod question;
mod renderer;
mod status;
mod suggestions;
mod transcript;
mod viewport;

use std::collections::VecDeque;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::mpsc::{self, SyncSender};
use std::time::Duration;
use std::{io, thread};

use parking_lot::Mutex;
use probatum_chat::{ChatController, ChatOptions, ChatUpdate};
use probatum_config::{Config, Flags};
use probatum_runtime::{Failure, Message, Project};

/// Beyond this, the run waits for the terminal.
const MOST_UI_EVENTS: usize = 1024;
const CLOSE_TIMEOUT: Duration = Duration::from_secs(5);

enum UiEvent {
    Input(crossterm::event::Event),
    /// A signal came, or the terminal is gone.
    Quit,
    Panicked,
    /// The person's message is on record.
    Said(String),
    Chat(ChatUpdate),
    /// A piece of the model's Markdown.
    Prose(String),
    ProseEnded,
    /// Safe and painted text: a call in full, to be shown if the person asks.
    Folded(String),
    Doing(String),
    Question(question::Question),
    QuestionWithdrawn,
    /// The job is over. Where it was cut short, what the person typed meanwhile may no longer be what they want.
    Done {
        is_cut_short: bool,
    },
}

/// Messages that were typed during a job, and that the model has yet to hear.
type QueuedMessages = Arc<Mutex<VecDeque<Message>>>;

#[derive(Clone)]
struct UiSender {
    events: SyncSender<UiEvent>,
    queued: QueuedMessages,
}

impl UiSender {
    /// An app that has left does not end the run: the ledger has it all.
    fn send(&self, ui_event: UiEvent) {
        self.events.send(ui_event).ok();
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
    let (events, ui_event) = mpsc::sync_channel(MOST_UI_EVENTS);
    let (ui, (jobs, orders)) = (UiSender { events, queued: Arc::default() }, mpsc::channel());
    let rings = project.environment.variable("PROBATUM_BELL").is_none_or(|it| it != "off");
    let options = ChatOptions { flags, in_worktree, ..ChatOptions::default() };
    let mut controller = ChatController::open(project, config, options, Arc::new(ui.clone()))?;
    let switches = controller.switches.clone();
    let editor = editor::Editor::recalling(controller.earlier_prompts()?);
    let signals = catch_signals()?;
    let viewport = viewport::Viewport::open()?;

    let (serving, served) = mpsc::channel::<()>();
    ui.spawn(move |ui| {
        for (job, cancel) in orders {
            let is_cut_short = controller.work(job, cancel).is_some();
            ui.send(UiEvent::Done { is_cut_short });
        }
        drop((controller, serving));
    });
    ui.spawn(move |ui| signals.for_each(|_| ui.send(UiEvent::Quit)));
    ui.spawn(|ui| keyboard::listen(|event| ui.send(UiEvent::Input(event))));
    let code = app::App::new(viewport, editor, ui.queued, switches, jobs, rings).run(&ui_event);
    drop(ui_event);
    // The controller closes the MCP servers that it has started.
    served.recv_timeout(CLOSE_TIMEOUT).ok();
    Ok(code)
}
