//! Runs the checks on other files, at the project's own path so that installed dependencies work. The files are
//! swapped as an undo swaps them: recorded first, and put back by whoever comes after a crash.

use std::fs;

use probatum_core::{Check, Event, Snapshot, Trial};
use probatum_workspace::Restoration;

use super::Run;
use crate::{RunError, ToolError};

/// What becomes of a file that has changed while it stood in.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Foreign {
    /// It is most likely the check's own doing, so it is moved to the run's directory.
    Displace,
    /// After a crash, it is most likely a person's.
    Keep,
}

impl Run {
    /// Does nothing if a file has changed since `now` was taken.
    pub(super) fn try_checks(
        &self,
        checks: &[&Check],
        trial: Trial,
        now: Snapshot,
        files: Snapshot,
    ) -> Result<(), ToolError> {
        let mut plan = Restoration::swap(&self.workspace, now, files, self.archive())?;
        if plan.has_conflicts() || self.cancel.raised().is_some() {
            return Ok(());
        }
        self.record_durably(Event::TrialStarted { trial, plan: plan.store(self.archive())? })?;
        let mut attempt = || {
            plan.apply(&self.workspace, self.archive(), None)?;
            let mut checks = checks.iter().filter(|_| !plan.has_conflicts());
            checks.try_for_each(|check| self.run_check(check, files.tree, Some(trial)).map(drop))
        };
        let attempted = attempt();
        self.end_trial(Foreign::Displace)?;
        self.jobs.freshness.lock().harmless.add(plan.results().map(|(path, _)| path));
        attempted
    }

    /// Puts the project's own files back, if others stand in for them.
    pub(super) fn end_trial(&self, foreign: Foreign) -> Result<(), RunError> {
        let Some(plan) = self.read(|state| state.timeline.trial) else { return Ok(()) };
        self.stop_jobs();
        let (mut back, changed) =
            Restoration::load(plan, self.content())?.reversed(&self.workspace)?;
        let shelf = self
            .journal
            .store
            .run_directory(self.id())
            .join(format!("displaced-{}", self.read(|state| state.seq)));
        for path in &changed {
            match foreign {
                Foreign::Keep => back.spare(path),
                Foreign::Displace => {
                    fs::create_dir_all(shelf.join(path).with_file_name(""))?;
                    fs::copy(self.workspace.root().join(path), shelf.join(path))?;
                }
            }
        }
        back.apply(&self.workspace, self.archive(), None).map_err(RunError::PartlyRestored)?;
        let displaced = shelf.exists().then(|| self.secrets().sanitise(&shelf.to_string_lossy()));
        self.record_durably(Event::TrialFinished { displaced })
    }
}
