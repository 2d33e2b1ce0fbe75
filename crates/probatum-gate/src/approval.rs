//! Asks a person, where policy wants one asked.

use probatum_core::{Answer, CallId, Digest, Effect, Event};

use crate::{Run, RunError};

/// A question for a person. It holds the whole command or diff, which the ledger does not.
#[derive(Debug)]
pub struct Approval<'a> {
    pub tool: &'a str,
    pub target: &'a str,
    pub effects: &'a [Effect],
    /// Empty unless the call edits files.
    pub diff: &'a str,
}

pub trait Approver: Send + Sync {
    /// Whether there is anyone to ask.
    fn is_present(&self) -> bool;

    /// `None` when no answer came.
    fn ask(&self, approval: &Approval<'_>) -> Option<Answer>;
}

impl Run {
    /// Whether a person has already approved these effects for the whole run.
    pub(crate) fn is_granted(&self, effects: &[Effect]) -> bool {
        let scopes = scopes(effects);
        !scopes.is_empty()
            && self.read(|state| scopes.iter().all(|scope| state.grants.contains(scope)))
    }

    /// Records the question and, if one comes, the answer.
    pub(crate) fn seek_approval(
        &self,
        approver: &dyn Approver,
        call_id: CallId,
        approval: &Approval<'_>,
    ) -> Result<Option<Answer>, RunError> {
        let target = self.secrets().sanitise(approval.target);
        self.record(Event::ApprovalRequested {
            call_id,
            target,
            scopes: scopes(approval.effects),
        })?;
        let answer = approver.is_present().then(|| approver.ask(approval)).flatten();
        if let Some(answer) = answer {
            self.record(Event::ApprovalSettled { call_id, answer })?;
        }
        Ok(answer)
    }
}

fn scopes(effects: &[Effect]) -> Vec<Digest> {
    let mut scopes: Vec<_> = effects.iter().filter_map(Effect::scope).collect();
    scopes.dedup();
    scopes
}
