//! Looks at the project, and records each tree that it finds. What a tool writes and what a run declares as its outputs
//! are brought into the tree first.

mod attribution;
mod freshness;
mod instructions;
mod observe;

use std::path::Path;

use parking_lot::{Mutex, ReentrantMutex, ReentrantMutexGuard};
use probatum_core::{Event, OutputFile, Place, TreeId};
use probatum_store::Lock;
use probatum_workspace::{Change, ChangeSet, ScanMode, TreeTracker};

use crate::git_watch::GitWatch;
use crate::write_logs::WriteLogs;
use crate::{Jobs, Ledger, RunError, RunView, SecretLearner};

pub(crate) use attribution::Attribution;
pub(crate) use freshness::{CheckWrites, UnsettledPaths};
pub use instructions::{InstructionFile, Instructions};

#[derive(Clone, Copy)]
pub struct Trees<'a> {
    pub(crate) run: &'a RunView,
    pub(crate) ledger: Ledger<'a>,
    pub(crate) jobs: Jobs<'a>,
    pub(crate) git: GitWatch<'a>,
    pub(crate) logs: WriteLogs<'a>,
    pub(crate) learner: SecretLearner<'a>,
    pub(crate) tracker: &'a Mutex<TreeTracker>,
    pub(crate) tree_lock: &'a ReentrantMutex<()>,
    pub(crate) freshness: &'a Mutex<CheckWrites>,
}

impl<'a> Trees<'a> {
    /// Held by the lane that is changing the project or looking at all of it, so that no look finds half a change.
    pub fn lock(&self) -> ReentrantMutexGuard<'a, ()> {
        self.tree_lock.lock()
    }

    /// Waits until no other run is changing the project. `None` if this one is interrupted first.
    pub fn lock_project(&self) -> Result<Option<Lock>, RunError> {
        Ok(self.run.recorder.store.lock_project(self.run.workspace.root(), &self.run.cancel)?)
    }

    /// The files as they are now.
    pub fn tree(&self) -> Result<TreeId, RunError> {
        self.observe(ScanMode::Thorough)
    }

    /// Whether the file is still as `change` left it, by the last look at the project.
    pub fn is_as_left_by(&self, change: &Change) -> bool {
        let now = self.tracker.lock().entry(&change.path).filter(|entry| !entry.is_directory());
        now.map(|entry| entry.sha256) == change.after.map(|entry| entry.sha256)
    }

    /// Observes the project, with the files of `edits` brought into the tree as they are before a tool writes them.
    pub fn checkpoint(&self, edits: &ChangeSet) -> Result<TreeId, RunError> {
        self.learner.learn_secrets_of_dependencies();
        let inside = edits.places().filter(|place| matches!(place, Place::Inside(_)));
        let paths = Vec::from_iter(inside.map(Place::path));
        paths.iter().for_each(|path| self.tracker.lock().reconsider(path));
        let tree = self.observe(ScanMode::Quick)?;
        // A job has git looked at when it starts.
        if edits.places().next().is_some() || !self.git.guard.lock().is_watching() {
            self.git.watch_git()?;
        }
        let is_wider = self.widen(paths.into_iter(), TreeTracker::cover);
        if is_wider { self.observe_coverage() } else { Ok(tree) }
    }

    /// Replaces the outputs that the caller has declared.
    pub fn declare_outputs(&self, outputs: &[Place]) -> Result<(), RunError> {
        self.observe(ScanMode::Quick)?;
        self.ledger.record(Event::OutputsDeclared {
            paths: outputs.iter().map(Place::to_string).collect(),
        })?;
        if self.pin_outputs() {
            self.observe_coverage()?;
        }
        Ok(())
    }

    /// As [`Self::declare_outputs`], but what other steps have declared stands.
    pub fn add_outputs(&self, outputs: &[Place]) -> Result<(), RunError> {
        let _lock = self.lock();
        let earlier = self.run.read(|state| state.declared_outputs.clone());
        let earlier = earlier
            .into_iter()
            .map(|path| Place::Inside(path.into()))
            .filter(|place| !outputs.contains(place));
        self.declare_outputs(&earlier.chain(outputs.iter().cloned()).collect::<Vec<_>>())
    }

    pub(crate) fn pin_outputs(&self) -> bool {
        let outputs = self.outputs();
        self.widen(
            outputs.iter().filter_map(|(_, place)| Some(place.as_ref()?.path())),
            TreeTracker::pin,
        )
    }

    fn widen<'p>(
        &self,
        paths: impl Iterator<Item = &'p Path>,
        add: fn(&mut TreeTracker, &Path) -> bool,
    ) -> bool {
        let mut tracker = self.tracker.lock();
        paths.filter(|path| add(&mut tracker, path)).count() > 0
    }

    /// The declared outputs, as the last observation found them.
    pub(crate) fn output_files(&self) -> Vec<OutputFile> {
        let file = |(path, place): (String, Option<Place>)| {
            let entry = place.and_then(|place| self.tracker.lock().entry(place.path()));
            OutputFile {
                path,
                sha256: entry.map(|entry| entry.sha256),
                bytes: entry.map(|entry| entry.bytes),
            }
        };
        self.outputs().into_iter().map(file).collect()
    }

    /// Each output, and where in the project it leads. A link to elsewhere, or to nothing, is no output.
    fn outputs(&self) -> Vec<(String, Option<Place>)> {
        let locate = |path: &str| {
            self.run.workspace.locate(path).ok().filter(|place| matches!(place, Place::Inside(_)))
        };
        self.run.read(|state| {
            state.outputs().into_iter().map(|path| (path.to_owned(), locate(path))).collect()
        })
    }

    /// What this run has changed so far.
    pub fn changes(&self) -> Result<Vec<Change>, RunError> {
        self.observe(ScanMode::Quick)?;
        Ok(probatum_workspace::changes(
            &self.run.read(|state| state.spans().to_vec()),
            self.run.content(),
        )?)
    }
}
