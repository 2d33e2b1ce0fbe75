//! Adds events to a run's record.

mod findings;

use probatum_core::{CallId, Event, RunState, Sanitised, UnknownEffect};
use probatum_store::Durability;

use crate::{RunError, RunView};

#[derive(Clone, Copy)]
pub struct Ledger<'a> {
    pub(crate) run: &'a RunView,
}

impl Ledger<'_> {
    pub fn record(&self, event: Event) -> Result<(), RunError> {
        self.record_as(event, Durability::Crash)
    }

    pub fn record_durably(&self, event: Event) -> Result<(), RunError> {
        self.record_as(event, Durability::PowerLoss)
    }

    pub fn record_as(&self, event: Event, durability: Durability) -> Result<(), RunError> {
        self.run.recorder.append_next(self.run.lane, durability, |_| (Some(event), ()))
    }

    /// Records what `next` makes of the state, such as the next number, before another lane can.
    pub fn record_next<T>(
        &self,
        next: impl FnOnce(&RunState) -> (Option<Event>, T),
    ) -> Result<T, RunError> {
        self.run.recorder.append_next(self.run.lane, Durability::Crash, next)
    }

    /// Folds in what other processes have appended.
    pub fn catch_up(&self) -> Result<(), RunError> {
        self.run.recorder.catch_up()
    }

    pub fn record_unknown(&self, call_id: CallId, target: Sanitised) -> Result<(), RunError> {
        let effect = UnknownEffect { target, job_id: None, log: self.run.keep("")? };
        self.record_durably(Event::EffectUnknown { call_id, effect })
    }

    /// Records where an ended job's connections went, if it made any.
    pub(crate) fn record_hosts(
        &self,
        job_id: probatum_core::JobId,
        job: &probatum_exec::Job,
    ) -> Result<(), RunError> {
        let log = job.hosts();
        if log.is_empty() {
            return Ok(());
        }
        let [reached, refused] = [log.reached, log.refused]
            .map(|all| all.iter().map(|it| self.run.secrets().sanitise(it)).collect());
        self.record(Event::HostsReached { job_id, reached, refused })
    }
}
