//! Undo and redo.

mod result;

use std::io;
use std::path::Path;

use probatum_core::Restore;
use probatum_workspace::{ChangesOutsideTree, LeftAlone};

use self::result::{Conflict, ExternalCall, NotCovered};
use crate::changes::masked_outside;
use crate::{Changes, Failure, OpenRun, RestoreMode, RestoreOutcome, RunView, text};

pub use self::result::RestoreResult;

/// What an undo or a redo came to.
pub struct RestoreReport<'a> {
    pub run: &'a RunView,
    pub restore: Restore,
    pub mode: RestoreMode,
    pub restored: RestoreOutcome,
    /// What it changes, and what of the run's it cannot cover outside the tree.
    pub changes: Changes<'a>,
    pub is_blocked: bool,
}

impl OpenRun {
    pub fn restore(
        &self,
        restore: Restore,
        mode: RestoreMode,
    ) -> Result<RestoreReport<'_>, Failure> {
        let run = self.gate.run();
        let restored = run.restorer().restore(restore, mode)?;
        let is_blocked = restored.restoration.has_conflicts() && !mode.skip_conflicts;
        let (rebuilt, pushed) =
            (restored.uncovered.rebuilt.clone(), restored.uncovered.pushed.clone());
        let outside = ChangesOutsideTree { rebuilt, pushed, ..restored.restoration.outside() };
        let changes = Changes {
            files: restored.restoration.changes(),
            outside: masked_outside(outside, run.secrets()),
            secrets: run.secrets().clone(),
            content: run.content(),
        };
        Ok(RestoreReport { run, restore, mode, restored, changes, is_blocked })
    }
}

impl RestoreReport<'_> {
    pub fn left_alone(&self, conflicts: bool) -> impl Iterator<Item = (&Path, LeftAlone)> {
        let all = self.restored.restoration.left_alone.iter();
        all.map(|(path, reason)| (path.as_path(), *reason))
            .filter(move |(_, reason)| (*reason != LeftAlone::NotKept) == conflicts)
    }

    pub fn to_result(&self) -> io::Result<RestoreResult> {
        let RestoreOutcome { is_applied, uncovered, .. } = &self.restored;
        let conflicts = self.left_alone(true).map(|(path, reason)| Conflict {
            path: text::masked(path, self.run.secrets()),
            reason,
        });
        let external = uncovered.external_calls.iter().map(|(id, call)| ExternalCall {
            call_id: *id,
            tool: call.tool.clone(),
            target: call.target.clone(),
        });

        Ok(RestoreResult {
            run_id: self.run.id(),
            applied: *is_applied,
            files: self.changes.to_json(self.mode.dry_run)?,
            changed_ignored: self.changes.outside.ignored_paths(),
            changed_git: self.changes.outside.git.clone(),
            conflicts: conflicts.collect(),
            not_covered: NotCovered {
                not_kept: self
                    .left_alone(false)
                    .map(|(path, _)| text::masked(path, self.run.secrets()))
                    .collect(),
                ignored: self.changes.outside.rebuilt.clone(),
                git_history: uncovered.git_history,
                pushed: self.changes.outside.pushed.clone(),
                external: external.collect(),
            },
        })
    }
}
