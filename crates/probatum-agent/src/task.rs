//! Takes a run to its outcome, from its prompt or from wherever its record ends.

use probatum_core::{Flow, Interrupt, Reason, Stop};
use probatum_gate::{Gate, RunError};

use crate::agent::{Agent, Shared};
use crate::crew::Crew;
use crate::deadline::Deadline;
use crate::steps::Steps;
use crate::turn::{Halt, Stream};
use crate::{verified_loop, workflow};

const UNHEARD: &str = "no step was left to hear your message, so send it again to start anew";

/// Works on a new run's prompt until the run ends, and records how it ended.
pub fn start(gate: &Gate, crew: &Crew, stream: Stream<'_>) -> Result<(), RunError> {
    drive(gate, crew, &Shared::new(stream, None), || gate.run().start_at_once())
}

/// As [`start`], for a recorded run.
pub fn resume(
    gate: &Gate,
    crew: &Crew,
    message: Option<&str>,
    stream: Stream<'_>,
) -> Result<(), RunError> {
    let briefed_at = gate.run().read(|state| state.timeline.briefed_at);
    drive(gate, crew, &Shared::new(stream, Some(briefed_at)), || gate.run().resume(message))
}

fn drive(
    gate: &Gate,
    crew: &Crew,
    shared: &Shared<'_>,
    begin: impl FnOnce() -> Result<(), RunError>,
) -> Result<(), RunError> {
    let run = gate.run();
    let _deadline =
        Deadline::after(run.limits().run_timeout_ms, run.cancel(), Interrupt::RunTimeout);
    let (ended, answer) = match &crew.flow {
        None => {
            // A history that cannot be read whole must leave the record as it is.
            let agent = Agent::for_task(gate, &crew.default, shared)?;
            begin()?;
            agent.work()
        }
        Some(flow) => {
            begin()?;
            let steps = Steps::new(gate, crew, shared);
            match flow {
                Flow::Workflow(workflow) => workflow::run(&steps, workflow),
                Flow::Loop(terms) => verified_loop::run(&steps, terms),
            }
        }
    };
    let close = |stop| run.close(stop, &answer);
    match ended {
        Ok(()) => {
            let is_unheard =
                crew.flow.is_some() && run.read(|state| !state.progress.advice.is_empty());
            close(Stop::new(Reason::Completed, if is_unheard { UNHEARD } else { "" }))
        }
        Err(Halt::Stop(stop)) => close(stop),
        Err(Halt::Fatal(error)) => close(Stop::new(Reason::RuntimeError, &error)).or(Err(error)),
    }
}
