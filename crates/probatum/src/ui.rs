//! Shows a run: to a person, or as JSON lines. Both are sinks of the same events.

pub(crate) mod approval;
pub(crate) mod ask;
pub(crate) mod bench;
pub(crate) mod console;
pub(crate) mod evaluation;
pub(crate) mod log;
pub(crate) mod narrator;
pub(crate) mod outside;
pub(crate) mod pending;
pub(crate) mod proof;
mod replies;
pub(crate) mod summary;
pub(crate) mod text;

use std::io::{self, Write};
use std::sync::Arc;

use narrator::Narrator;
use parking_lot::Mutex;
use probatum_agent::Streamed;
use probatum_core::RunState;
use probatum_gate::Observer;
use probatum_store::{Entry, Store};

use crate::report::Report;

pub(crate) enum Screen {
    Json,
    Human(Box<Mutex<Narrator>>),
}

impl Screen {
    pub(crate) fn live(store: Arc<Store>, json: bool) -> Self {
        if json { Self::Json } else { Self::Human(Box::new(Narrator::new(store, true).into())) }
    }

    pub(crate) fn replay(store: Arc<Store>, json: bool) -> Self {
        if json { Self::Json } else { Self::Human(Box::new(Narrator::new(store, false).into())) }
    }

    pub(crate) fn stream(&self, streamed: Streamed<'_>) {
        if let Self::Human(narrator) = self {
            narrator.lock().stream(streamed);
        }
    }

    /// Takes the spinner away, so that something else can be written.
    pub(crate) fn quieten(&self) {
        if let Self::Human(narrator) = self {
            narrator.lock().quieten();
        }
    }

    pub(crate) fn conclude(&self, report: &Report<'_>) {
        match self {
            Self::Json => print_json(&serde_json::json!(report).to_string()),
            Self::Human(narrator) => narrator.lock().conclude(report),
        }
    }
}

impl Observer for Screen {
    fn event(&self, entry: &Entry, state: &RunState) {
        match self {
            Self::Json => print_json(&entry.json),
            Self::Human(narrator) => narrator.lock().event(&entry.record, state),
        }
    }
}

/// A reader that has left does not end the run: the ledger has it all.
fn print_json(json: &str) {
    writeln!(io::stdout().lock(), "{json}").ok();
}
