//! What a run has changed, with secrets masked.

use std::io;
use std::path::PathBuf;

use probatum_core::{ContentStore, RunState, Secrets, Span};
use probatum_workspace::{Change, ChangesOutsideTree};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Environment, text};

pub struct Changes<'a> {
    pub files: Vec<Change>,
    pub outside: ChangesOutsideTree,
    pub secrets: Secrets,
    pub content: &'a dyn ContentStore,
}

#[derive(Serialize, JsonSchema)]
pub struct FileChange {
    path: PathBuf,
    #[schemars(extend("enum" = ["added", "deleted", "modified"]))]
    status: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    added: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    removed: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    diff: Option<String>,
}

impl<'a> Changes<'a> {
    /// What the run did within `spans`.
    pub fn of(
        environment: &Environment,
        state: &RunState,
        spans: &[Span],
        content: &'a dyn ContentStore,
    ) -> io::Result<Self> {
        let secrets = environment.secrets_of(state, content);
        let outside = masked_outside(ChangesOutsideTree::of(spans, content)?, &secrets);
        Ok(Self { files: probatum_workspace::changes(spans, content)?, outside, secrets, content })
    }

    pub fn patch(&self, change: &Change) -> io::Result<String> {
        Ok(change.masked_patch(self.content, &self.secrets)?.text)
    }

    pub fn to_json(&self, with_diffs: bool) -> io::Result<Vec<FileChange>> {
        let file = |change: &Change| {
            let patch =
                with_diffs.then(|| change.masked_patch(self.content, &self.secrets)).transpose()?;
            Ok(FileChange {
                path: text::masked(&change.path, &self.secrets),
                status: change.status(),
                added: patch.as_ref().map(|patch| patch.added),
                removed: patch.as_ref().map(|patch| patch.removed),
                diff: patch.map(|patch| patch.text),
            })
        };
        self.files.iter().map(file).collect()
    }
}

pub(crate) fn masked_outside(changes: ChangesOutsideTree, secrets: &Secrets) -> ChangesOutsideTree {
    let mask =
        |texts: Vec<String>| texts.iter().map(|text| secrets.mask(text).into_owned()).collect();
    ChangesOutsideTree {
        ignored: changes
            .ignored
            .iter()
            .map(|(path, status)| (text::masked(path, secrets), *status))
            .collect(),
        git: mask(changes.git),
        pushed: mask(changes.pushed),
        rebuilt: changes.rebuilt.iter().map(|path| text::masked(path, secrets)).collect(),
    }
}
