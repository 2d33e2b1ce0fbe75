//! The gate's first half: budget, policy, approval and checkpoint. Nothing here acts on the call.

use parking_lot::ReentrantMutexGuard;
use probatum_core::{
    Caller, Decision, Denial, Effect, EffectFinding, ErrorKind, Interrupt, JobId, Outcome, Place,
    Reach, Reason, Receipt, RecoveryMethod, RuntimeTool, Stop, TreeId,
};
use probatum_store::Lock;
use probatum_workspace::{ChangeSet, ScanMode, SearchDepth};
use serde::Serialize;

use super::{Gate, RequestedCall};
use crate::catalogue::ToolWithArgs;
use crate::{CallToApprove, Intent, Output, RunError, ToolError};

const PLAN_FIRST: &str =
    "not run: until the user accepts a plan, nothing may change. Propose yours with the plan tool";

/// A call whose arguments are valid and whose effects are known.
pub(super) struct DeclaredCall<'a> {
    pub tool: Box<dyn ToolWithArgs + 'a>,
    pub intent: Intent,
}

impl DeclaredCall<'_> {
    pub(super) fn only_reads(&self) -> bool {
        !self.intent.effects.is_empty() && !self.intent.mutates()
    }
}

pub(super) struct AdmittedCall<'a> {
    pub requested: &'a RequestedCall,
    pub declared: DeclaredCall<'a>,
    pub edits: ChangeSet,
    /// Where a mutating call starts from.
    pub checkpoint: Option<Checkpoint<'a>>,
    /// Its effect began before a crash, so only its result is still to be had.
    pub is_under_way: bool,
}

pub(super) struct Checkpoint<'a> {
    /// How long the run's timeline was.
    pub spans: usize,
    /// Other runs keep off the project until the call is committed.
    _turn: Lock,
    _lock: ReentrantMutexGuard<'a, ()>,
}

pub(super) enum NotAdmitted {
    /// The call gets this result, and the run may have to stop.
    Refused {
        output: Box<Output>,
        stop: Option<Stop>,
    },
    /// The call stays open until someone approves or denies it.
    Unanswered,
    Fatal(RunError),
}

#[derive(Serialize)]
struct ReconciledCallFields {
    reconciled: EffectFinding,
    message: &'static str,
    job_id: Option<JobId>,
}

impl NotAdmitted {
    pub(super) fn stopping(kind: ErrorKind, stop: Stop) -> Self {
        Self::Refused { output: Box::new(Output::failure(kind, &stop.detail)), stop: Some(stop) }
    }

    fn answered(output: Output) -> Self {
        Self::Refused { output: Box::new(output), stop: None }
    }
}

pub(super) fn denial(requested: &RequestedCall, why: impl std::fmt::Display) -> Stop {
    Stop::new(Reason::Denied, format!("{} was refused: {why}", requested.tool()))
}

impl From<RunError> for NotAdmitted {
    fn from(error: RunError) -> Self {
        Self::Fatal(error)
    }
}

impl From<ToolError> for NotAdmitted {
    fn from(error: ToolError) -> Self {
        Output::of_error(error).map_or_else(Self::Fatal, Self::answered)
    }
}

impl Gate {
    pub(super) fn declare<'a>(
        &'a self,
        requested: &RequestedCall,
    ) -> Result<DeclaredCall<'a>, ToolError> {
        self.notice_switches()?;
        let cut_off = || {
            ToolError::invalid(
                "the arguments were cut off by the token limit, so nothing ran; send less at a time",
            )
        };
        let tool = self
            .tools
            .bind(requested.tool(), requested.arguments.as_deref().ok_or_else(cut_off)?)?;
        Ok(DeclaredCall { intent: tool.intent(&self.context)?, tool })
    }

    /// `stopped` is what an earlier call of the batch ended in.
    pub(super) fn admit<'a>(
        &'a self,
        requested: &'a RequestedCall,
        declared: Result<DeclaredCall<'a>, ToolError>,
        stopped: Option<&Stop>,
    ) -> Result<AdmittedCall<'a>, NotAdmitted> {
        self.run.ledger().catch_up()?;
        self.run.learner().learn_secrets(SearchDepth::Whole);
        if let Some(edits) = self.effect_so_far(requested)? {
            let declared = declared?;
            // A checkpoint holds the project's lock, which the reads that run beside this one need too.
            let observe = || self.checkpoint(|| Ok(self.run.trees().observe(ScanMode::Quick)?));
            let checkpoint = (!declared.only_reads()).then(observe).transpose()?;
            return Ok(AdmittedCall { requested, declared, edits, checkpoint, is_under_way: true });
        }
        if requested.call.is_denied() {
            return Err(NotAdmitted::stopping(ErrorKind::Denied, self.users_denial(requested)));
        }
        if requested.call.is_overtaken {
            return Err(ToolError::new(
                ErrorKind::Blocked,
                "not run, because the user has sent a new message",
            )
            .into());
        }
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
        if !self.run.read(|state| state.calls.past.contains_key(&requested.id)) {
            self.check_budget(requested)?;
        }

        let declared = declared?;
        let Intent { target, effects, runs_checks, .. } = &declared.intent;
        let is_users = requested.call.caller == Caller::User;
        let is_work = |effect: &Effect| effect.mutates() && *effect != Effect::Supervise;
        if self.run.read(|state| state.is_planning)
            && effects.iter().any(is_work)
            && !is_users
            && requested.tool() != RuntimeTool::Finish.name()
        {
            return Err(ToolError::new(ErrorKind::Blocked, PLAN_FIRST).into());
        }
        let must_ask = match self.decide(requested, effects) {
            Decision::Allow => false,
            // Typing a command approves it.
            Decision::Ask if is_users && !runs_checks => false,
            Decision::Ask => !self.run.is_granted(effects),
            // Nothing was at stake, so the caller can look elsewhere.
            Decision::Deny(Denial::OutsideProject(place))
                if !effects.iter().any(|it| matches!(it, Effect::Write(_))) =>
            {
                let why = match declared.intent.mutates() {
                    true => "is outside the project, where no command can start; use cd",
                    false => "is outside the project, and not among what commands can read",
                };
                return Err(
                    ToolError::new(ErrorKind::OutsideProject, format!("{place} {why}")).into()
                );
            }
            Decision::Deny(denial) => {
                self.run.ledger().find_denial(requested.id, &denial)?;
                return Err(self.deny(requested, self::denial(requested, denial)));
            }
        };
        let edits = declared.tool.edits(&self.context)?;
        if !edits.places().all(|place| effects.contains(&Effect::Write(place.clone()))) {
            return Err(ToolError::new(
                ErrorKind::StaleFileRevision,
                "a link changed while the call was being judged",
            )
            .into());
        }
        let diff = must_ask.then(|| self.run.secrets().mask(&edits.diff()).into_owned());
        let writes = &if must_ask { edits.writes(self.run.secrets()) } else { Vec::new() };
        let question = diff.as_ref().map(|diff| CallToApprove {
            diff,
            writes,
            ..CallToApprove::new(requested.tool(), target, effects)
        });
        let is_first =
            declared.intent.mutates() && !runs_checks && !self.run.read(|state| state.has_mutated);
        let baseline = self.obtain_consent(requested, question, is_first)?;

        let mut checkpoint = None;
        if declared.intent.mutates() {
            checkpoint = Some(self.checkpoint(|| {
                // A parallel step may have come first after all.
                if !baseline.is_empty() && !self.run.read(|state| state.has_mutated) {
                    self.run.trees().observe(ScanMode::Quick)?;
                    self.run.verifier().start_baselines(&baseline)?;
                }
                Ok(self.run.trees().checkpoint(&edits)?)
            })?);
        }
        Ok(AdmittedCall { requested, declared, edits, checkpoint, is_under_way: false })
    }

    /// Policy's decision, but a tool that only looks may see what any command could.
    fn decide(&self, requested: &RequestedCall, effects: &[Effect]) -> Decision {
        let (jobs, only_looks) =
            (self.run.jobs(), self.tools.reach(requested.tool()) == Some(Reach::Looks));
        let is_open = |effect: &&Effect| {
            only_looks
                && matches!(effect, Effect::Read(place @ Place::Outside(_)) if jobs.readable()(place))
        };
        let judged = Vec::from_iter(effects.iter().filter(|effect| !is_open(effect)).cloned());
        self.run.decide(requested.tool(), &judged)
    }

    /// For a call that has had its effect already, its edits. Policy has spoken on such a call, and has no more to say.
    fn effect_so_far(&self, requested: &RequestedCall) -> Result<Option<ChangeSet>, NotAdmitted> {
        match (requested.call.receipt, requested.call.job) {
            (Receipt::Applied(stored), _) => {
                Ok(Some(ChangeSet::load(stored, self.run.content()).map_err(RunError::from)?))
            }
            (Receipt::Started(RecoveryMethod::Join), Some(_)) => Ok(Some(ChangeSet::default())),
            (Receipt::Started(RecoveryMethod::Drop), _) => {
                Err(NotAdmitted::answered(self.unfinished(requested)))
            }
            (Receipt::Withdrawn, _) => Err(NotAdmitted::answered(Output::failure(
                ErrorKind::StaleFileRevision,
                "the edit was interrupted, and someone has changed one of its files since; read them again",
            ))),
            (Receipt::Vouched, job_id) => {
                let message = "it was interrupted, so its result is lost. The user confirms that it took effect: do not repeat it";
                Err(NotAdmitted::answered(
                    Output::new(ReconciledCallFields {
                        reconciled: EffectFinding::Committed,
                        message,
                        job_id,
                    })
                    .with_effect()
                    .untyped(),
                ))
            }
            (Receipt::Absent | Receipt::Started(_), _) => Ok(None),
        }
    }

    /// Waits for the run's turn on the project, and then looks at it.
    fn checkpoint(
        &self,
        look: impl FnOnce() -> Result<TreeId, NotAdmitted>,
    ) -> Result<Checkpoint<'_>, NotAdmitted> {
        let lock = self.run.trees().lock();
        let Some(turn) = self.run.trees().lock_project()? else {
            let cause = self.run.cancel().raised().unwrap_or(Interrupt::Aborted);
            return Err(NotAdmitted::stopping(ErrorKind::Interrupted, cause.into()));
        };
        look()?;
        let spans = self.run.read(|state| state.timeline.spans.len());
        Ok(Checkpoint { spans, _turn: turn, _lock: lock })
    }

    pub(super) fn check_interrupt(&self) -> Result<(), NotAdmitted> {
        self.run.cancel().raised().map_or(Ok(()), |cause| {
            Err(NotAdmitted::stopping(ErrorKind::Interrupted, cause.into()))
        })
    }

    fn check_budget(&self, requested: &RequestedCall) -> Result<(), NotAdmitted> {
        let limits = self.run.limits();
        let allowed = self.run.read(|state| {
            let spent =
                state.spent.reserving(0, state.calls.ahead_of(requested.id, requested.call.lane));
            match requested.call.caller {
                Caller::Model => {
                    limits.allow_call(&spent).and_then(|()| state.repeats.allow_more())
                }
                Caller::Host | Caller::User
                    if self.tools.find(requested.tool()).is_some_and(|tool| tool.is_free) =>
                {
                    Ok(())
                }
                // A person sees a host repeat itself, and a script has its own bounds.
                Caller::Host | Caller::User | Caller::Parent(_) => limits.allow_call(&spent),
                Caller::Runtime => limits.hold(&spent),
            }
        });
        allowed.map_err(|stop| match stop.reason.outcome() {
            Outcome::BudgetExceeded => NotAdmitted::stopping(ErrorKind::BudgetExceeded, stop),
            _ => NotAdmitted::stopping(ErrorKind::Blocked, stop),
        })
    }
}
