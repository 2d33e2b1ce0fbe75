//! `probatum chat`: one run with several messages, in a terminal UI.
//!
//! The [`app`] has the main thread and the terminal. The [`desk`] has a thread of its own and the run, and does one
//! [`Job`] at a time. All that the app learns comes as [`News`], through one queue.

mod app;
mod desk;
mod editor;
mod fold;
mod markdown;
mod mentions;
mod person;
mod slash;
mod status;
mod suggestions;
mod teller;
mod transcript;
mod viewport;
mod wrap;

use std::collections::VecDeque;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::mpsc::{self, SyncSender};
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use probatum_config::{Config, Flags};
use probatum_gate::Message;

use crate::failure::Failure;
use crate::machine::Machine;

/// Beyond this, the run waits for the terminal.
const MOST_NEWS: usize = 1024;
const PATIENCE_TO_CLOSE: Duration = Duration::from_secs(5);

enum Job {
    Send(Message),
    Command(slash::Command),
}

enum News {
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
    Status(status::Status),
    /// What `@` reaches from now on.
    Files(Box<mentions::Files>),
    Question(person::Question),
    /// The job is over. Where it was cut short, what the person typed meanwhile may no longer be what they want.
    Done {
        is_cut_short: bool,
    },
}

/// Messages that were typed during a job, and that the model has yet to hear.
type Outbox = Arc<Mutex<VecDeque<Message>>>;

#[derive(Clone)]
struct Wire(SyncSender<News>);

impl Wire {
    /// An app that has left does not end the run: the ledger has it all.
    fn send(&self, news: News) {
        self.0.send(news).ok();
    }

    fn text(&self, text: impl Into<String>) {
        self.send(News::Text(text.into()));
    }

    /// Starts a thread that the chat cannot go on without.
    fn spawn(&self, work: impl FnOnce(&Self) + Send + 'static) {
        struct Vital(Wire);
        impl Drop for Vital {
            fn drop(&mut self) {
                self.0.send(if thread::panicking() { News::Panicked } else { News::Quit });
            }
        }
        let vital = Vital(self.clone());
        thread::spawn(move || work(&vital.0));
    }
}

pub(crate) fn open(machine: Machine, config: Config, flags: Flags) -> Result<ExitCode, Failure> {
    let (sender, news) = mpsc::sync_channel(MOST_NEWS);
    let (wire, outbox, (jobs, orders)) = (Wire(sender), Outbox::default(), mpsc::channel());
    // What is bound to fail does so here, as it would in `run`.
    let desk = desk::Desk::open(machine, config, flags, wire.clone(), Arc::clone(&outbox))?;
    let editor = editor::Editor::recalling(desk.earlier_prompts()?);
    let signals = crate::signals::catch()?;
    let viewport = viewport::Viewport::open()?;

    let (serving, served) = mpsc::channel::<()>();
    wire.spawn(move |_| {
        desk.serve(&orders);
        drop(serving);
    });
    wire.spawn(move |wire| signals.for_each(|_| wire.send(News::Quit)));
    wire.spawn(|wire| {
        while let Ok(event) = crossterm::event::read() {
            // Windows reports each key twice.
            if !event.is_key_release() {
                wire.send(News::Input(event));
            }
        }
    });
    let code = app::App::new(viewport, editor, outbox, jobs).run(&news);
    drop(news);
    // The desk closes the MCP servers that it has started.
    served.recv_timeout(PATIENCE_TO_CLOSE).ok();
    Ok(code)
}
