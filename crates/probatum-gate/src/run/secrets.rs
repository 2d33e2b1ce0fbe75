//! Keeps the run's secrets in step with the project's files.

use std::path::Path;

use probatum_core::{Place, Policy, Secrets};
use probatum_workspace::{Extent, SecretFiles};

use super::Run;

impl Run {
    /// Learns what the project's `.env` files and their kind hold now. Returns the values that are new.
    pub(crate) fn learn_secrets(&self, extent: Extent) -> Vec<String> {
        // Held to the end, so that no parallel call shows a file whose values are yet to be learnt.
        let mut files = self.secret_files.lock();
        let learn = |(path, text): (_, String)| {
            learn_file(self.secrets(), self.policy(), &Place::Inside(path), &text)
        };
        let news = files.changed(extent).into_iter().flat_map(learn).collect();
        let plain = self.secrets().plain_values();
        let unchecked = plain.difference(&self.plain_secrets.lock()).cloned().collect();
        self.secrets().treat_as_ordinary(self.workspace.words_among(unchecked));
        *self.plain_secrets.lock() = plain;
        news
    }

    /// For a run that is taken up again, and may have moved a `.env` in its earlier part.
    pub(super) fn learn_replaced_secrets(&self) {
        let spans = self.read(|state| state.timeline.spans.clone());
        for (path, text) in self.archive().replaced_secret_files(&spans) {
            learn_file(self.secrets(), self.policy(), &Place::Inside(path), &text);
        }
    }

    /// Comes before the run first changes the project, and so fixes what its commands see of the home directory.
    pub(super) fn learn_secrets_of_dependencies(&self) {
        self.jobs.dependencies_learnt.call_once(|| {
            let teach = |directory: &Path| SecretFiles::teach_once(directory, self.secrets());
            self.jobs.confinement.dependencies(self.jobs.sandbox.host()).for_each(teach);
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
