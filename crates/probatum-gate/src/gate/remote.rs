//! What a session needs whose caller and owner are far away: a result that can be had again, and a stop.

use probatum_core::{CallKey, ErrorKind, Reach, Reason, Stop};
use serde_json::Value;

use super::Gate;
use crate::{Output, RunError};

/// A call that has its result on record.
pub struct Earlier {
    pub result: Value,
    /// Later calls may have changed something.
    pub is_overtaken: bool,
    /// No look since has found the files changed.
    pub has_same_files: bool,
}

impl Gate {
    /// The call that was made under `key`, if it has ended.
    pub fn earlier(&self, key: CallKey) -> Result<Option<Earlier>, RunError> {
        let found = self.run.read(|state| {
            let id = *state.calls.by_key.get(&key)?;
            let call = state.calls.past.get(&id).filter(|call| call.result.is_some())?;
            let is_overtaken = state.calls.past.range(id..).skip(1).any(|(_, later)| {
                later.parent != Some(id)
                    && self.tools.reach(later.tool.as_str()) >= Some(Reach::Calls)
            });
            let claim = state.calls.claim.filter(|(by, _)| *by == id).map(|(_, claim)| claim);
            Some((id, is_overtaken, call.ended_at == state.timeline.spans.len(), claim))
        });
        let Some((id, is_overtaken, has_same_files, claim)) = found else { return Ok(None) };
        let mut result = self.result(id)?;
        if let Some(claim) = claim.filter(|_| has_same_files && !is_overtaken) {
            // Its process may have died between the result and the seal.
            if self.run.read(|state| state.ending.is_none()) {
                self.conclude(claim)?;
            }
            self.advise(claim.standing, &mut result);
        }
        Ok(Some(Earlier { result, is_overtaken, has_same_files }))
    }

    /// Ends the session's jobs and its waiting calls. It does no more work until it is resumed.
    pub fn stop(&self) -> Result<(), RunError> {
        self.run.recover_if_cut_short()?;
        if self.run.read(|state| state.ending.is_some() && state.running_jobs.is_empty()) {
            return Ok(());
        }
        self.run.reopen()?;
        self.give_up(|_, _| true)?;
        self.run.close(Stop::new(Reason::Aborted, "the owner stopped it"), "")
    }

    pub fn lift_stop(&self) -> Result<(), RunError> {
        self.stopped().map_or(Ok(()), |_| self.run.reopen())
    }

    pub(super) fn stopped(&self) -> Option<Output> {
        let message = "nothing was done: the owner has stopped this session. Tell the user, and only if they ask you \
            to go on, resume it with work_on_project";
        let reason = self.run.read(|state| Some(state.ending.as_ref()?.reason));
        (self.run.is_hosted() && reason == Some(Reason::Aborted))
            .then(|| Output::default().failed(ErrorKind::Blocked, message))
    }
}
