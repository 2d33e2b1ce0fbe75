//! Takes a wrapped run to its outcome: one command, then the runtime's own `finish`. There are no repairs.

use probatum_core::{CallId, Caller, Interrupt, Judgement, Reason, Receipt, RunState, Stop};
use probatum_gate::{Gate, Request, Run, RunError};
use serde_json::Value;

use crate::agent;
use crate::deadline::Deadline;
use crate::turn::Halt;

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

fn drive(gate: &Gate, begin: impl FnOnce(&Run) -> Result<(), RunError>) -> Result<(), RunError> {
    let run = gate.run();
    let _deadline =
        Deadline::after(run.limits().run_timeout_ms, run.cancel(), Interrupt::RunTimeout);
    begin(run)?;
    match work(gate) {
        Ok(stop) | Err(Halt::Stop(stop)) => run.close(stop, ""),
        Err(Halt::Fatal(error)) => {
            run.close(Stop::new(Reason::RuntimeError, &error), "").or(Err(error))
        }
    }
}

fn work(gate: &Gate) -> Result<Stop, Halt> {
    let run = gate.run();
    run.owed_pause().map_or(Ok(()), Err)?;
    if run.read(|state| state.calls.last) == 0 {
        let command = Request { tool: "command".to_owned(), arguments: Some("{}".to_owned()) };
        gate.request(Caller::Runtime, &command)?;
    }
    gate.work()?.map_or(Ok(()), Err)?;
    finish(gate)?;
    if let Some(failure) = failure(run)? {
        return Ok(failure);
    }
    if run.read(|state| state.judgement.as_ref().is_some_and(Judgement::awaits_review)) {
        gate.review()?.map_or(Ok(()), Err)?;
        finish(gate)?;
    }
    Ok(Stop::new(Reason::Completed, ""))
}

fn finish(gate: &Gate) -> Result<(), Halt> {
    gate.request(Caller::Runtime, &agent::finish(""))?;
    Ok(gate.work()?.map_or(Ok(()), Err)?)
}

/// How the command failed, if it did.
fn failure(run: &Run) -> Result<Option<Stop>, RunError> {
    let result = run
        .read(|state| state.calls.past.get(&COMMAND).filter(|call| call.error.is_some())?.result);
    let Some(result) = result else { return Ok(None) };
    let result: Value = serde_json::from_str(&run.content().get_text(result)?).unwrap_or_default();
    Ok(Some(Stop::new(Reason::CommandFailed, result["message"].as_str().unwrap_or_default())))
}
