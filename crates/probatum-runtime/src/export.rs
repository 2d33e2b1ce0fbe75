//! Makes a run's proof.

use std::path::Path;

use probatum_core::{ContentStore, RunId, Verdict};
use probatum_store::SealedRun;
use probatum_verify::Proof;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Failure, Project};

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
        let secrets = self.environment.secrets_of(&store.state(run)?, store);
        Proof::issue(sealed, |coverage| {
            // The rules hold whole ignore files. They are bound by their hash, so they cannot be masked, only withheld.
            let rules = store.get_text(coverage)?;
            Ok(Some(rules).filter(|rules| secrets.find(rules).is_empty()))
        })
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
