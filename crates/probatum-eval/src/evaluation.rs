//! Makes every attempt that is still to be made, several at a time.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io, thread};

use jiff::Timestamp;
use parking_lot::Mutex;
use probatum_core::scenario::Scenario;
use probatum_core::{Cancel, Digest, Interrupt};
use serde_json::json;

use crate::attempt::Trial;
use crate::fixture::Fixture;
use crate::logbook::{Line, Logbook};
use crate::meter::Bill;
use crate::{Attempt, EvalError, Lab, Meter, Report, Subject, Withheld, copy};

const COPIES: &str = "probatum-eval-";

pub struct Plan {
    pub scenarios: Vec<Scenario>,
    pub subject: Subject,
    /// Stands for all else that decides how an attempt goes. An evaluation is resumed only under the same.
    pub terms: Digest,
    pub project: PathBuf,
    pub withheld: Withheld,
    /// What an unfinished run of the same evaluation has done is dropped.
    pub starts_anew: bool,
    pub temp_root: PathBuf,
    pub jobs: usize,
    pub max_cost_usd: Option<f64>,
    pub min_pass_rate: f64,
}

/// By the scenario's position, and the repetition.
type Attempts = BTreeMap<(usize, u32), Attempt>;

pub struct Evaluation<'a> {
    plan: Plan,
    lab: &'a dyn Lab,
    copies: Copies,
    /// One for each scenario.
    fixtures: Vec<Arc<Fixture>>,
    dataset: Digest,
    logbook: Arc<Logbook>,
    meter: Arc<Meter>,
    attempts: Mutex<Attempts>,
    started: Timestamp,
}

struct Copies(PathBuf);

impl Drop for Copies {
    fn drop(&mut self) {
        copy::remove(&self.0);
    }
}

impl<'a> Evaluation<'a> {
    /// Copies the fixtures, and recalls what an interrupted run of the same evaluation had finished.
    pub fn prepare(plan: Plan, lab: &'a dyn Lab, cancel: &Cancel) -> Result<Self, EvalError> {
        let copies =
            Copies(tempfile::Builder::new().prefix(COPIES).tempdir_in(&plan.temp_root)?.keep());
        let fixtures = fixtures(&plan, &copies.0, lab, cancel)?;
        let dataset = dataset(&plan.scenarios, &fixtures);
        let identity = Digest::of(
            json!([dataset, plan.terms, plan.subject, plan.project.to_string_lossy()]).to_string(),
        );
        let (mut attempts, mut spent) = (Attempts::new(), Bill::default());
        let logbook = Logbook::open(
            &lab.store().directory().join("evals").join(identity.to_string()),
            |line| match line {
                Line::Began { copies }
                    if copies
                        .file_name()
                        .is_some_and(|name| name.to_string_lossy().starts_with(COPIES)) =>
                {
                    copy::remove(&copies)
                }
                Line::Began { .. } => {}
                Line::Billed(bill) => spent += bill,
                Line::Finished { scenario, attempt } => {
                    drop(attempts.insert((scenario, attempt.repetition), *attempt))
                }
            },
        )?;
        if plan.starts_anew {
            logbook.clear()?;
            (attempts, spent) = Default::default();
        }
        logbook.append(&Line::Began { copies: copies.0.clone() })?;
        let logbook = Arc::new(logbook);
        let meter = Meter::new(plan.max_cost_usd, spent, Arc::clone(&logbook));
        Ok(Self {
            plan,
            lab,
            copies,
            fixtures,
            dataset,
            logbook,
            meter,
            attempts: attempts.into(),
            started: Timestamp::now(),
        })
    }

    /// A round of every scenario comes before the next, so that a cost limit leaves none of them untried.
    fn planned(&self) -> impl Iterator<Item = (usize, u32)> + Send {
        let scenarios = &self.plan.scenarios;
        let rounds = 1..=scenarios.iter().map(|scenario| scenario.repetitions).max().unwrap_or(0);
        rounds.flat_map(move |round| {
            (0..scenarios.len())
                .filter(move |index| round <= scenarios[*index].repetitions)
                .map(move |index| (index, round))
        })
    }

    /// How many attempts are finished, and how many there are.
    pub fn progress(&self) -> (usize, usize) {
        (self.attempts.lock().len(), self.planned().count())
    }

    pub fn run(
        &self,
        cancel: &Cancel,
        finished: &(dyn Fn(&Scenario, &Attempt) + Sync),
    ) -> Result<Report, EvalError> {
        let halt = Cancel::default();
        let _links = [cancel.forward_to(&halt), self.meter.exhausted.forward_to(&halt)];
        let queue =
            Mutex::new(self.planned().filter(|key| !self.attempts.lock().contains_key(key)));
        let next = || queue.lock().next().filter(|_| halt.raised().is_none());
        let work = || {
            let worked =
                std::iter::from_fn(next).try_for_each(|key| self.attempt(key, &halt, finished));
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
        Ok(self.report())
    }

    fn attempt(
        &self,
        (index, repetition): (usize, u32),
        halt: &Cancel,
        finished: &dyn Fn(&Scenario, &Attempt),
    ) -> io::Result<()> {
        let scenario = &self.plan.scenarios[index];
        let parent = self.copies.0.join(format!("attempt-{index}-{repetition}"));
        let trial = Trial {
            scenario,
            fixture: &self.fixtures[index],
            repetition,
            lab: self.lab,
            meter: &self.meter,
            cancel: halt,
        };
        let attempt =
            trial.make(&parent.join(scenario.fixture.file_name().unwrap_or("fixture".as_ref())));
        fs::remove_dir(parent).ok();
        // It may have been cut short through no fault of its own.
        if halt.raised().is_some() {
            return Ok(());
        }
        self.logbook
            .append(&Line::Finished { scenario: index, attempt: Box::new(attempt.clone()) })?;
        finished(scenario, &attempt);
        self.attempts.lock().insert((index, repetition), attempt);
        Ok(())
    }

    fn report(&self) -> Report {
        let (made, planned) = self.progress();
        let mut attempts = std::mem::take(&mut *self.attempts.lock());
        let of_scenario = |(index, scenario): (usize, &Scenario)| {
            let unmade = |repetition| {
                Attempt::lost(repetition, "not made, because the cost limit was reached")
            };
            let all = (1..=scenario.repetitions).map(|repetition| {
                attempts.remove(&(index, repetition)).unwrap_or_else(|| unmade(repetition))
            });
            (scenario.id.clone(), all.collect())
        };
        let scenarios = self.plan.scenarios.iter().enumerate().map(of_scenario).collect();
        let mut report =
            Report::new(&self.plan, self.dataset, self.started, scenarios, planned - made);
        // The attempts that were cut short were paid for too.
        let (figures, spent) = (&mut report.figures, self.meter.spent());
        (figures.cost_usd, figures.tokens) =
            (figures.cost_usd.and(Some(spent.usd)), figures.tokens.and(Some(spent.tokens)));
        report
    }

    /// Forgets the attempts, once `report` is safe. An evaluation that a cost limit has stopped can still go on.
    pub fn close(self, report: &Report) -> io::Result<()> {
        if report.not_made == 0 { self.logbook.discard() } else { Ok(()) }
    }
}

fn fixtures(
    plan: &Plan,
    copies: &Path,
    lab: &dyn Lab,
    cancel: &Cancel,
) -> Result<Vec<Arc<Fixture>>, EvalError> {
    let (mut known, mut fixtures) = (BTreeMap::new(), Vec::new());
    for scenario in &plan.scenarios {
        let key = (&scenario.fixture, &scenario.setup, scenario.insists_on_preserving());
        if !known.contains_key(&key) {
            let prepared = Fixture::prepare(
                scenario,
                copies.join(format!("fixture-{}", known.len())),
                plan,
                lab,
                cancel,
            );
            cancel.raised().map_or(Ok(()), |_| Err(EvalError::Interrupted))?;
            let prepared = prepared
                .map_err(|cause| EvalError::Fixture { path: scenario.fixture.clone(), cause })?;
            known.insert(key, Arc::new(prepared));
        }
        fixtures.extend(known.get(&key).cloned());
    }
    Ok(fixtures)
}

/// Of what is asked and graded, and of the files. It is the same on any machine.
fn dataset(scenarios: &[Scenario], fixtures: &[Arc<Fixture>]) -> Digest {
    let one = |(scenario, fixture): (&Scenario, &Arc<Fixture>)| {
        let Scenario { id, input, repetitions, setup, checks, graders, fixture: _, script: _ } =
            scenario;
        json!([id, input, repetitions, setup, checks, graders, fixture.tree])
    };
    Digest::of(json!(scenarios.iter().zip(fixtures).map(one).collect::<Vec<_>>()).to_string())
}
