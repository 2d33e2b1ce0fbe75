//! Takes a run that has no model to its outcome: a wrapped command, if it has one, then the runtime's own `finish`.

use probatum_core::{
    CallId, Caller, DriverKind, Interrupt, Judgement, Reason, Receipt, RunState, RuntimeTool, Stop,
};
use probatum_gate::{Gate, Request, RunError};
use probatum_run::Run;

use crate::agent;
use crate::deadline::Deadline;
use crate::turn::LoopExit;

const COMMAND: CallId = CallId(1);

/// Runs the gate's `command` tool in a new run, and records how the run ended.
pub fn start(gate: &Gate) -> Result<(), RunError> {
    drive(gate, Run::start)
}

/// Judges a recorded run again. The command runs only if [`is_yet_to_run`].
pub fn resume(gate: &Gate) -> Result<(), RunError> {
    drive(gate, |run| run.resume(None))
}

/// Whether the command never started, by the record or by a person's word.
pub fn is_yet_to_run(state: &RunState) -> bool {
    let calls = &state.calls;
    calls.last == 0 || calls.open.get(&COMMAND).is_some_and(|call| call.receipt == Receipt::Absent)
}

/// `begin` starts or resumes the run.
pub fn drive(
    gate: &Gate,
    begin: impl FnOnce(&Run) -> Result<(), RunError>,
) -> Result<(), RunError> {
    let run = gate.run();
    let _deadline =
        Deadline::after(run.limits().run_timeout_ms, run.cancel(), Interrupt::RunTimeout);
    begin(run)?;
    match work(gate) {
        Ok(stop) | Err(LoopExit::Stop(stop)) => run.close(stop, ""),
        Err(LoopExit::Fatal(error)) => {
            run.close(Stop::new(Reason::RuntimeError, &error), "").or(Err(error))
        }
    }
}

fn work(gate: &Gate) -> Result<Stop, LoopExit> {
    let run = gate.run();
    run.owed_pause().map_or(Ok(()), Err)?;
    let has_command = run.read(RunState::driver) == Some(DriverKind::Command);
    if has_command && run.read(|state| state.calls.last) == 0 {
        let command = Request {
            tool: RuntimeTool::Command.name().to_owned(),
            arguments: Some("{}".to_owned()),
        };
        gate.request(Caller::Runtime, &command)?;
    }
    gate.work()?.map_or(Ok(()), Err)?;
    finish(gate)?;
    if has_command
        && run.read(|state| state.calls.past.get(&COMMAND).is_some_and(|call| call.error.is_some()))
        && let Some(failure) = gate.result(COMMAND)?.failure
    {
        return Ok(Stop::new(Reason::CommandFailed, failure.message));
    }
    if run.read(|state| state.judgement.as_ref().is_some_and(Judgement::awaits_review)) {
        gate.review()?.map_or(Ok(()), Err)?;
        finish(gate)?;
    }
    Ok(Stop::new(Reason::Completed, ""))
}

fn finish(gate: &Gate) -> Result<(), LoopExit> {
    gate.request(Caller::Runtime, &agent::finish(gate.run(), ""))?;
    Ok(gate.work()?.map_or(Ok(()), Err)?)
}
