//! The verified loop, a state machine:
//!
//! ```text
//! planning > executing > verifying > succeeded
//!                          ^    v
//!                        repairing
//! ```
//!
//! A resumed loop passes through its recorded states again. Their steps and failures are on record, so that does and
//! announces nothing.

use probatum_core::{
    AgentTask, Body, Digest, Event, LoopPosition, LoopState, OnFailure, OnRepairsExhausted, Reason,
    Stop, Template, VerifiedLoop,
};
use serde_json::json;

use crate::steps::{FinishOutcome, StepRunner, StepVariables};
use crate::turn::LoopExit;

const ALREADY_SENT: &str = "Earlier steps have made these external calls, which cannot be taken back. Repeat none of them:{{sent}}";
const MOST_CALLS_TOLD: usize = 50;
const WIDEST_CALL: usize = 300;

struct LoopRunner<'a> {
    steps: &'a StepRunner<'a>,
    terms: &'a VerifiedLoop,
    scope: StepVariables,
    at: LoopPosition,
}

/// Returns how the loop ended, and its last candidate.
pub(crate) fn run(steps: &StepRunner<'_>, terms: &VerifiedLoop) -> (Result<(), LoopExit>, String) {
    let state = if terms.planning.is_some() { LoopState::Planning } else { LoopState::Executing };
    let mut runner = LoopRunner {
        steps,
        terms,
        scope: StepVariables::default(),
        at: LoopPosition { state, iteration: 1, repairs: 0 },
    };
    match runner.run() {
        Err(LoopExit::Stop(stop)) if stop.reason == Reason::Blocked => {
            (Err(stop.into()), runner.scope.reply())
        }
        ended => (ended, runner.candidate()),
    }
}

/// How far the loop has come, as a value that only grows.
fn rank(position: LoopPosition) -> (u32, u8) {
    let within_iteration = match position.state {
        LoopState::Planning => 0,
        LoopState::Executing | LoopState::Repairing => 1,
        LoopState::Verifying | LoopState::Ended(_) => 2,
    };
    (position.iteration, within_iteration)
}

impl LoopRunner<'_> {
    fn run(&mut self) -> Result<(), LoopExit> {
        self.scope = self.steps.begin()?;
        loop {
            self.announce()?;
            self.scope.set("iteration", self.at.iteration);
            self.scope.set("repairs", self.at.repairs);
            let LoopPosition { state, iteration, repairs } = self.at;
            let then = |state| LoopPosition { state, iteration, repairs };
            self.at = match (state, &self.terms.planning) {
                (LoopState::Planning, Some(task)) => {
                    self.ask("planning", task, "plan").map(|()| then(LoopState::Executing))?
                }
                (LoopState::Planning | LoopState::Executing, _) => self
                    .ask("execute", &self.terms.execute, "candidate")
                    .map(|()| then(LoopState::Verifying))?,
                (LoopState::Repairing, _) => self.repair().map(|()| then(LoopState::Verifying))?,
                (LoopState::Verifying | LoopState::Ended(_), _) => {
                    let Some((verification, fingerprint)) = self.verify()? else { return Ok(()) };
                    self.scope.set("verification", self.steps.text(verification)?);
                    self.allow_repair(fingerprint)?;
                    LoopPosition {
                        state: LoopState::Repairing,
                        iteration: iteration + 1,
                        repairs: repairs + 1,
                    }
                }
            };
        }
    }

    fn candidate(&self) -> String {
        self.scope.get("candidate").unwrap_or_default().to_owned()
    }

    /// Whether an earlier process has gone beyond this state.
    fn is_behind(&self) -> bool {
        self.steps
            .run()
            .read(|state| state.progress.position)
            .is_some_and(|recorded| rank(self.at) < rank(recorded))
    }

    fn announce(&self) -> Result<(), LoopExit> {
        let run = self.steps.run();
        let is_known = run.read(|state| {
            state.progress.position == Some(self.at) && !state.progress.has_left_position
        });
        if !is_known && !self.is_behind() {
            run.ledger().record(Event::LoopState(self.at))?;
        }
        Ok(())
    }

    fn ask(&mut self, name: &str, task: &AgentTask, save_as: &str) -> Result<(), LoopExit> {
        self.steps.ask(name, task, 0, &mut self.scope)?;
        self.scope.set(save_as, self.scope.reply());
        Ok(())
    }

    /// A repair is a new conversation with the same task, so unless it is told, it sends again what has been sent.
    fn repair(&mut self) -> Result<(), LoopExit> {
        let (calls, mut task) = (self.steps.external_calls()?, self.terms.repair.clone());
        if !calls.is_empty() {
            let latest = calls[calls.len().saturating_sub(MOST_CALLS_TOLD)..].iter();
            let list: String = latest
                .map(|call| format!("\n- {} {:.WIDEST_CALL$}", call.tool, call.target.as_str()))
                .collect();
            // As a variable, since a model wrote the arguments, and they must not be read as a template.
            self.scope.set("sent", list);
            task.input = Template::new(&format!("{}\n\n{ALREADY_SENT}", task.input.as_str()));
        }
        self.ask(&format!("repair#{}", self.at.repairs), &task, "candidate")
    }

    /// Returns the failure, if there is one: what it says, and the fingerprint of what failed.
    fn verify(&mut self) -> Result<Option<(Body, Digest)>, LoopExit> {
        let (run, iteration) = (self.steps.run(), self.at.iteration);
        let mut objection = None;
        if let Some(verifier) = &self.terms.verifier {
            self.steps.ask(&format!("verify#{iteration}"), &verifier.task, 0, &mut self.scope)?;
            self.scope.set("verification", self.scope.reply());
            objection =
                (!verifier.pass_if.holds(&|name| self.scope.get(name))).then(|| self.scope.reply());
        }
        if let recorded @ Some(_) =
            run.read(|state| state.progress.failures.get(&iteration).copied())
        {
            return Ok(recorded);
        }
        let objection = match objection {
            Some(objection) => objection,
            None => match self.steps.judge(&self.candidate())? {
                FinishOutcome::Accepted => return Ok(None),
                FinishOutcome::Refused(evidence) => {
                    format!(
                        "The runtime's checks did not accept the files:\n{}",
                        probatum_gate::result_text("finish", &evidence)
                    )
                }
            },
        };
        let (text, fingerprint) = (
            run.keep(&objection)?,
            Digest::of(json!([self.candidate().trim(), run.trees().tree()?]).to_string()),
        );
        run.ledger().record(Event::VerificationFailed { iteration, text, fingerprint })?;
        Ok(Some((text, fingerprint)))
    }

    /// A person who resumes a loop that paused here grants it one more repair.
    fn allow_repair(&self, fingerprint: Digest) -> Result<(), Stop> {
        let (terms, LoopPosition { iteration, repairs, .. }) = (self.terms, self.at);
        let (was_resumed_after_pause, times) = self.steps.run().read(|state| {
            let same =
                state.progress.failures.values().filter(|(_, failed)| *failed == fingerprint);
            (state.progress.was_resumed_after_pause, same.count() as u32)
        });
        if was_resumed_after_pause || self.is_behind() {
            return Ok(());
        }
        let bounds = [
            (
                iteration >= terms.max_iterations,
                Reason::LoopExhausted,
                "no iteration is left (loop.maxIterations)",
            ),
            (
                repairs >= terms.max_repairs,
                Reason::LoopExhausted,
                "no repair is left (loop.maxRepairs)",
            ),
            (
                times > 1 && times >= terms.max_repeated_action,
                Reason::NoProgress,
                "repairs change nothing (loop.maxRepeatedAction)",
            ),
        ];
        let reached = bounds
            .into_iter()
            .find_map(|(is_reached, reason, bound)| is_reached.then_some((reason, bound)));
        let (reason, why) = match (terms.on_failure, reached, terms.on_exhausted) {
            (OnFailure::Fail, ..) => (Reason::VerificationFailed, "loop.onFailure is fail"),
            (OnFailure::Pause, ..) => (Reason::LoopPaused, "loop.onFailure is pause"),
            (OnFailure::Repair, Some(reached), OnRepairsExhausted::Fail) => reached,
            (OnFailure::Repair, Some((_, bound)), OnRepairsExhausted::Pause) => {
                (Reason::LoopPaused, bound)
            }
            (OnFailure::Repair, None, _) => return Ok(()),
        };
        Err(Stop::new(reason, format!("verification {iteration} failed, and {why}")))
    }
}
