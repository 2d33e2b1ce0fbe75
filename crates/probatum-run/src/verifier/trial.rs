//! Runs the checks on other files, at the project's own path so that installed dependencies work. The files are
//! swapped as an undo swaps them: recorded first, and put back by whoever comes after a crash.

use std::fs;

use probatum_core::{Check, Event, Snapshot, Trial};
use probatum_workspace::RestorePlan;

use super::Verifier;
use crate::{RunError, ToolError};

/// What becomes of a file that has changed while it stood in.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum EditsInTrial {
    /// It is most likely the check's own doing, so it is moved to the run's directory.
    Displace,
    /// After a crash, it is most likely a person's.
    Keep,
}

impl Verifier<'_> {
    /// Does nothing if a file has changed since `now` was taken.
    pub(crate) fn try_checks(
        &self,
        checks: &[&Check],
        trial: Trial,
        now: Snapshot,
        files: Snapshot,
    ) -> Result<(), ToolError> {
        let mut plan = RestorePlan::swap(&self.run.workspace, now, files, self.logs.archive())?;
        if plan.has_conflicts() || self.run.cancel.raised().is_some() {
            return Ok(());
        }
        self.ledger.record_durably(Event::TrialStarted {
            trial,
            plan: plan.store(self.logs.archive())?,
        })?;
        let mut attempt = || {
            plan.apply(&self.run.workspace, self.logs.archive(), None)?;
            let mut checks = checks.iter().filter(|_| !plan.has_conflicts());
            checks.try_for_each(|check| self.run_check(check, files.tree, Some(trial)).map(drop))
        };
        let attempted = attempt();
        self.end_trial(EditsInTrial::Displace)?;
        self.trees.freshness.lock().harmless.add(plan.results().map(|(path, _)| path));
        attempted
    }

    /// Puts the project's own files back, if others stand in for them.
    pub(crate) fn end_trial(&self, edits: EditsInTrial) -> Result<(), RunError> {
        let Some(plan) = self.run.read(|state| state.timeline.trial) else { return Ok(()) };
        self.jobs.stop_jobs();
        let (mut back, changed) =
            RestorePlan::load(plan, self.run.content())?.reversed(&self.run.workspace)?;
        let displaced_directory = self
            .run
            .recorder
            .store
            .run_directory(self.run.id())
            .join(format!("displaced-{}", self.run.read(|state| state.seq)));
        for path in &changed {
            match edits {
                EditsInTrial::Keep => back.spare(path),
                EditsInTrial::Displace => {
                    fs::create_dir_all(displaced_directory.join(path).with_file_name(""))?;
                    fs::copy(self.run.workspace.root().join(path), displaced_directory.join(path))?;
                }
            }
        }
        back.apply(&self.run.workspace, self.logs.archive(), None)
            .map_err(RunError::PartlyRestored)?;
        let displaced = displaced_directory
            .exists()
            .then(|| self.run.secrets().sanitise(&displaced_directory.to_string_lossy()));
        self.ledger.record_durably(Event::TrialFinished { displaced })
    }
}
