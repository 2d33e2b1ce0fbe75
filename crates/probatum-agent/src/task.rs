//! Takes a run to its outcome, from its prompt or from wherever its record ends.

use crate::{agent, challenge};
use probatum_core::{Caller, Flow, Interrupt, Reason, Stop};
use probatum_gate::{Gate, RunError};

use crate::agent::{Agent, SharedTurnState};
use crate::agents::Agents;
use crate::deadline::Deadline;
use crate::steps::StepRunner;
use crate::turn::{LoopExit, StreamSink};
use crate::{verified_loop, workflow};

const UNHEARD: &str = "no step was left to hear your message, so send it again to start anew";

/// Works on a new run's prompt until the run ends, and records how it ended.
pub fn start(gate: &Gate, agents: &Agents, stream: StreamSink<'_>) -> Result<(), RunError> {
    drive(gate, agents, &SharedTurnState::new(stream, None), || gate.run().start_at_once())
}

/// As [`start`], for a recorded run.
pub fn resume(
    gate: &Gate,
    agents: &Agents,
    message: Option<&str>,
    stream: StreamSink<'_>,
) -> Result<(), RunError> {
    let briefed_at = gate.run().read(|state| state.timeline.briefed_at);
    drive(gate, agents, &SharedTurnState::new(stream, Some(briefed_at)), || {
        gate.run().resume(message)
    })
}

fn drive(
    gate: &Gate,
    agents: &Agents,
    shared: &SharedTurnState<'_>,
    begin: impl FnOnce() -> Result<(), RunError>,
) -> Result<(), RunError> {
    let run = gate.run();
    let _deadline =
        Deadline::after(run.limits().run_timeout_ms, run.cancel(), Interrupt::RunTimeout);
    let steps = StepRunner::new(gate, agents, shared);
    let (mut ended, mut answer) = match &agents.flow {
        None => {
            // A history that cannot be read whole must leave the record as it is.
            let agent = Agent::for_task(gate, &agents.default, shared)?;
            begin()?;
            agent.work()
        }
        Some(flow) => {
            begin()?;
            match flow {
                Flow::Workflow(workflow) => workflow::run(&steps, workflow),
                Flow::Loop(terms) => verified_loop::run(&steps, terms),
            }
        }
    };
    if let Some(challenger) = agents.challenger.as_ref().filter(|_| ended.is_ok()) {
        ended = challenge::run(&steps, challenger).and_then(|is_refuted| match &agents.flow {
            _ if !is_refuted => Ok(()),
            Some(_) => steps.judge(&answer).map(drop),
            None => {
                gate.request(Caller::Runtime, &agent::finish(run, &answer))?;
                let (ended, last) = Agent::for_task(gate, &agents.default, shared)?.work();
                answer = last;
                ended
            }
        });
    }
    let close = |stop| run.close(stop, &answer);
    match ended {
        Ok(()) => {
            let is_unheard =
                agents.flow.is_some() && run.read(|state| !state.progress.advice.is_empty());
            close(Stop::new(Reason::Completed, if is_unheard { UNHEARD } else { "" }))
        }
        Err(LoopExit::Stop(stop)) => close(stop),
        Err(LoopExit::Fatal(error)) => {
            close(Stop::new(Reason::RuntimeError, &error)).or(Err(error))
        }
    }
}
