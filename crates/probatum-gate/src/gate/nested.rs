//! The calls that a script makes. Each passes the gate by itself, and is on record under the script's own call.

use probatum_core::{CallId, Caller, ErrorKind, JobId, PastCall, Reach, Sanitised, Stop, ToolSpec};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Gate, RequestedCall};
use crate::{Call, CallResult, RunError};

/// Of each call in a list of a script's calls.
const LONGEST_TARGET: usize = 100;

/// A call that a script has made.
#[derive(Serialize)]
pub struct NestedCall {
    call_id: CallId,
    tool: Sanitised,
    target: String,
    /// `ok`, `unfinished`, or the kind of its error.
    ending: Value,
    #[serde(flatten)]
    job: Option<JobIdField>,
}

#[derive(Serialize, Deserialize)]
struct JobIdField {
    job_id: JobId,
}

impl Call<'_> {
    /// The calls that this one has made, and how each ended.
    pub fn made(&self) -> Vec<NestedCall> {
        self.gate.made_by(self.id)
    }

    /// The tools that [`Self::make`] can call.
    pub fn tools(&self) -> Vec<ToolSpec> {
        let mut tools = self.gate.tools.specs();
        tools.retain(|tool| tool.reach != Reach::Calls);
        tools
    }

    /// Makes a call of this one's own, which passes the gate like any other, and returns its result.
    pub fn make(&self, tool: &str, arguments: Value) -> Result<CallResult, RunError> {
        if self.gate.tools.reach(tool) == Some(Reach::Calls) {
            return Ok(CallResult::failed(ErrorKind::UnknownTool, "one script cannot run another"));
        }
        Ok(self.gate.call(Caller::Parent(self.id), tool, arguments, None)?.1)
    }
}

impl Gate {
    /// In a batch, nobody comes back for the calls that a script left open.
    pub(super) fn drop_nested(&self) -> Result<(), RunError> {
        self.give_up(|_, call| !call.caller.is_batched())
    }

    pub(super) fn made_by(&self, parent: CallId) -> Vec<NestedCall> {
        let nested = self.run.read(|state| {
            let since = state.calls.past.range(parent..);
            Vec::from_iter(
                since
                    .filter(|(_, call)| call.parent == Some(parent))
                    .map(|(id, call)| (*id, call.clone())),
            )
        });
        let describe = |(id, call): (CallId, PastCall)| {
            let result = call.result.and_then(|_| self.result(id).ok());
            let ending = call.error.map_or(json!("ok"), |kind| json!(kind));
            let target = call.target.as_str();
            let running = || {
                self.run.read(|state| Some(JobIdField { job_id: state.calls.open.get(&id)?.job? }))
            };
            NestedCall {
                call_id: id,
                target: target[..target.floor_char_boundary(LONGEST_TARGET)].to_owned(),
                tool: call.tool,
                ending: if result.is_some() { ending } else { json!("unfinished") },
                job: result.and_then(|result| result.fields()).or_else(running),
            }
        };
        nested.into_iter().map(describe).collect()
    }

    /// A budget that ends a script ends the run, as it would at a direct call.
    pub(super) fn budget_that_ended(&self, requested: &RequestedCall) -> Option<Stop> {
        self.run.read(|state| {
            state
                .calls
                .past
                .get(&requested.id)
                .filter(|call| call.error == Some(ErrorKind::BudgetExceeded))?;
            self.run.limits().allow_call(&state.spent).err()
        })
    }
}
