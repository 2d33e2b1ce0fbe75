//! Starts a run on a change that is already there. Both sides are snapshots, and every check runs in a view.

use std::path::PathBuf;
use std::time::SystemTime;

use probatum_core::{Author, Check, DriverKind, Event, RunState, WritesOutsideTree};
use probatum_workspace::{Revision, ScanMode, is_dependency_or_cache};

use crate::{RunError, RunView, Verifier};

/// How far back a person's answers are looked for.
const MOST_RUNS_SEARCHED: u32 = 50;

pub struct ExistingChange {
    pub base: Revision,
    /// `None` stands for the files as they are.
    pub head: Option<Revision>,
    /// What the checkout's rules ignore and the base's do not. No view gets it as an ignored file.
    pub newly_ignored: Vec<PathBuf>,
}

impl RunView {
    pub fn judges_existing_change(&self) -> bool {
        self.terms.driver.kind == DriverKind::Check
    }
}

impl Verifier<'_> {
    /// Records the base as the starting files, and the head as the final ones.
    pub(crate) fn observe_change(&self, change: &ExistingChange) -> Result<(), RunError> {
        let (project, content) = (self.run.workspace(), self.run.content());
        let mut tracker = self.trees.tracker.lock();
        change.newly_ignored.iter().for_each(|path| _ = tracker.pin(path));
        let scanned_at = SystemTime::now();
        let checkout = tracker.scan(project, content, ScanMode::Quick, &self.run.cancel)?;
        self.views.note_checkout(checkout, scanned_at);
        let base = change.base.snapshot(project, checkout, content)?;
        let head = change
            .head
            .as_ref()
            .map_or(Ok(checkout), |it| it.snapshot(project, checkout, content))?;
        change.head.iter().flat_map(Revision::paths).for_each(|path| _ = tracker.cover(path));
        tracker.fix_at(head, content)?;
        let coverage = tracker.store_coverage(content)?;
        drop(tracker);
        for (snapshot, author) in [(base, Author::Others), (head, Author::Run)] {
            let outside = WritesOutsideTree::default();
            self.ledger.record(Event::TreeObserved { snapshot, author, coverage, outside })?;
        }
        self.repeat_answers()
    }

    /// What the checkout has built may be of other sources than a view's, so it is built again there.
    pub(crate) fn build_for_other_commit(&self) -> Option<Check> {
        let left_out =
            self.run.judges_existing_change().then(|| self.trees.tracker.lock().left_out())?;
        let mut paths = left_out.iter().map(|path| self.run.workspace().root().join(path));
        let has_output =
            paths.any(|it| it.is_dir() && !it.ends_with(".git") && !is_dependency_or_cache(&it));
        has_output.then(|| self.build_script()).flatten()
    }

    /// Takes over what a person has said of the same change, in the latest run in which they said anything.
    fn repeat_answers(&self) -> Result<(), RunError> {
        let sides = |state: &RunState| state.timeline.first.map(|it| it.tree).zip(state.tree());
        let (store, own) = (self.run.recorder.store(), self.run.read(sides));
        let runs = store.runs(Some(self.run.workspace().root()), MOST_RUNS_SEARCHED)?;
        let is_a_check = |id: &_| {
            store
                .terms(*id)
                .is_ok_and(|it| it.is_some_and(|it| it.driver.kind == DriverKind::Check))
        };
        let states =
            runs.iter().map(|run| run.id).filter(is_a_check).filter_map(|id| store.state(id).ok());
        let mut answers = states.filter(|state| sides(state) == own).map(|state| state.answers());
        let latest = answers.find(|all| !all.is_empty()).unwrap_or_default();
        latest.into_iter().try_for_each(|answer| self.ledger.record(answer))
    }
}
