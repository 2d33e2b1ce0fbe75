//! The one table that says whether a call repeats an earlier one. It is the ledger's calls: the layers above it only
//! give a call its key.
//!
//! | The ledger has | The call |
//! |---|---|
//! | A result under its key | Gets that result, unless it judged files that may have changed since |
//! | The identical call, still open | Takes that up where it was left |
//! | A host's identical call whose job still runs, and no other work since | Joins that job |
//! | None of these | Is a new one |

use probatum_core::{Body, CallId, CallKey, Caller, JobId, PastCall, Reach, RunState, Sanitised};

use super::{Gate, Request};
use crate::RunError;

#[derive(Debug, PartialEq)]
pub(super) enum Repeat {
    No,
    Finished {
        id: CallId,
        /// Later calls may have changed something.
        is_overtaken: bool,
    },
    Unfinished {
        open: Option<CallId>,
        job: Option<JobId>,
    },
}

impl Gate {
    pub(super) fn repeat_of(
        &self,
        caller: Caller,
        request: &Request,
        key: Option<CallKey>,
    ) -> Result<Repeat, RunError> {
        let keyed =
            key.and_then(|key| self.run.read(|state| state.calls.by_key.get(&key).copied()));
        let judges_files = self.tools.find(&request.tool).is_some_and(|tool| tool.judges_files);
        if judges_files && keyed.is_some() {
            self.run.trees().tree()?;
        }
        let reaches = |call: &PastCall, reach| self.tools.reach(call.tool.as_str()) >= Some(reach);
        let arguments = request.arguments.as_ref().map(|json| Body::of(json.as_bytes()));
        let is_identical =
            |tool: &Sanitised, given| tool.as_str() == request.tool && given == arguments;

        Ok(self.run.read(|RunState { calls, timeline, running_jobs, .. }| {
            let finished = keyed.and_then(|id| {
                Some((id, calls.past.get(&id).filter(|call| call.result.is_some())?))
            });
            if let Some((id, call)) = finished {
                let mut later = calls.past.range(id..).skip(1);
                let is_overtaken = later
                    .any(|(_, later)| later.parent != Some(id) && reaches(later, Reach::Calls));
                if !judges_files || !is_overtaken && call.ended_at == timeline.spans.len() {
                    return Repeat::Finished { id, is_overtaken };
                }
            }
            let mut open = calls
                .open
                .iter()
                .filter(|(_, call)| !call.caller.is_batched() && call.lane == self.run.lane());
            let open =
                open.find(|(_, call)| is_identical(&call.tool, call.arguments)).map(|(id, _)| *id);

            let earlier = calls.past.range(..open.unwrap_or(CallId(calls.last + 1))).rev();
            let work = earlier
                .take_while(|_| caller == Caller::Host && !running_jobs.is_empty())
                .filter(|(_, call)| reaches(call, Reach::Edits));
            let job =
                work.take_while(|(_, call)| is_identical(&call.tool, call.arguments)).find_map(
                    |(id, _)| Some(*running_jobs.iter().find(|(_, job)| job.call == Some(*id))?.0),
                );
            if open.is_none() && job.is_none() {
                Repeat::No
            } else {
                Repeat::Unfinished { open, job }
            }
        }))
    }
}
