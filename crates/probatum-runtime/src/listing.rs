//! A run as a list shows it.

use jiff::Timestamp;
use probatum_core::{ContentStore, DriverKind, Event, Outcome, Reason, RunId, Verdict};
use probatum_store::{RunInfo, Store};
use serde::Serialize;

use crate::text;

#[derive(Serialize)]
pub struct ListedRun {
    pub run_id: RunId,
    pub started: Option<Timestamp>,
    pub project: String,
    pub prompt: String,
    pub simulated: bool,
    /// A process is working on it now.
    pub running: bool,
    /// It is an MCP session, or the turn of an agent with hooks, that has not finished.
    pub open: bool,
    /// These three are absent for a run that is open, is still going, or was killed.
    pub outcome: Option<Outcome>,
    reason: Option<Reason>,
    pub verdict: Option<Verdict>,
}

impl ListedRun {
    pub fn of(run: RunInfo, store: &Store) -> Self {
        let started =
            run.first.as_ref().and_then(|first| Timestamp::from_millisecond(first.time_ms).ok());
        let terms = match run.first.map(|first| first.event) {
            Some(Event::RunStarted(terms)) => Some(terms),
            _ => None,
        };
        let (outcome, reason, verdict) = match run.last.map(|last| last.event) {
            Some(Event::RunFinished { outcome, reason, verdict, .. }) => {
                (Some(outcome), Some(reason), Some(verdict))
            }
            _ => (None, None, None),
        };
        let prompt = terms.as_ref().and_then(|terms| store.get_text(terms.prompt).ok());
        Self {
            run_id: run.id,
            started,
            project: terms.as_ref().map(|terms| terms.project.to_string()).unwrap_or_default(),
            prompt: prompt
                .map_or("(the record is damaged)".to_owned(), |prompt| text::shorten(&prompt, 60)),
            open: outcome.is_none()
                && terms.as_ref().is_some_and(|terms| {
                    matches!(terms.driver.kind, DriverKind::Host | DriverKind::Hook)
                }),
            simulated: terms.is_some_and(|terms| terms.driver.simulated),
            running: store.is_owned(run.id),
            outcome,
            reason,
            verdict,
        }
    }
}
