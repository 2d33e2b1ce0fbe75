//! Brings what has changed in a run's worktree into the person's own files.

use std::collections::BTreeMap;
use std::path::PathBuf;

use probatum_core::Event;
use probatum_workspace::{Change, Conflict, Merge, Workspace};

use super::Restorer;
use crate::RunError;

pub struct AppliedWorktree {
    /// The person's directory.
    pub project: PathBuf,
    /// What has changed there. Nothing has, where a conflict held everything back.
    pub changes: Vec<Change>,
    pub conflicts: BTreeMap<PathBuf, Conflict>,
    pub is_applied: bool,
}

impl Restorer<'_> {
    /// A plan compares each file with what is wanted of it, so one that was cut short is completed by the next.
    pub fn apply(&self, with_conflicts: bool) -> Result<AppliedWorktree, RunError> {
        let worktree =
            self.run.policy().worktree.as_ref().ok_or(RunError::NoWorktree(self.run.id()))?;
        let project = worktree.in_original(self.run.workspace.root());
        let target = Workspace::open(&project)?;
        let _turn = self.trees.lock_project()?.ok_or(RunError::Interrupted)?;
        let _targets_turn = self
            .run
            .recorder
            .store
            .lock_project(&project, &self.run.cancel)?
            .ok_or(RunError::Interrupted)?;
        self.reverse_unfinished_swap()?;
        self.complete_restore()?;
        self.recovery.recover()?;

        let spans = self.run.read(|state| state.timeline.unapplied().to_vec());
        let Merge { mut plan, conflicts } = Merge::plan(&target, &spans, self.run.content())?;
        if !conflicts.is_empty() && !with_conflicts {
            return Ok(AppliedWorktree {
                project,
                changes: Vec::new(),
                conflicts,
                is_applied: false,
            });
        }
        self.ledger
            .record_durably(Event::ApplyStarted { plan: plan.store(self.logs.archive())? })?;
        plan.apply(&target, self.logs.archive(), None).map_err(RunError::PartlyApplied)?;
        if let Some(path) = plan.left_alone.keys().next() {
            let cause = std::io::Error::other(format!("{} was saved just then", path.display()));
            return Err(RunError::PartlyApplied(cause));
        }
        let named =
            conflicts.keys().map(|path| self.run.secrets().sanitise(&path.to_string_lossy()));
        self.ledger.record_durably(Event::ApplyFinished { conflicts: named.collect() })?;
        Ok(AppliedWorktree { project, changes: plan.changes(), conflicts, is_applied: true })
    }
}
