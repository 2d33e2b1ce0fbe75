//! Lets no check's result outlive a change outside the tree. The write logs tell of the run's own. For anyone else's,
//! the files' change times are looked at before a result is relied on.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use probatum_core::{Author, Event, OutsideTree, TreeId};

use super::Run;
use crate::RunError;

/// The writes of this process's run that are no reason to run a check again: the checks' own, and git's refreshing of
/// its index.
#[derive(Default)]
pub(super) struct HarmlessWrites {
    /// Each path and its directory, with when it had last been written so.
    paths: HashMap<PathBuf, SystemTime>,
    /// Until then, nothing told a check's writes from anyone else's.
    unseen_until: Option<SystemTime>,
}

impl HarmlessWrites {
    pub(super) fn add<'a>(&mut self, paths: impl Iterator<Item = &'a Path>) {
        let now = SystemTime::now();
        self.paths.extend(
            paths.flat_map(|path| path.ancestors().take(2)).map(|path| (path.to_owned(), now)),
        );
    }

    pub(super) fn add_everything(&mut self) {
        self.unseen_until = Some(SystemTime::now());
    }

    fn explain(&self, path: &Path, changed: SystemTime) -> bool {
        Some(changed) <= self.paths.get(path).copied().max(self.unseen_until)
    }
}

impl Run {
    /// The files as they are now. Afterwards, any result for them is one that nothing has outdated.
    pub fn tree_for_checks(&self) -> Result<TreeId, RunError> {
        let tree = self.tree()?;
        self.outdate_stale_results(tree).map(|_| tree)
    }

    /// Returns whether something outside the tree has changed since a check of `tree` began.
    pub(super) fn outdate_stale_results(&self, tree: TreeId) -> Result<bool, RunError> {
        let _floor = self.take_floor();
        let (began_ms, timeline) = self.read(|state| {
            let current = state
                .checks
                .iter()
                .filter(|check| check.latest.iter().any(|it| it.speaks_for(tree)));
            (
                current.map(|check| check.latest_began_ms).min(),
                state.timeline.latest.zip(state.timeline.coverage),
            )
        });
        let Some((began_ms, (snapshot, coverage))) = began_ms.zip(timeline) else {
            return Ok(false);
        };
        // The record's times are rounded down.
        let began = UNIX_EPOCH + Duration::from_millis(began_ms.unsigned_abs() + 1);
        let changed = {
            let (tracker, own) = (self.tracker.lock(), self.jobs.harmless_writes.lock());
            let own = &*own;
            tracker.find_outside(&self.scope(&tracker), &|path, changed| {
                changed > began && !own.explain(path, changed)
            })
        };
        if changed.is_some() {
            let outside = OutsideTree { outdates_checks: true, ..OutsideTree::default() };
            self.record(Event::TreeObserved {
                snapshot,
                author: Author::Others,
                coverage,
                outside,
            })?;
        }
        Ok(changed.is_some())
    }
}
