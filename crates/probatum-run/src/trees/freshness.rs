//! Lets no check's result outlive a change outside the tree. The write logs tell of the run's own. For anyone else's,
//! the files' change times are looked at before a result is relied on.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use probatum_core::{Author, Check, Event, TreeId, WritesOutsideTree};

use super::Trees;
use crate::RunError;

/// What this process knows of the checks' own writes.
#[derive(Default)]
pub(crate) struct CheckWrites {
    pub harmless: HarmlessWrites,
    made_by_checks: HashSet<PathBuf>,
    /// The latest check has changed an ignored file that no check made, and that another may have read.
    has_changed_an_input: bool,
    /// The checks that have not run since.
    behind: BTreeSet<String>,
}

impl CheckWrites {
    /// Each file comes with whether it is new.
    pub(crate) fn note_checks_files<'a>(&mut self, files: impl Iterator<Item = (&'a Path, bool)>) {
        for (path, is_new) in files {
            self.made_by_checks.extend(is_new.then(|| path.to_owned()));
            self.has_changed_an_input |= !self.made_by_checks.contains(path);
        }
    }

    pub(crate) fn note_end_of(&mut self, check: &Check, all: &[Check]) {
        if std::mem::take(&mut self.has_changed_an_input) {
            self.behind.extend(all.iter().map(|check| check.name.clone()));
        }
        self.behind.remove(&check.name);
    }

    pub(crate) fn take_behind(&mut self) -> BTreeSet<String> {
        std::mem::take(&mut self.behind)
    }
}

/// Paths outside the tree that have changed during a round of checks. What changes in a later round too, such as a
/// server's log, would never be at rest.
#[derive(Default)]
pub(crate) struct UnsettledPaths(HashSet<PathBuf>);

impl UnsettledPaths {
    /// A directory is among them when names come and go in it.
    fn explains(&self, path: &Path) -> bool {
        let mut above = path.ancestors().filter(|above| !above.as_os_str().is_empty());
        self.0.contains(path) || above.any(|above| self.0.contains(above))
    }
}

/// The writes of this process's run that are no reason to run a check again: the checks' own, and git's refreshing of
/// its index.
#[derive(Default)]
pub(crate) struct HarmlessWrites {
    /// Each path and its directory, with when it had last been written so.
    paths: HashMap<PathBuf, SystemTime>,
    /// Until then, nothing told a check's writes from anyone else's.
    unseen_until: Option<SystemTime>,
}

impl HarmlessWrites {
    pub(crate) fn add<'a>(&mut self, paths: impl Iterator<Item = &'a Path>) {
        let now = SystemTime::now();
        self.paths.extend(
            paths.flat_map(|path| path.ancestors().take(2)).map(|path| (path.to_owned(), now)),
        );
    }

    pub(crate) fn add_everything(&mut self) {
        self.unseen_until = Some(SystemTime::now());
    }

    fn explain(&self, path: &Path, changed: SystemTime) -> bool {
        Some(changed) <= self.paths.get(path).copied().max(self.unseen_until)
    }
}

impl Trees<'_> {
    /// The files as they are now. Afterwards, any result for them is one that nothing has outdated.
    pub fn tree_for_checks(&self) -> Result<TreeId, RunError> {
        let tree = self.tree()?;
        self.outdate_stale_results(tree, &mut UnsettledPaths::default()).map(|_| tree)
    }

    /// Returns whether something outside the tree has changed since a check of `tree` began, which then joins
    /// `unsettled`.
    pub(crate) fn outdate_stale_results(
        &self,
        tree: TreeId,
        unsettled: &mut UnsettledPaths,
    ) -> Result<bool, RunError> {
        let _lock = self.lock();
        let (began_ms, timeline) = self.run.read(|state| {
            let current = state
                .checks
                .iter()
                .filter(|check| check.latest.iter().any(|it| it.applies_to(tree)));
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
            let (mut tracker, freshness) = (self.tracker.lock(), self.freshness.lock());
            let (own, unsettled) = (&freshness.harmless, &*unsettled);
            let scope = self.logs.scope(&tracker);
            tracker.find_outside(&scope, began, &|path, changed| {
                !own.explain(path, changed) && !unsettled.explains(path)
            })
        };
        let has_changed = !changed.is_empty();
        unsettled.0.extend(changed);
        if has_changed {
            let outside =
                WritesOutsideTree { outdates_checks: true, ..WritesOutsideTree::default() };
            self.ledger.record(Event::TreeObserved {
                snapshot,
                author: Author::Others,
                coverage,
                outside,
            })?;
        }
        Ok(has_changed)
    }
}
