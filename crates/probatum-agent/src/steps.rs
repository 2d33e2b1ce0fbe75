//! Runs the steps of a workflow or a loop, each at most once. A finished step gives its recorded output, and an
//! unfinished one goes on with its conversation, so a resumed controller simply starts from the top.

use std::collections::HashMap;

use parking_lot::Mutex;
use probatum_core::{
    AgentTask, Body, Caller, EffectKind, Event, Lane, Reason, Sanitised, Standing, StepAssignment,
    Stop,
};
use probatum_gate::Gate;
use probatum_run::Run;

use crate::agent::{self, Agent, SharedTurnState, StepConditions};
use crate::agents::{Agents, ConfiguredAgent};
use crate::turn::LoopExit;

pub(crate) struct StepRunner<'a> {
    gate: &'a Gate,
    agents: &'a Agents,
    shared: &'a SharedTurnState<'a>,
    /// Once one step has stopped the run, no other starts.
    stopped: Mutex<Option<Stop>>,
}

/// What the steps so far have left for the next.
#[derive(Clone, Default)]
pub(crate) struct StepVariables {
    pub variables: HashMap<String, String>,
    /// How many turns each model has taken.
    pub turns: HashMap<String, usize>,
    /// What the user said while no step was there to hear it. The next step of each branch does.
    pub advice: Vec<Body>,
    pub is_parallel: bool,
    /// An agent has replied in this branch, so the latest reply is the branch's own.
    pub has_replied: bool,
}

impl StepVariables {
    /// The variable that holds the latest reply.
    const REPLY: &str = "text";

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str)
    }

    pub(crate) fn set(&mut self, name: &str, value: impl ToString) {
        self.variables.insert(name.to_owned(), value.to_string());
    }

    pub(crate) fn reply(&self) -> String {
        self.get(Self::REPLY).unwrap_or_default().to_owned()
    }

    pub(crate) fn set_reply(&mut self, reply: impl ToString) {
        self.set(Self::REPLY, reply);
    }
}

pub(crate) struct ExternalCall {
    lane: Lane,
    pub tool: Sanitised,
    pub target: Sanitised,
}

/// How the runtime's own `finish` went.
pub(crate) enum FinishOutcome {
    Accepted,
    /// With the call's result, which holds the evidence.
    Refused(String),
}

impl<'a> StepRunner<'a> {
    pub(crate) fn new(gate: &'a Gate, agents: &'a Agents, shared: &'a SharedTurnState<'a>) -> Self {
        Self { gate, agents, shared, stopped: Mutex::default() }
    }

    pub(crate) fn run(&self) -> &Run {
        self.gate.run()
    }

    pub(crate) fn text(&self, body: Body) -> Result<String, LoopExit> {
        Ok(self.run().content().get_text(body)?)
    }

    /// The scope of the first step.
    pub(crate) fn begin(&self) -> Result<StepVariables, LoopExit> {
        self.run().owed_pause().map_or(Ok(()), Err)?;
        let advice = self.run().read(|state| state.progress.advice.clone());
        let mut scope = StepVariables { advice, ..StepVariables::default() };
        if let Some(prompt) = self.run().read(|state| state.progress.prompt) {
            scope.set("prompt", self.text(prompt)?);
        }
        Ok(scope)
    }

    /// Gives `scope` the reply of the step called `name`. Each of `retries` takes it up again after a transient fault.
    pub(crate) fn ask(
        &self,
        name: &str,
        task: &AgentTask,
        retries: u32,
        scope: &mut StepVariables,
    ) -> Result<(), LoopExit> {
        let configured = self.agents.configured(&task.agent);
        let model = configured.model.info().model.clone();
        let known = self.run().read(|state| state.progress.lanes.get(name).copied());
        let lane = known.map_or_else(|| self.assign(name, configured, task, scope), Ok)?;
        let progress = || self.run().read(|state| state.progress.steps.get(&lane).copied());
        let output = match progress().and_then(|step| step.output) {
            Some(output) => output,
            None => {
                let earlier_turns = scope.turns.get(&model).copied().unwrap_or(0);
                let (timeout_ms, is_parallel) = (task.timeout_ms, scope.is_parallel);
                let step_context = StepConditions {
                    lane,
                    timeout_ms,
                    earlier_turns,
                    is_parallel,
                    is_resumed: known.is_some(),
                };
                let output =
                    self.run().keep(&self.converse(configured, step_context, retries, scope)?)?;
                self.gate
                    .in_lane(lane)
                    .run()
                    .ledger()
                    .record(Event::StepFinished { name: name.to_owned(), output })?;
                output
            }
        };
        *scope.turns.entry(model).or_default() += progress().map_or(0, |step| step.turns);
        scope.set_reply(self.text(output)?);
        scope.has_replied = true;
        Ok(())
    }

    fn assign(
        &self,
        name: &str,
        configured: &ConfiguredAgent,
        task: &AgentTask,
        scope: &mut StepVariables,
    ) -> Result<Lane, LoopExit> {
        let run = self.run();
        self.stopped
            .lock()
            .clone()
            .or(run.cancel().raised().map(Stop::from))
            .map_or(Ok(()), Err)?;
        let mut input = task.input.render(&|name| scope.get(name));
        for advice in std::mem::take(&mut scope.advice) {
            input = format!("{input}\n\n{}", self.text(advice)?);
        }
        let assignment = StepAssignment {
            name: name.to_owned(),
            agent: configured.settings.name.clone(),
            model: run.secrets().sanitise(&configured.model.info().model),
            input: run.keep_masked(if input.trim().is_empty() { "(no input)" } else { &input })?,
        };
        let lane = run.ledger().record_next(|state| {
            let step = state.spent.steps + 1;
            let allowed = run.limits().allow_step(&state.spent).map(|()| Lane(step));
            (
                allowed.is_ok().then_some(Event::StepStarted {
                    step,
                    repair: 0,
                    assignment: Some(assignment),
                }),
                allowed,
            )
        })?;
        Ok(lane?)
    }

    fn converse(
        &self,
        configured: &ConfiguredAgent,
        mut step_context: StepConditions,
        mut retries: u32,
        scope: &mut StepVariables,
    ) -> Result<String, LoopExit> {
        loop {
            match Agent::for_step(self.gate, configured, self.shared, step_context).work() {
                (Ok(()), reply) => return Ok(reply),
                (Err(LoopExit::Stop(stop)), _) if stop.reason.is_transient() && retries > 0 => {
                    (retries, step_context.is_resumed) = (retries - 1, false)
                }
                (Err(halt), last_words) => {
                    scope.set_reply(last_words);
                    return Err(halt);
                }
            }
        }
    }

    /// The external calls that the steps of this pass have started, oldest first.
    pub(crate) fn external_calls(&self) -> Result<Vec<ExternalCall>, LoopExit> {
        let (steps, mut calls) =
            (self.run().read(|state| state.progress.steps.clone()), Vec::new());
        self.run().replay(0, |record| {
            if let Event::CallStarted { tool, target, effects, .. } = record.event
                && let Some(lane) = record.lane.filter(|lane| steps.contains_key(lane))
                && effects.contains(&EffectKind::External)
            {
                calls.push(ExternalCall { lane, tool, target });
            }
            Ok(())
        })?;
        Ok(calls)
    }

    /// Another attempt knows nothing of this one, and so would send again what this one has sent.
    pub(crate) fn refuse_to_repeat_external(&self, name: &str) -> Result<(), LoopExit> {
        let lane = self.run().read(|state| state.progress.lanes.get(name).copied());
        let sent = self.external_calls()?.into_iter().rfind(|call| Some(call.lane) == lane);
        sent.map_or(Ok(()), |ExternalCall { tool, .. }| {
            let detail = format!("retry.if holds for the step `{name}`, but its call of {tool} was external, so it is not retried");
            Err(Stop::new(Reason::StepFailed, detail).into())
        })
    }

    /// Keeps further steps from starting. Those under way go on to their own end.
    pub(crate) fn stop_for(&self, halt: &LoopExit) {
        self.stopped.lock().get_or_insert_with(|| match halt {
            LoopExit::Stop(stop) => stop.clone(),
            LoopExit::Fatal(error) => Stop::new(Reason::RuntimeError, error),
        });
    }

    /// Has the files judged, and changed tests reviewed.
    pub(crate) fn judge(&self, summary: &str) -> Result<FinishOutcome, LoopExit> {
        let run = self.run();
        loop {
            let open = run.read(|state| {
                state.calls.open.iter().find(|(_, call)| call.lane.is_none()).map(|(id, _)| *id)
            });
            let id = open.map_or_else(
                || self.gate.request(Caller::Runtime, &agent::finish(run, summary)),
                Ok,
            )?;
            self.gate.work()?.map_or(Ok(()), Err)?;
            let (claim, result) = run.read(|state| {
                (
                    state.calls.claim.filter(|(claimed, _)| *claimed == id),
                    state.calls.past.get(&id).and_then(|call| call.result),
                )
            });
            match claim.map(|(_, claim)| claim.standing) {
                Some(Standing::Accepted) => return Ok(FinishOutcome::Accepted),
                Some(Standing::InReview) => self.gate.review()?.map_or(Ok(()), Err)?,
                // It was left open by a pause, and then denied or overtaken.
                None if open.is_some() => {}
                _ => {
                    return Ok(FinishOutcome::Refused(
                        result.map(|result| self.text(result)).transpose()?.unwrap_or_default(),
                    ));
                }
            }
        }
    }
}
