//! Takes one call through the gate by itself, for a caller that waits for each result: a host, a person or a script.
//!
//! Such a caller cannot be paused. A call that waits for a person, or that a crash cut short, stays open while others
//! go on, and the identical call takes it up.

use std::io;

use probatum_core::{
    CallId, CallKey, Caller, Decision, Effect, ErrorKind, Event, Interrupt, JobId, OpenCall, Reach,
    Receipt,
};
use serde::Serialize;
use serde_json::Value;

use super::admit::{DeclaredCall, NotAdmitted};
use super::repeat::Repeat;
use super::{Gate, NestedCall, Request, RequestedCall};
use crate::{AwaitedCallFields, Blocker, CallResult, Output, RunError};

/// Beyond this, the oldest call that waits for a person is given up.
const MOST_WAITING: usize = 16;
const OVERTAKEN: &str = "This is the result of your earlier, identical call, and other work has been done since. \
                         Nothing was done twice; to do it again, make the call once more";

/// The fields of a call that was cut short.
#[derive(Serialize)]
struct UnfinishedCallFields {
    job_id: Option<JobId>,
    calls: Option<Vec<NestedCall>>,
}

impl Gate {
    /// Makes a call, unless it is a [`Repeat`]. Returns its id and its result. A later call with the same `key` gets
    /// that result again.
    pub fn call(
        &self,
        caller: Caller,
        tool: &str,
        mut arguments: Value,
        key: Option<CallKey>,
    ) -> Result<(CallId, CallResult), RunError> {
        arguments.sort_all_objects();
        let request = Request { tool: tool.to_owned(), arguments: Some(arguments.to_string()) };
        let reach = self.tools.reach(tool).unwrap_or(Reach::Looks);
        let (open, earlier_job) = match self.repeat_of(caller, &request, key)? {
            Repeat::Finished { id, is_overtaken } => {
                let mut result = self.result(id)?;
                result.advice = is_overtaken.then(|| OVERTAKEN.to_owned()).or(result.advice);
                return Ok((id, result));
            }
            Repeat::Unfinished { open, job } => (open, job),
            Repeat::No => (None, None),
        };
        if let Some(refusal) = self.refusal_while_blocked(reach) {
            let requested = self.requested(self.request(caller, &request)?)?;
            self.answer(&requested, "", refusal)?;
            return Ok((requested.id, self.result(requested.id)?));
        }
        let id = open.map_or_else(|| self.request(caller, &request), Ok)?;
        // A call that only reads is simply made again.
        if let Some(key) = key.filter(|_| reach >= Reach::Notes) {
            self.run.ledger().record(Event::CallIdentified { call_id: id, key })?;
        }
        // Once other work is done, the identical call means "again", and must not get an old result. A command that
        // is still running is never started twice.
        if !matches!(caller, Caller::Parent(_)) && reach >= Reach::Calls {
            let running = self.run.read(|state| state.running_jobs.clone());
            self.give_up(|other, call| {
                other != id
                    && call.receipt != Receipt::Absent
                    && call.job.is_none_or(|job| !running.contains_key(&job))
            })?;
        }
        self.pass(&self.requested(id)?, reach, earlier_job)?;
        Ok((id, self.result(id)?))
    }

    fn requested(&self, id: CallId) -> Result<RequestedCall, RunError> {
        self.requested_calls(|open, _| open == id)?
            .pop()
            .ok_or(RunError::NoSuchCall(self.run.id(), id))
    }

    fn pass(
        &self,
        requested: &RequestedCall,
        reach: Reach,
        earlier_job: Option<JobId>,
    ) -> Result<(), RunError> {
        let declared = self.declare(requested);
        // A mistyped call, a forbidden one, or one that only sends a file elsewhere leaves a finished run finished.
        let is_work = |call: &DeclaredCall<'_>| {
            let decision = self.run.policy().decide(requested.tool(), &call.intent.effects);
            let is_a_job = matches!(call.intent.effects[..], [Effect::Inspect { .. }]);
            (is_a_job || !call.only_reads()) && !matches!(decision, Decision::Deny(_))
        };
        if reach >= Reach::Edits && declared.as_ref().is_ok_and(is_work) {
            self.run.reopen()?;
        }
        let target = declared.as_ref().map(|call| call.intent.target.clone()).unwrap_or_default();
        match self.admit(requested, declared, None) {
            Ok(call) => {
                self.start(&call)?;
                let output = self.execute(&call, earlier_job)?;
                // Nobody will hear this result, so the job is left for the identical call to join.
                let is_left = self.run.cancel().raised() == Some(Interrupt::ShutDown)
                    && self.run.read(|state| {
                        state.calls.open.get(&requested.id).is_some_and(|call| call.job.is_some())
                    });
                if is_left { Ok(()) } else { self.commit(&call, output) }
            }
            Err(NotAdmitted::Refused { output, .. }) => self.answer(requested, &target, *output),
            Err(NotAdmitted::Unanswered) => {
                let mut waiting = self.run.read(|state| {
                    Vec::from_iter(state.calls.awaiting_approval().map(|(id, _)| id))
                });
                waiting.truncate(waiting.len().saturating_sub(MOST_WAITING));
                self.give_up(|id, _| waiting.contains(&id))
            }
            Err(NotAdmitted::Fatal(error)) => Err(error),
        }
    }

    /// Gives open calls a result that says how far they got. One with an unknown effect waits for a person.
    pub fn give_up(&self, wanted: impl Fn(CallId, &OpenCall) -> bool) -> Result<(), RunError> {
        let unknown = self.run.read(|state| state.calls.unknown.clone());
        for requested in
            self.requested_calls(|id, call| wanted(id, call) && !unknown.contains_key(&id))?
        {
            let started = self
                .run
                .read(|state| state.calls.past.get(&requested.id).map(|call| call.target.clone()));
            let target =
                started.or(requested.call.awaits.as_ref().map(|question| question.target.clone()));
            self.answer(
                &requested,
                target.unwrap_or_default().as_str(),
                self.unfinished(&requested),
            )?;
        }
        Ok(())
    }

    /// The call's recorded result, or else what it waits for.
    pub fn result(&self, id: CallId) -> Result<CallResult, RunError> {
        if let Some(stored) = self.run.read(|state| state.calls.past.get(&id)?.result) {
            let json = self.run.content().get(stored.sha256)?;
            return Ok(serde_json::from_slice(&json).map_err(io::Error::from)?);
        }
        if self.run.read(|state| state.calls.awaiting_approval().any(|(waiting, _)| waiting == id))
        {
            return Ok(self.blocked_by(Blocker::Approval(id)).into_result());
        }
        let cut_short = || {
            Output::failure(ErrorKind::Interrupted, "make the identical call again for its result")
        };
        Ok(self.unreconciled().unwrap_or_else(cut_short).with_effect().into_result())
    }

    /// The refusal that a call of this reach gets, while the run waits for a person.
    fn refusal_while_blocked(&self, reach: Reach) -> Option<Output> {
        let stopped = (reach >= Reach::Calls && self.run.is_stopped())
            .then(|| self.blocked_by(Blocker::Stopped));
        stopped.or(self.unreconciled().filter(|_| reach >= Reach::Edits))
    }

    fn unreconciled(&self) -> Option<Output> {
        let (id, effect) = self.run.read(|state| state.calls.unknown.clone().pop_first())?;
        Some(self.blocked_by(Blocker::UnknownEffect(id, effect.target)))
    }

    fn blocked_by(&self, blocker: Blocker) -> Output {
        let awaited = |session_id, call_id| AwaitedCallFields { session_id, call_id };
        let (kind, awaited) = match blocker {
            Blocker::Approval(id) => (
                ErrorKind::ApprovalRequired,
                self.run.is_hosted().then(|| awaited(Some(self.run.id()), id)),
            ),
            Blocker::UnknownEffect(id, _) => (ErrorKind::UnknownEffect, Some(awaited(None, id))),
            Blocker::Stopped => (ErrorKind::Blocked, None),
        };
        Output::new(awaited).failed(kind, self.approver.explain(&self.run, &blocker)).untyped()
    }

    /// The result of a call that will not be taken any further.
    pub(super) fn unfinished(&self, requested: &RequestedCall) -> Output {
        let (job_id, made) = (requested.call.job, self.made_by(requested.id));
        let calls = Some(made).filter(|made| !made.is_empty());
        let (took_effect, when) = match (requested.call.receipt, job_id, &calls) {
            (Receipt::Absent | Receipt::Withdrawn, ..) => {
                let output = Output::new(UnfinishedCallFields { job_id, calls: None }).untyped();
                return output
                    .failed(ErrorKind::Blocked, "not run, because its caller went on without it");
            }
            (Receipt::Applied(_) | Receipt::Vouched, ..) => (true, "after it had taken effect"),
            (_, Some(_), _) => (true, "after its job had started"),
            (_, None, Some(_)) => {
                (true, "after it had made these calls; go on from there, and repeat none of them")
            }
            (_, None, None) => (false, "before it had any effect"),
        };
        let output =
            Output::new(UnfinishedCallFields { job_id, calls }).with_effect_if(took_effect);
        output.failed(ErrorKind::Interrupted, format!("it was cut short {when}")).untyped()
    }
}
