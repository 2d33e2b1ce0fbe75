//! Makes a run's proof.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use probatum_core::{ContentStore, RunId, RunState, Verdict};
use probatum_store::SealedRun;
use probatum_verify::{Proof, UncommittedFiles, fingerprint};
use probatum_workspace::{Entry, GitIndex, Workspace};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Failure, Project};

const MOST_UNCOMMITTED: usize = 500;

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Exported")]
pub struct ExportResult {
    pub run_id: RunId,
    path: String,
    pub verdict: Verdict,
    /// The public key, as `verify` takes it.
    signer: String,
    #[serde(skip)]
    pub later_events: u64,
    #[serde(skip)]
    pub proof: Proof,
    /// The proof as `verify` reads it.
    #[serde(skip)]
    pub signed: String,
}

impl Project {
    /// The run's proof, as text. It is not checked.
    pub fn issue_proof(&self, run: RunId, sealed: SealedRun) -> Result<String, Failure> {
        let store = &**self.store()?;
        let state = store.state(run)?;
        let secrets = self.environment.secrets_of(&state, store);
        let mut uncommitted = self.uncommitted(&state, store).unwrap_or_default();
        uncommitted.retain(|path, _| secrets.find(path).is_empty());
        Proof::issue(sealed, uncommitted, |coverage| {
            // The rules hold whole ignore files. They are bound by their hash, so they cannot be masked, only withheld.
            let rules = store.get_text(coverage)?;
            Ok(Some(rules).filter(|rules| secrets.find(rules).is_empty()))
        })
    }

    /// What the run changed, and what git does not track.
    fn uncommitted(
        &self,
        state: &RunState,
        content: &dyn ContentStore,
    ) -> io::Result<UncommittedFiles> {
        let workspace = Workspace::open(&self.root)?;
        // An undo since the run ended changes nothing in its proof.
        let (spans, judged) = (&state.timeline.spans, state.judgement.as_ref().map(|it| it.tree));
        let spans = &spans
            [..spans.iter().rposition(|it| Some(it.to.tree) == judged).map_or(0, |at| at + 1)];
        let last =
            spans.last().map(|it| it.to).or(state.timeline.first).ok_or(io::ErrorKind::NotFound)?;
        let changes = probatum_workspace::changes(spans, content)?;
        let changed = BTreeSet::from_iter(changes.into_iter().map(|change| change.path));
        let index = GitIndex::of(&workspace);
        let is_uncommitted = |(path, _): &(PathBuf, Entry)| {
            changed.contains(path) || index.as_ref().is_some_and(|index| !index.has(path))
        };
        let files = probatum_workspace::files_in(last, content)?.into_iter().filter(is_uncommitted);
        let note = |(path, entry): (PathBuf, Entry)| {
            (path.display().to_string(), fingerprint(entry.sha256))
        };
        Ok(files.take(MOST_UNCOMMITTED).map(note).collect())
    }

    /// A proof that `verify` accepts, which is meant for `path`.
    pub fn export(&self, run_id: RunId, path: &Path) -> Result<ExportResult, Failure> {
        let sealed = self.store()?.sealed(run_id)?;
        let later_events = sealed.later_events;
        let signed = self.issue_proof(run_id, sealed)?;
        let proof = Proof::open(&signed, None)?;
        let (path, signer) = (path.to_string_lossy().into_owned(), proof.signer.to_string());
        Ok(ExportResult {
            run_id,
            path,
            verdict: proof.summary.verdict,
            signer,
            later_events,
            proof,
            signed,
        })
    }
}
