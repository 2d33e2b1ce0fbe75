//! Tells a run's events in the chat. The words are those of `run`; this leaves out what a conversation has no need of.

use std::sync::Arc;

use parking_lot::Mutex;
use probatum_agent::Streamed;
use probatum_core::{Author, Body, Charter, Content, Event, Record, RunState};
use probatum_gate::Observer;
use probatum_store::{Entry, Store};

use super::status::Status;
use super::{News, Wire, fold};
use crate::report::Report;
use crate::ui::console::Outlet;
use crate::ui::narrator::Narrator;
use crate::ui::text::{STRONG, paint};

pub(super) struct Teller {
    wire: Wire,
    store: Arc<Store>,
    telling: Mutex<Telling>,
}

struct Telling {
    narrator: Narrator,
    status: Status,
    /// A file has changed, or a check has run.
    is_eventful: bool,
}

impl Outlet for Wire {
    fn line(&mut self, line: &str) {
        self.text(line);
    }

    fn reply(&mut self, reply: &str) {
        self.stream(reply);
        self.quieten();
    }

    fn stream(&mut self, piece: &str) {
        self.send(News::Prose(piece.to_owned()));
    }

    fn status(&mut self, _: &str, doing: &str) {
        self.send(News::Doing(doing.to_owned()));
    }

    fn quieten(&mut self) {
        self.send(News::ProseEnded);
    }
}

impl Teller {
    pub(super) fn new(wire: &Wire, store: &Arc<Store>, status: Status, is_live: bool) -> Self {
        let narrator = Narrator::through(Box::new(wire.clone()), Arc::clone(store), is_live);
        let telling = Mutex::new(Telling { narrator, status, is_eventful: false });
        Self { wire: wire.clone(), store: Arc::clone(store), telling }
    }

    pub(super) fn stream(&self, streamed: Streamed<'_>) {
        self.telling.lock().narrator.stream(streamed);
    }

    pub(super) fn answer(&self, report: &Report<'_>) {
        self.telling.lock().narrator.answer(report);
    }

    pub(super) fn status(&self) -> Status {
        self.telling.lock().status.clone()
    }

    pub(super) fn is_eventful(&self) -> bool {
        self.telling.lock().is_eventful
    }

    /// Takes an event in without telling it.
    pub(super) fn note(&self, record: &Record, state: &RunState) {
        self.telling.lock().status.follow(record.run_id, &record.event, state);
    }

    fn body(&self, body: Body) -> String {
        self.store.get_text(body).unwrap_or_else(|error| format!("[{error}]"))
    }
}

impl Observer for Teller {
    fn event(&self, Entry { record, .. }: &Entry, state: &RunState) {
        self.note(record, state);
        let Telling { narrator, status, is_eventful } = &mut *self.telling.lock();
        *is_eventful |= matches!(
            record.event,
            Event::TreeObserved { author: Author::Run, .. } | Event::CheckFinished(_)
        );
        match &record.event {
            Event::RunStarted(charter) => {
                // The message names its images.
                let terms = Charter { images: Vec::new(), ..Charter::clone(charter) };
                narrator.opening("run", record.run_id, &terms, None);
                self.wire.send(News::Said(self.body(charter.prompt)));
            }
            Event::RunResumed { message: Some(text), .. } | Event::MessageQueued { text, .. } => {
                self.wire.send(News::Said(self.body(*text)))
            }
            Event::RunResumed { .. } | Event::RestoreStarted { .. } => {}
            Event::PlanUpdated { .. } => {
                self.wire.text(paint(STRONG, "Plan"));
                narrator.event(record, state);
            }
            // Each has told all that there is to tell in lines of its own.
            Event::CallFinished { tool, ok: true, .. }
                if matches!(tool.as_str(), "finish" | "plan" | "run_checks") => {}
            Event::CallFinished { call_id, tool, target, ok, result, .. } => {
                narrator.event(record, state);
                let result = serde_json::from_str(&self.body(*result)).unwrap_or_default();
                fold::glimpse(&result)
                    .filter(|_| *ok)
                    .into_iter()
                    .for_each(|it| self.wire.text(it));
                let title = format!("{call_id} {tool} {target}");
                self.wire.send(News::Folded(fold::whole(&title, &result)));
            }
            Event::ModelReplied { .. } => {
                narrator.event(record, state);
                narrator.quieten();
            }
            _ => narrator.event(record, state),
        }
        self.wire.send(News::Status(status.clone()));
    }
}
