//! Keeps the run's secrets in step with the project's files.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Once;

use parking_lot::Mutex;
use probatum_core::{Place, Policy, Secrets};
use probatum_workspace::{SearchDepth, SecretFiles};

use crate::write_logs::WriteLogs;
use crate::{Jobs, RunView};

pub(crate) struct LearnerState {
    files: Mutex<SecretFiles>,
    /// The secrets of plain words that the project has been searched for.
    plain_values: Mutex<BTreeSet<String>>,
    dependencies_learnt: Once,
    /// The directories outside the project whose secrets have been learnt, each with its secret files.
    searched: Mutex<BTreeMap<PathBuf, Vec<PathBuf>>>,
}

impl LearnerState {
    pub(crate) fn new(project: &Path) -> Self {
        let files = SecretFiles::below(project).into();
        Self {
            files,
            plain_values: Mutex::default(),
            dependencies_learnt: Once::new(),
            searched: Mutex::default(),
        }
    }
}

#[derive(Clone, Copy)]
pub struct SecretLearner<'a> {
    pub(crate) run: &'a RunView,
    pub(crate) jobs: Jobs<'a>,
    pub(crate) logs: WriteLogs<'a>,
    pub(crate) state: &'a LearnerState,
}

impl SecretLearner<'_> {
    /// Learns what the project's `.env` files and their kind hold now. Returns the values that are new.
    pub fn learn_secrets(&self, extent: SearchDepth) -> Vec<String> {
        // Held to the end, so that no parallel call shows a file whose values are yet to be learnt.
        let mut files = self.state.files.lock();
        let learn = |(path, text): (_, String)| {
            learn_file(self.run.secrets(), self.run.policy(), &Place::Inside(path), &text)
        };
        let news = files.changed(extent).into_iter().flat_map(learn).collect();
        let plain = self.run.secrets().plain_values();
        let unchecked = plain.difference(&self.state.plain_values.lock()).cloned().collect();
        self.run.secrets().treat_as_ordinary(self.run.workspace.words_among(unchecked));
        *self.state.plain_values.lock() = plain;
        news
    }

    /// The files that a command may read only with a person's consent.
    pub(crate) fn secret_files(&self) -> Vec<PathBuf> {
        let mut paths = self.state.files.lock().unstaged(&self.run.workspace);
        paths.retain(|path| !self.run.policy().reveals(&Place::Inside(path.clone())));
        let inside = paths.iter().map(|path| self.run.workspace.root().join(path));
        inside.chain(self.state.searched.lock().values().flatten().cloned()).collect()
    }

    /// For a run that is taken up again, and may have moved a `.env` in its earlier part.
    pub(crate) fn learn_replaced_secrets(&self) {
        let spans = self.run.read(|state| state.timeline.spans.clone());
        for (path, text) in self.logs.archive().replaced_secret_files(&spans) {
            learn_file(self.run.secrets(), self.run.policy(), &Place::Inside(path), &text);
        }
    }

    pub(crate) fn learn_secrets_in(&self, directory: &Path) {
        let learn = || SecretFiles::learn_once(directory, self.run.secrets());
        self.state.searched.lock().entry(directory.to_owned()).or_insert_with(learn);
    }

    /// Comes before the run first changes the project, and so fixes what its commands see of the home directory.
    pub(crate) fn learn_secrets_of_dependencies(&self) {
        self.state.dependencies_learnt.call_once(|| {
            let teach = |directory: &Path| self.learn_secrets_in(directory);
            self.jobs
                .state
                .confinement
                .dependencies(self.jobs.state.sandbox.host())
                .for_each(teach);
            let mut of_readers = self.jobs.state.confinement.clone();
            self.jobs.hold_to_reading(&mut of_readers, Vec::new());
            of_readers.dependencies(self.jobs.state.sandbox.host()).for_each(teach);
        });
    }
}

/// Has `secrets` learn from a file that is about to be shown. Returns the values that are new.
pub fn learn_file(secrets: &Secrets, policy: &Policy, place: &Place, text: &str) -> Vec<String> {
    let news = secrets.learn_file(place.path(), text);
    if policy.reveals(place) {
        secrets.reveal_all_in(text);
    }
    news
}
