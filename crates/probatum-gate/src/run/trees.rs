//! Brings into the tree what a tool writes and what a run declares as its outputs.

use std::path::Path;

use probatum_core::{Event, OutputFile, Place, TreeId};
use probatum_workspace::{Change, ChangeSet, Scan, Tracker};

use super::Run;
use crate::RunError;

impl Run {
    /// Observes the project, with the files of `edits` brought into the tree as they are before a tool writes them.
    pub(crate) fn checkpoint(&self, edits: &ChangeSet) -> Result<TreeId, RunError> {
        self.learn_secrets_of_dependencies();
        let inside = edits.places().filter(|place| matches!(place, Place::Inside(_)));
        let paths = Vec::from_iter(inside.map(Place::path));
        paths.iter().for_each(|path| self.tracker.lock().reconsider(path));
        let tree = self.observe(Scan::Quick)?;
        // A job has git looked at when it starts.
        if edits.places().next().is_some() || !self.jobs.git.lock().is_watching() {
            self.watch_git()?;
        }
        let is_wider = self.widen(paths.into_iter(), Tracker::cover);
        if is_wider { self.observe_coverage() } else { Ok(tree) }
    }

    /// Replaces the outputs that the caller has declared.
    pub fn declare_outputs(&self, outputs: &[Place]) -> Result<(), RunError> {
        self.observe(Scan::Quick)?;
        self.record(Event::OutputsDeclared {
            paths: outputs.iter().map(Place::to_string).collect(),
        })?;
        if self.pin_outputs() {
            self.observe_coverage()?;
        }
        Ok(())
    }

    /// As [`Self::declare_outputs`], but what other steps have declared stands.
    pub fn add_outputs(&self, outputs: &[Place]) -> Result<(), RunError> {
        let _floor = self.take_floor();
        let earlier = self.read(|state| state.declared_outputs.clone());
        let earlier = earlier
            .into_iter()
            .map(|path| Place::Inside(path.into()))
            .filter(|place| !outputs.contains(place));
        self.declare_outputs(&earlier.chain(outputs.iter().cloned()).collect::<Vec<_>>())
    }

    pub(super) fn pin_outputs(&self) -> bool {
        let outputs = self.outputs();
        self.widen(
            outputs.iter().filter_map(|(_, place)| Some(place.as_ref()?.path())),
            Tracker::pin,
        )
    }

    fn widen<'a>(
        &self,
        paths: impl Iterator<Item = &'a Path>,
        add: fn(&mut Tracker, &Path) -> bool,
    ) -> bool {
        let mut tracker = self.tracker.lock();
        paths.filter(|path| add(&mut tracker, path)).count() > 0
    }

    /// The declared outputs, as the last observation found them.
    pub(super) fn output_files(&self) -> Vec<OutputFile> {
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
            self.workspace.locate(path).ok().filter(|place| matches!(place, Place::Inside(_)))
        };
        self.read(|state| {
            state.outputs().into_iter().map(|path| (path.to_owned(), locate(path))).collect()
        })
    }

    /// What this run has changed so far.
    pub fn changes(&self) -> Result<Vec<Change>, RunError> {
        self.observe(Scan::Quick)?;
        Ok(probatum_workspace::changes(&self.read(|state| state.spans().to_vec()), self.content())?)
    }
}
