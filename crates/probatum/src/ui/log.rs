//! What a server tells its owner, on standard error.

use std::io::Write;

use probatum_core::{Event, Reason, RunState};
use probatum_gate::Observer;
use probatum_store::Entry;

use super::text::{self, name_of};

const WIDEST: usize = 160;

pub(crate) fn say(line: &str) {
    writeln!(anstream::stderr(), "probatum: {}", text::line(line)).ok();
}

/// Tells when a session begins, ends, or waits for a person.
pub(crate) struct Log;

impl Observer for Log {
    fn event(&self, entry: &Entry, _: &RunState) {
        let run = entry.record.run_id;
        let news = match &entry.record.event {
            Event::RunStarted(charter) => {
                format!("began in {}, for {}", charter.project, charter.driver.model)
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
            Event::RunFinished { outcome, verdict, .. } => {
                format!("{}, {}", name_of(outcome), name_of(verdict))
            }
            _ => return,
        };
        say(&format!("session {run} {news}"));
    }
}
