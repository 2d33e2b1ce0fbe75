//! Finds out what became of whatever was under way when the run's last process died.

use probatum_core::{Author, Event};
use probatum_workspace::{ChangeSet, RestorePlan, ScanMode};

use crate::git_watch::GitWatch;
use crate::trees::Attribution;
use crate::write_logs::WriteLogs;
use crate::{Jobs, Ledger, RunError, RunView, Trees};

#[derive(Clone, Copy)]
pub(crate) struct CrashRecovery<'a> {
    pub(crate) run: &'a RunView,
    pub(crate) ledger: Ledger<'a>,
    pub(crate) jobs: Jobs<'a>,
    pub(crate) git: GitWatch<'a>,
    pub(crate) logs: WriteLogs<'a>,
    pub(crate) trees: Trees<'a>,
}

impl CrashRecovery<'_> {
    /// Settles an interrupted edit, and records all that has changed since the last look.
    pub(crate) fn recover(&self) -> Result<(), RunError> {
        let settled = self.run.interrupted_edit().map(|(call_id, stored)| {
            let changes = ChangeSet::load(stored, self.run.content())?;
            let applied = changes.settle(&self.run.workspace).map_err(RunError::Unsettled)?;
            Ok::<_, RunError>(Event::EditSettled { call_id, applied })
        });
        let settled = settled.transpose()?;
        let jobs = self.jobs.open_jobs();
        if self.run.read(|state| state.timeline.first.is_none()) {
            self.trees.pin_outputs();
        }
        self.trees.observe_with(self.attribution_after_crash()?, &jobs, ScanMode::Thorough)?;
        self.git.sweep_git()?;
        settled.map_or(Ok(()), |event| self.ledger.record_durably(event))
    }

    /// What the run can have changed, and no write log shows.
    pub(crate) fn attribution_after_crash(&self) -> Result<Attribution, RunError> {
        let is_unlogged = self.run.read(|state| state.has_unlogged_commands)
            && !self.run.calls_without_evidence().is_empty();
        let attribution = self
            .logs
            .heartbeat_ended()
            .filter(|_| is_unlogged)
            .map(Attribution::until)
            .unwrap_or_default();
        Ok(match (self.run.read(|state| state.timeline.restoring), self.run.interrupted_edit()) {
            (Some(restoring), _) => attribution.with_written(
                Author::Restore,
                RestorePlan::load(restoring.plan, self.run.content())?.results(),
            ),
            (None, Some((_, stored))) => {
                let changes = ChangeSet::load(stored, self.run.content())?;
                attribution.with_written(
                    Author::Run,
                    changes.results().map(|(place, content)| (place.path(), content)),
                )
            }
            (None, None) => attribution,
        })
    }
}
