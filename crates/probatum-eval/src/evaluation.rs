//! Runs an evaluation's remaining attempts on this machine, several at a time.

use std::sync::Arc;
use std::{io, thread};

use jiff::Timestamp;
use parking_lot::Mutex;
use probatum_core::scenario::Scenario;
use probatum_core::{Cancel, Digest, Interrupt};
use serde_json::json;

use crate::progress_log::ProgressLog;
use crate::{
    Attempt, AttemptRunner, Attempts, CostMeter, Dataset, EvalError, PendingAttempt, Plan, Report,
    Slot,
};

pub struct Evaluation<'a> {
    plan: Plan,
    runner: &'a dyn AttemptRunner,
    dataset: Dataset,
    progress_log: Arc<ProgressLog>,
    meter: Arc<CostMeter>,
    attempts: Mutex<Attempts>,
    started: Timestamp,
}

impl<'a> Evaluation<'a> {
    /// Copies the fixtures, and loads the attempts that an interrupted run of the same evaluation had finished.
    pub fn prepare(
        plan: Plan,
        runner: &'a dyn AttemptRunner,
        cancel: &Cancel,
    ) -> Result<Self, EvalError> {
        let dataset = Dataset::prepare(&plan, runner, cancel)?;
        let identity =
            json!([dataset.digest, plan.terms, plan.subject, plan.project.to_string_lossy()]);
        let name = Digest::of(identity.to_string()).to_string();
        let path = runner.store().directory().join("evals").join(name);
        let (progress_log, attempts) = ProgressLog::open(&path, plan.starts_anew)?;
        let (progress_log, attempts) = (Arc::new(progress_log), Mutex::new(attempts));
        let record_cost = Arc::clone(&progress_log);
        let meter = CostMeter::new(plan.max_cost_usd, move |bill| record_cost.bill(bill));
        Ok(Self { plan, runner, dataset, progress_log, meter, attempts, started: Timestamp::now() })
    }

    /// How many attempts are finished, and how many there are.
    pub fn progress(&self) -> (usize, usize) {
        (self.attempts.lock().len(), self.plan.slots().count())
    }

    pub fn run(
        &self,
        cancel: &Cancel,
        finished: &(dyn Fn(&Scenario, &Attempt) + Sync),
    ) -> Result<Report, EvalError> {
        let halt = Cancel::default();
        let _links = [cancel.forward_to(&halt), self.meter.exhausted().forward_to(&halt)];
        let queue =
            Mutex::new(self.plan.slots().filter(|slot| !self.attempts.lock().contains_key(slot)));
        let next = || queue.lock().next().filter(|_| halt.raised().is_none());
        let work = || {
            let worked =
                std::iter::from_fn(next).try_for_each(|slot| self.attempt(slot, &halt, finished));
            worked.inspect_err(|_| halt.raise(Interrupt::Aborted))
        };
        thread::scope(|scope| {
            let workers: Vec<_> = (0..self.plan.jobs).map(|_| scope.spawn(work)).collect();
            workers.into_iter().try_for_each(|worker| {
                worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            })
        })?;
        if cancel.raised().is_some() {
            return Err(EvalError::Interrupted);
        }
        let (attempts, spent) =
            (std::mem::take(&mut *self.attempts.lock()), self.progress_log.spent());
        Ok(Report::new(&self.plan, self.dataset.digest, self.started, attempts, spent))
    }

    fn attempt(
        &self,
        slot: Slot,
        halt: &Cancel,
        finished: &dyn Fn(&Scenario, &Attempt),
    ) -> io::Result<()> {
        let scenario = &self.plan.scenarios[slot.scenario];
        let trial = PendingAttempt {
            scenario,
            fixture: &self.dataset.fixtures[slot.scenario],
            repetition: slot.repetition,
            runner: self.runner,
            meter: &self.meter,
            cancel: halt,
        };
        let Some(attempt) = trial.make(self.dataset.directory())? else { return Ok(()) };
        self.progress_log.note(slot, &attempt)?;
        finished(scenario, &attempt);
        self.attempts.lock().insert(slot, attempt);
        Ok(())
    }

    /// Deletes the progress log once `report` is saved. The log stays if a cost limit stopped the evaluation, so that
    /// it can resume.
    pub fn close(self, report: &Report) -> io::Result<()> {
        if report.not_made == 0 { self.progress_log.discard() } else { Ok(()) }
    }
}
