//! Takes one call through the gate by itself, for a caller that waits for each result: a host or a script.
//!
//! Such a caller cannot be paused. A call that waits for a person, or that a crash cut short, stays open while others
//! go on, and the identical call takes it up.

use probatum_core::{
    Body, CallId, CallKey, Caller, Claim, Decision, ErrorKind, Event, Interrupt, JobId, OpenCall,
    Reach, Reason, Receipt, Standing, Stop,
};
use serde_json::{Value, json};

use super::admit::{Declared, Refusal};
use super::{Gate, Request, Ticket};
use crate::{Call, Output, RunError};

/// Beyond this, the oldest call that waits for a person is given up.
const MOST_WAITING: usize = 16;

impl Gate {
    /// Makes a host's call, and returns its result. A `finish` that leaves no job running also ends and seals the run,
    /// until more work opens it again. With a `key`, [`Self::earlier`] finds the result again.
    pub fn call(
        &self,
        tool: &str,
        arguments: Value,
        key: Option<CallKey>,
    ) -> Result<Value, RunError> {
        self.run.recover_if_cut_short()?;
        let earlier = self.run.read(|state| state.calls.claim);
        let mut result = self.call_for(Caller::Host, tool, arguments, key)?;
        if let Some((_, claim)) =
            self.run.read(|state| state.calls.claim.filter(|claim| Some(*claim) != earlier))
        {
            self.conclude(claim)?;
            self.advise(claim.standing, &mut result);
        }
        self.run.pause_for_plant().map_or(Ok(()), |pause| self.run.close(pause, ""))?;
        Ok(result)
    }

    pub(super) fn call_for(
        &self,
        caller: Caller,
        tool: &str,
        mut arguments: Value,
        key: Option<CallKey>,
    ) -> Result<Value, RunError> {
        arguments.sort_all_objects();
        let request = Request { tool: tool.to_owned(), arguments: Some(arguments.to_string()) };
        let reach = self.tools.reach(tool).unwrap_or(Reach::Looks);
        let refusal = self.stopped().filter(|_| reach >= Reach::Calls);
        if let Some(refusal) = refusal.or(self.unreconciled().filter(|_| reach >= Reach::Edits)) {
            let ticket = self.ticket(self.request(caller, &request)?)?;
            self.answer(&ticket, "", refusal)?;
            return self.result(ticket.id);
        }
        let id = self.identical(&request).map_or_else(|| self.request(caller, &request), Ok)?;
        // A look is simply made again.
        if let Some(key) = key.filter(|_| reach >= Reach::Notes) {
            self.run.record(Event::CallIdentified { call_id: id, key })?;
        }
        // Once other work is done, the identical call means "again", and must not get an old result. A command that
        // is still running is never started twice.
        if caller == Caller::Host && reach >= Reach::Calls {
            let running = self.run.read(|state| state.running_jobs.clone());
            self.give_up(|other, call| {
                other != id
                    && call.receipt != Receipt::Absent
                    && call.job.is_none_or(|job| !running.contains_key(&job))
            })?;
        }
        self.take_through(&self.ticket(id)?, reach)?;
        self.result(id)
    }

    fn identical(&self, request: &Request) -> Option<CallId> {
        let arguments = request.arguments.as_ref().map(|json| Body::of(json.as_bytes()));
        self.run.read(|state| {
            let mut open = state
                .calls
                .open
                .iter()
                .filter(|(_, call)| !call.caller.is_batched() && call.lane == self.run.lane());
            open.find(|(_, call)| call.tool.as_str() == request.tool && call.arguments == arguments)
                .map(|(id, _)| *id)
        })
    }

    fn ticket(&self, id: CallId) -> Result<Ticket, RunError> {
        self.tickets(|open, _| open == id)?.pop().ok_or(RunError::NoSuchCall(self.run.id(), id))
    }

    fn take_through(&self, ticket: &Ticket, reach: Reach) -> Result<(), RunError> {
        let declared = self.declare(ticket);
        // A mistyped call, a forbidden one, or one that only sends a file elsewhere leaves a finished run finished.
        let is_work = |call: &Declared<'_>| {
            let decision = self.run.policy().decide(ticket.tool(), &call.intent.effects);
            !call.only_reads() && !matches!(decision, Decision::Deny(_))
        };
        if reach >= Reach::Edits && declared.as_ref().is_ok_and(is_work) {
            self.run.reopen()?;
        }
        let target = declared.as_ref().map(|call| call.intent.target.clone()).unwrap_or_default();
        match self.admit(ticket, declared, None) {
            Ok(call) => {
                self.start(&call)?;
                let output = self.execute(&call)?;
                // Nobody will hear this result, so the job is left for the identical call to join.
                let is_left = self.run.cancel().raised() == Some(Interrupt::ShutDown)
                    && self.run.read(|state| {
                        state.calls.open.get(&ticket.id).is_some_and(|call| call.job.is_some())
                    });
                if is_left { Ok(()) } else { self.commit(&call, output) }
            }
            Err(Refusal::Refused { output, .. }) => self.answer(ticket, &target, *output),
            Err(Refusal::Unanswered) => {
                let mut waiting = self.run.read(|state| {
                    Vec::from_iter(state.calls.awaiting_approval().map(|(id, _)| id))
                });
                waiting.truncate(waiting.len().saturating_sub(MOST_WAITING));
                self.give_up(|id, _| waiting.contains(&id))
            }
            Err(Refusal::Fatal(error)) => Err(error),
        }
    }

    /// The call's recorded result, or else what it waits for.
    pub(super) fn result(&self, id: CallId) -> Result<Value, RunError> {
        if let Some(stored) = self.run.read(|state| state.calls.past.get(&id)?.result) {
            let json = self.run.content().get(stored.sha256)?;
            return Ok(serde_json::from_slice(&json).map_err(std::io::Error::from)?);
        }
        let run = self.run.id();
        let waits = self
            .run
            .read(|state| state.calls.awaiting_approval().any(|(waiting, _)| waiting == id));
        let output = if waits && !self.run.is_hosted() {
            let message = "nothing was done: this call needs approval, which a script cannot wait for. Make it directly";
            Output::default().failed(ErrorKind::ApprovalRequired, message)
        } else if waits {
            let message = format!(
                "nothing was done: this call needs the owner's approval. Ask them to run \
                 `probatum approve {run} --call {id}`, and then make the identical call again"
            );
            Output::new(json!({ "session_id": run, "call_id": id }))
                .failed(ErrorKind::ApprovalRequired, message)
        } else {
            let cut_short = || {
                Output::default()
                    .failed(ErrorKind::Interrupted, "make the identical call again for its result")
            };
            self.unreconciled().unwrap_or_else(cut_short).with_effect()
        };
        Ok(output.to_json())
    }

    fn unreconciled(&self) -> Option<Output> {
        let (id, effect) = self.run.read(|state| state.calls.unknown.clone().pop_first())?;
        let message = format!(
            "{id} (`{}`) was cut short, and nothing shows whether it took effect. Nothing can change until the owner \
             runs `probatum reconcile {} {id} --as committed`, or `--as not-run`",
            effect.target,
            self.run.id(),
        );
        Some(Output::new(json!({ "call_id": id })).failed(ErrorKind::UnknownEffect, message))
    }

    /// Adds what only the owner can do next.
    pub(super) fn advise(&self, standing: Standing, result: &mut Value) {
        let run = self.run.id();
        let advice = match standing {
            Standing::InReview => Some(format!(
                "Ask the owner to read `probatum show {run}` and run `probatum approve {run}`, and then finish again"
            )),
            Standing::Accepted if self.run.policy().worktree.is_some() => Some(format!(
                "The changes are in a worktree, and not yet in the owner's files. Tell them that \
                 `probatum diff {run}` shows the changes, and `probatum apply {run}` takes them"
            )),
            _ => None,
        };
        if let Some(advice) = advice {
            result["advice"] = advice.into();
        }
    }

    pub(super) fn conclude(&self, claim: Claim) -> Result<(), RunError> {
        if self.run.cancel().raised().is_some()
            || self.run.read(|state| !state.running_jobs.is_empty())
        {
            return Ok(());
        }
        if claim.standing == Standing::Accepted {
            self.give_up(|_, _| true)?;
        }
        let stop = match claim.standing {
            Standing::Blocked => Stop::new(Reason::Blocked, "the host says that it cannot go on"),
            _ => Stop::new(Reason::Completed, ""),
        };
        self.run.close(stop, &self.run.content().get_text(claim.summary)?)
    }

    /// Gives open calls a result that says how far they got. One with an unknown effect waits for a person.
    pub(super) fn give_up(
        &self,
        wanted: impl Fn(CallId, &OpenCall) -> bool,
    ) -> Result<(), RunError> {
        let unknown = self.run.read(|state| state.calls.unknown.clone());
        for ticket in self.tickets(|id, call| wanted(id, call) && !unknown.contains_key(&id))? {
            let started = self
                .run
                .read(|state| state.calls.past.get(&ticket.id).map(|call| call.target.clone()));
            let target =
                started.or(ticket.call.awaits.as_ref().map(|question| question.target.clone()));
            self.answer(&ticket, target.unwrap_or_default().as_str(), self.unfinished(&ticket))?;
        }
        Ok(())
    }

    /// The result of a call that will not be taken any further.
    pub(super) fn unfinished(&self, ticket: &Ticket) -> Output {
        let output = Output::new(json!({ "job_id": ticket.call.job }));
        let cut_short = |how: &str| format!("it was cut short {how}");
        match (ticket.call.receipt, ticket.call.job) {
            (Receipt::Absent | Receipt::Withdrawn, _) => {
                output.failed(ErrorKind::Blocked, "not run, because its caller went on without it")
            }
            (Receipt::Applied(_) | Receipt::Vouched, _) => output
                .with_effect()
                .failed(ErrorKind::Interrupted, cut_short("after it had taken effect")),
            (_, Some(_)) => output
                .with_effect()
                .failed(ErrorKind::Interrupted, cut_short("after its job had started")),
            (Receipt::Started(_), None) => {
                let made = self.made_by(ticket.id);
                if made.is_empty() {
                    return output
                        .failed(ErrorKind::Interrupted, cut_short("before it had any effect"));
                }
                let message = cut_short(
                    "after it had made these calls; go on from there, and repeat none of them",
                );
                Output::new(json!({ "calls": made }))
                    .with_effect()
                    .failed(ErrorKind::Interrupted, message)
            }
        }
    }
}

impl Call<'_> {
    /// The job of the identical call, where a host has only looked around since and so is still asking after that.
    pub(crate) fn repeated_job(&self) -> Option<JobId> {
        self.run.read(|state| {
            let this = state
                .calls
                .past
                .get(&self.id)
                .filter(|this| state.is_hosted() && this.parent.is_none())?;
            let earlier = state.calls.past.range(..self.id).rev();
            let work = earlier.filter(|(_, call)| {
                self.gate.tools.reach(call.tool.as_str()) >= Some(Reach::Edits)
            });
            let mut repeats = work.take_while(|(_, call)| {
                (&call.tool, call.arguments) == (&this.tool, this.arguments)
            });
            repeats.find_map(|(id, _)| {
                Some(*state.running_jobs.iter().find(|(_, job)| job.call == Some(*id))?.0)
            })
        })
    }
}
