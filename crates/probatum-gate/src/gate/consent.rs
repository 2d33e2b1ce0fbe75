//! Gets a person's consent to a call, and to the checks that run before the first change.

use probatum_core::{ApprovalAnswer, Body, Caller, Decision, Effect, ErrorKind, RuntimeTool, Stop};

use super::admit::{NotAdmitted, denial};
use super::{Gate, RequestedCall};
use crate::{CallToApprove, Output};

impl Gate {
    /// `question` is the call's own, if it needs one. Returns the checks to start on the starting files, where the
    /// call `is_first` to change them. A run that only reads never pays for those.
    pub(super) fn obtain_consent(
        &self,
        requested: &RequestedCall,
        question: Option<CallToApprove<'_>>,
        is_first: bool,
    ) -> Result<Vec<Effect>, NotAdmitted> {
        let approve_call = || question.iter().try_for_each(|it| self.approve(requested, it));
        if !is_first {
            return approve_call().map(|()| Vec::new());
        }
        let checks = self.context.checks_intent(|_| true);
        let of_checks =
            CallToApprove::new(RuntimeTool::RunChecks.name(), &checks.target, &checks.effects);
        let decision = self.run.decide(of_checks.tool, of_checks.effects);
        let is_answered = |it: &CallToApprove<'_>| self.recorded_answer(requested.id, it).is_some();
        // A person who types a command wants it run, and no question about something else.
        let is_present = self.approver.is_present() && requested.call.caller != Caller::User;
        let may_join = is_present && self.approver.takes_joint_questions();
        let joint = question
            .filter(|it| decision == Decision::Ask && !is_answered(it))
            .map(|it| CallToApprove { checks: Some(&checks), ..it })
            .filter(|joint| may_join || is_answered(joint));
        if let Some(joint) = joint {
            self.approve(requested, &joint)?;
            return Ok(checks.effects);
        }
        approve_call()?;
        match decision {
            Decision::Allow => {}
            Decision::Ask if is_present || is_answered(&of_checks) => {
                self.approve(requested, &of_checks)?
            }
            // The verdict does not rest on the baseline, so it is no reason to hold up an allowed call.
            Decision::Ask | Decision::Deny(_) => return Ok(Vec::new()),
        }
        Ok(checks.effects)
    }

    fn approve(
        &self,
        requested: &RequestedCall,
        approval: &CallToApprove<'_>,
    ) -> Result<(), NotAdmitted> {
        let _asking = self.asking.lock();
        if self.run.is_granted(&approval.all_effects()) {
            return Ok(());
        }
        if let Some(stop) = self.denial.get()
            && self.approver.is_present()
            && self.recorded_answer(requested.id, approval).is_none()
        {
            let message = "not run, because another call was refused and the run is pausing";
            let output = Box::new(Output::failure(ErrorKind::Blocked, message));
            return Err(NotAdmitted::Refused { output, stop: Some(stop.clone()) });
        }
        let answer = self.seek_approval(requested.id, approval)?;
        self.check_interrupt()?;
        match answer.ok_or(NotAdmitted::Unanswered)? {
            ApprovalAnswer::Once | ApprovalAnswer::ForRun | ApprovalAnswer::ForProject => Ok(()),
            ApprovalAnswer::No => Err(self.deny(requested, self.users_denial(requested))),
        }
    }

    pub(super) fn deny(&self, requested: &RequestedCall, stop: Stop) -> NotAdmitted {
        if requested.call.lane.is_some() && self.denial_reason(requested).is_none() {
            self.denial.get_or_init(|| stop.clone());
        }
        NotAdmitted::stopping(ErrorKind::Denied, stop)
    }

    pub(super) fn denial_reason(&self, requested: &RequestedCall) -> Option<Body> {
        self.run.read(|state| state.calls.open.get(&requested.id)?.denial_reason)
    }

    pub(super) fn users_denial(&self, requested: &RequestedCall) -> Stop {
        match self.denial_reason(requested).and_then(|it| self.run.content().get_text(it).ok()) {
            Some(reason) => denial(requested, format_args!("the user said no: {reason}")),
            None => denial(requested, "the user said no"),
        }
    }
}
