//! What a server tells its owner, on standard error.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use jiff::Timestamp;
use probatum_core::{Event, Reason, RunState};
use probatum_render::text::{self, name_of};
use probatum_runtime::Frontend;
use probatum_store::Entry;
use serde_json::{Map, Value, json};

const WIDEST: usize = 160;

static IS_JSON: AtomicBool = AtomicBool::new(false);

pub(crate) fn use_json(is_json: bool) {
    IS_JSON.store(is_json, Ordering::Relaxed);
}

pub(crate) fn say(line: &str) {
    write(line, "notice", json!({ "message": line }));
}

/// `fields` is an object, whose null ones are left out.
pub(crate) fn event(name: &str, mut fields: Value) {
    if let Some(fields) = fields.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    let pairs =
        fields.as_object().into_iter().flatten().map(|(name, value)| format!(" {name}={value}"));
    write(&format!("{name}{}", String::from_iter(pairs)), name, fields);
}

fn write(for_a_person: &str, event: &str, fields: Value) {
    let mut entry = Map::from_iter([
        ("time".to_owned(), json!(Timestamp::now())),
        ("event".to_owned(), event.into()),
    ]);
    entry.extend(fields.as_object().cloned().unwrap_or_default());
    let line = match IS_JSON.load(Ordering::Relaxed) {
        true => format!("{}\n", Value::from(entry)),
        false => format!("probatum: {}\n", text::line(for_a_person)),
    };
    io::stderr().write_all(line.as_bytes()).ok();
}

/// Tells when a session begins, ends, or waits for a person.
pub(crate) struct SessionLog;

impl Frontend for SessionLog {
    fn event(&self, entry: &Entry, _: &RunState) {
        let run = entry.record.run_id;
        let news = match &entry.record.event {
            Event::RunStarted(terms) => {
                format!("began in {}, for {}", terms.project, terms.driver.model)
            }
            Event::ApprovalRequested { call_id, question } => format!(
                "waits for approval of `{}`; see `probatum show {run}`, then `probatum approve {run} --call {call_id}`",
                text::shorten(question.target.as_str(), WIDEST)
            ),
            Event::EffectUnknown { call_id, .. } => {
                format!(
                    "waits for your word on whether {call_id} took effect; see `probatum show {run}`"
                )
            }
            Event::RunFinished { reason: Reason::TestReview, .. } => {
                format!("waits for your review of changed tests; see `probatum show {run}`")
            }
            Event::RunFinished { reason: Reason::CodeReview, .. } => {
                format!("waits for your review of suspicious code; see `probatum show {run}`")
            }
            Event::RunFinished { outcome, verdict, .. } => {
                format!("{}, {}", name_of(outcome), name_of(verdict))
            }
            _ => return,
        };
        say(&format!("session {run} {news}"));
    }
}
