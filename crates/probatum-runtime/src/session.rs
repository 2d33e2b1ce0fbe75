//! A run whose caller makes one call at a time and waits for each result, as an MCP host does.

use probatum_core::{CallKey, Caller, Claim, Reason, Standing, Stop};
use serde_json::Value;

use crate::{CallResult, Catalogue, OpenRun, RunError};

impl OpenRun {
    /// Makes a call with `tools`. A `finish` that leaves no job running also ends and seals the run, until more work
    /// opens it again. A later call with the same `key` gets the same result.
    pub fn call(
        &self,
        caller: Caller,
        tools: Catalogue,
        tool: &str,
        arguments: Value,
        key: Option<CallKey>,
    ) -> Result<CallResult, RunError> {
        let run = self.gate.run();
        run.recover_if_cut_short()?;
        let earlier = run.read(|state| state.calls.claim);
        let (id, mut result) = self.gate.offering(tools).call(caller, tool, arguments, key)?;
        let (latest, has_ended) = run.read(|state| (state.calls.claim, state.ending.is_some()));
        if let Some((_, claim)) = latest.filter(|(by, _)| latest != earlier || *by == id) {
            // An earlier process may have died between a result and its seal.
            if latest != earlier || !has_ended {
                self.conclude(claim)?;
            }
            result.advice = self.advice(claim.standing).or(result.advice);
        }
        run.pause_for_git_tampering().map_or(Ok(()), |pause| run.close(pause, ""))?;
        Ok(result)
    }

    fn conclude(&self, claim: Claim) -> Result<(), RunError> {
        let run = self.gate.run();
        if run.cancel().raised().is_some() || run.read(|state| !state.running_jobs.is_empty()) {
            return Ok(());
        }
        if claim.standing == Standing::Accepted {
            self.gate.give_up(|_, _| true)?;
        }
        let stop = match claim.standing {
            Standing::Blocked => Stop::new(Reason::Blocked, "the host says that it cannot go on"),
            _ => Stop::new(Reason::Completed, ""),
        };
        run.close(stop, &run.content().get_text(claim.summary)?)
    }

    /// What only the owner can do next.
    fn advice(&self, standing: Standing) -> Option<String> {
        let run = self.view().id();
        match standing {
            Standing::InReview => Some(format!(
                "Ask the owner to read `probatum show {run}` and run `probatum approve {run}`, and then finish again"
            )),
            Standing::Accepted if self.project.worktree.is_some() => Some(format!(
                "The changes are in a worktree, and not yet in the owner's files. Tell them that \
                 `probatum diff {run}` shows the changes, and `probatum apply {run}` takes them"
            )),
            _ => None,
        }
    }

    /// Ends the session's jobs and its waiting calls. It does no more work until [`Self::lift_stop`].
    pub fn stop(&self) -> Result<(), RunError> {
        let run = self.gate.run();
        run.recover_if_cut_short()?;
        if run.read(|state| state.ending.is_some() && state.running_jobs.is_empty()) {
            return Ok(());
        }
        run.reopen()?;
        self.gate.give_up(|_, _| true)?;
        run.close(Stop::new(Reason::Aborted, "the owner stopped it"), "")
    }

    pub fn lift_stop(&self) -> Result<(), RunError> {
        if self.view().is_stopped() { self.gate.run().reopen() } else { Ok(()) }
    }

    /// Lets other processes own the run. Nothing may be done with it until [`Self::reclaim`].
    pub fn release(&self) {
        self.gate.run().release();
    }

    pub fn reclaim(&self) -> Result<(), RunError> {
        self.gate.run().reclaim()
    }
}
