//! The calls that a script makes. Each passes the gate by itself, and is on record under the script's own call.

use probatum_core::{CallId, Caller, ErrorKind, PastCall, Reach, Stop, ToolSpec};
use serde_json::{Value, json};

use super::{Gate, Ticket};
use crate::{Call, Output, RunError};

/// Of each call in a list of a script's calls.
const LONGEST_TARGET: usize = 100;

impl Call<'_> {
    /// The calls that this one has made, and how each ended.
    pub fn made(&self) -> Vec<Value> {
        self.gate.made_by(self.id)
    }

    /// The tools that [`Self::make`] can call.
    pub fn tools(&self) -> Vec<ToolSpec> {
        let mut tools = self.gate.tools.specs();
        tools.retain(|tool| tool.reach != Reach::Calls);
        tools
    }

    /// Makes a call of this one's own, which passes the gate like any other, and returns its result.
    pub fn make(&self, tool: &str, arguments: Value) -> Result<Value, RunError> {
        if self.gate.tools.reach(tool) == Some(Reach::Calls) {
            return Ok(Output::default()
                .failed(ErrorKind::UnknownTool, "one script cannot run another")
                .to_json());
        }
        self.gate.call_for(Caller::Parent(self.id), tool, arguments, None)
    }
}

impl Gate {
    /// In a batch, nobody comes back for the calls that a script left open.
    pub(super) fn drop_nested(&self) -> Result<(), RunError> {
        self.give_up(|_, call| !call.caller.is_batched())
    }

    pub(super) fn made_by(&self, parent: CallId) -> Vec<Value> {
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
            let mut made = json!({
                "call_id": id,
                "tool": call.tool,
                "target": target[..target.floor_char_boundary(LONGEST_TARGET)],
                "ending": if result.is_some() { ending } else { json!("unfinished") },
            });
            let running = || self.run.read(|state| Some(json!(state.calls.open.get(&id)?.job?)));
            if let Some(job_id) =
                result.and_then(|result| result.get("job_id").cloned()).or_else(running)
            {
                made["job_id"] = job_id;
            }
            made
        };
        nested.into_iter().map(describe).collect()
    }

    /// A budget that ends a script ends the run, as it would at a direct call.
    pub(super) fn budget_that_ended(&self, ticket: &Ticket) -> Option<Stop> {
        self.run.read(|state| {
            state
                .calls
                .past
                .get(&ticket.id)
                .filter(|call| call.error == Some(ErrorKind::BudgetExceeded))?;
            self.run.limits().allow_call(&state.spent).err()
        })
    }
}
