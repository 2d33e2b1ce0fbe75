//! The gate's first half: budget, policy, approval and checkpoint. Nothing here acts on the call.

use probatum_core::{
    Answer, Caller, Decision, Effect, ErrorKind, Outcome, Place, Reason, Stop, TreeId,
};
use probatum_workspace::ChangeSet;

use super::{Gate, Ticket};
use crate::catalogue::Bound;
use crate::{Approval, Intent, Output, RunError, ToolError};

/// A call whose arguments are valid and whose effects are known.
pub(super) struct Declared<'a> {
    pub tool: Box<dyn Bound + 'a>,
    pub intent: Intent,
}

impl Declared<'_> {
    pub(super) fn only_reads(&self) -> bool {
        !self.intent.effects.is_empty() && !self.intent.mutates()
    }
}

pub(super) struct Admitted<'a> {
    pub ticket: Ticket<'a>,
    pub declared: Declared<'a>,
    pub edits: ChangeSet,
    /// The tree that a mutating call starts from.
    pub checkpoint: Option<TreeId>,
}

pub(super) enum Refusal {
    /// The call gets this result, and the run may have to stop.
    Refused {
        output: Box<Output>,
        stop: Option<Stop>,
    },
    /// The call stays open until someone approves or denies it.
    Unanswered,
    Fatal(RunError),
}

impl Refusal {
    fn stopping(kind: ErrorKind, stop: Stop) -> Self {
        Self::Refused {
            output: Box::new(Output::default().failed(kind, &stop.detail)),
            stop: Some(stop),
        }
    }

    fn denied(ticket: Ticket<'_>, why: impl std::fmt::Display) -> Self {
        Self::stopping(
            ErrorKind::Denied,
            Stop::new(Reason::Denied, format!("{} was refused: {why}", ticket.request.tool)),
        )
    }
}

impl From<RunError> for Refusal {
    fn from(error: RunError) -> Self {
        Self::Fatal(error)
    }
}

impl From<ToolError> for Refusal {
    fn from(error: ToolError) -> Self {
        error.into_output().map_or_else(Self::Fatal, |output| Self::Refused {
            output: Box::new(output),
            stop: None,
        })
    }
}

impl Gate {
    pub(super) fn declare<'a>(&'a self, ticket: Ticket<'_>) -> Result<Declared<'a>, ToolError> {
        let cut_off = || {
            ToolError::invalid(
                "the arguments were cut off by the token limit, so nothing ran; send less at a time",
            )
        };
        let tool = self
            .tools
            .bind(&ticket.request.tool, ticket.request.arguments.as_deref().ok_or_else(cut_off)?)?;
        Ok(Declared { intent: tool.intent(&self.run)?, tool })
    }

    /// `stopped` is what an earlier call of the batch ended in.
    pub(super) fn admit<'a>(
        &self,
        ticket: Ticket<'a>,
        declared: Result<Declared<'a>, ToolError>,
        stopped: Option<&Stop>,
    ) -> Result<Admitted<'a>, Refusal> {
        self.run.catch_up()?;
        self.check_interrupt()?;
        if let Some(stop) = stopped {
            let is_approved =
                declared.as_ref().is_ok_and(|call| self.run.is_granted(&call.intent.effects));
            if stop.reason != Reason::Denied || !is_approved {
                return Err(ToolError::new(
                    ErrorKind::Blocked,
                    format!("not run, because {}", stop.detail),
                )
                .into());
            }
        }
        self.check_budget(ticket.caller)?;

        let declared = declared?;
        let Intent { target, effects, runs_checks } = &declared.intent;
        let must_ask = match self.run.policy().decide(&ticket.request.tool, effects) {
            Decision::Allow => false,
            Decision::Ask => !self.run.is_granted(effects),
            Decision::Deny(denial) => return Err(Refusal::denied(ticket, denial)),
        };
        let edits = declared.tool.edits(&self.run)?;
        if !edits.places().all(|place| effects.contains(&Effect::Write(place.clone()))) {
            return Err(ToolError::new(
                ErrorKind::StaleFileRevision,
                "a link changed while the call was being judged",
            )
            .into());
        }
        if must_ask {
            let diff = self.run.secrets().mask(&edits.diff()).into_owned();
            self.approve(
                ticket,
                &Approval { tool: &ticket.request.tool, target, effects, diff: &diff },
            )?;
        }

        let mut checkpoint = None;
        if declared.intent.mutates() {
            if !runs_checks && !self.run.read(|state| state.has_mutated) {
                self.take_baseline(ticket)?;
            }
            let inside = edits.places().filter(|place| matches!(place, Place::Inside(_)));
            checkpoint = Some(self.run.checkpoint(inside.map(Place::path))?);
        }
        Ok(Admitted { ticket, declared, edits, checkpoint })
    }

    fn check_interrupt(&self) -> Result<(), Refusal> {
        self.run
            .cancel()
            .raised()
            .map_or(Ok(()), |cause| Err(Refusal::stopping(ErrorKind::Interrupted, cause.into())))
    }

    fn check_budget(&self, caller: Caller) -> Result<(), Refusal> {
        let limits = self.run.limits();
        let allowed = self.run.read(|state| match caller {
            Caller::Model => {
                limits.allow_call(&state.spent).and_then(|()| state.repeats.allow_more())
            }
            Caller::Runtime => limits.hold(&state.spent),
        });
        allowed.map_err(|stop| match stop.reason.outcome() {
            Outcome::BudgetExceeded => Refusal::stopping(ErrorKind::BudgetExceeded, stop),
            _ => Refusal::stopping(ErrorKind::Blocked, stop),
        })
    }

    fn approve(&self, ticket: Ticket<'_>, approval: &Approval<'_>) -> Result<(), Refusal> {
        let answer = self.run.seek_approval(&*self.approver, ticket.id, approval)?;
        self.check_interrupt()?;
        match answer.ok_or(Refusal::Unanswered)? {
            Answer::Once | Answer::ForRun => Ok(()),
            Answer::No => Err(Refusal::denied(ticket, "the user said no")),
        }
    }

    /// Runs the checks on the starting files, just before the first call that could change them. A run that only
    /// reads never pays for it.
    fn take_baseline(&self, ticket: Ticket<'_>) -> Result<(), Refusal> {
        let Intent { target, effects, .. } = self.run.checks_intent(|_| true);
        match self.run.policy().decide("run_checks", &effects) {
            _ if effects.is_empty() => return Ok(()),
            Decision::Allow => {}
            Decision::Ask if self.approver.is_present() => {
                self.approve(
                    ticket,
                    &Approval { tool: "run_checks", target: &target, effects: &effects, diff: "" },
                )?;
            }
            // The verdict does not rest on the baseline, so it is no reason to hold up an allowed call.
            Decision::Ask | Decision::Deny(_) => return Ok(()),
        }
        self.run.run_checks_once(&effects, self.run.tree()?)?;
        self.check_interrupt()
    }
}
