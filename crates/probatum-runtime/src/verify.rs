//! Checks a proof, and on request a checkout against it.

mod checkout;
mod differences;
mod rerun;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use probatum_core::{Cancel, Verdict};
use probatum_store::{PublicKey, StoreError};
use probatum_verify::{LARGEST_PROOF, Proof, Summary};
use schemars::JsonSchema;
use serde::Serialize;

use crate::failure::Failure;
use crate::project::Project;
use crate::{Environment, text};

pub use checkout::CheckoutComparison;
pub use rerun::RerunResult;

/// In the order of their exit codes.
#[derive(Clone, Copy, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum VerifyStatus {
    Proven,
    Refused,
    NotProven,
}

pub struct VerifyRequest {
    /// A proof's file, or a run's name.
    pub proof: PathBuf,
    pub key: Option<PublicKey>,
    pub tree: Option<PathBuf>,
    pub rerun: bool,
}

/// What was found, as far as the checking got.
#[derive(Default)]
pub struct ProofFindings {
    pub proof: Option<Proof>,
    pub checkout: Option<CheckoutComparison>,
    pub reruns: Vec<RerunResult>,
    /// Why it is refused. Each is safe to show.
    pub problems: Vec<String>,
    pub is_pinned: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Verification<'a> {
    status: VerifyStatus,
    /// Why it is refused.
    problems: &'a [String],
    signer: Option<String>,
    /// Whether the signer was held to a key.
    signer_checked: bool,
    summary: Option<&'a Summary>,
    checkout: Option<&'a CheckoutComparison>,
    reruns: &'a [RerunResult],
}

/// The text of the proof in a file, or of a run. `None` for a run that has not ended.
fn load(
    environment: &Arc<Environment>,
    here: &Path,
    target: &Path,
) -> Result<Option<String>, Failure> {
    let is_run = |name: &&str| *name == "last" || name.bytes().all(|byte| byte.is_ascii_hexdigit());
    let Some(name) = target.to_str().filter(is_run).filter(|_| !target.is_file()) else {
        let mut bytes = Vec::new();
        File::open(target)
            .and_then(|file| file.take(LARGEST_PROOF as u64 + 1).read_to_end(&mut bytes))
            .map_err(|error| {
                Failure::usage(format!("cannot read {}: {error}", target.display()))
            })?;
        // Decoding could bring a file that was cut at the limit back under it.
        let encoding = encoding_rs::UTF_8;
        return Ok(Some(match bytes.len() {
            ..=LARGEST_PROOF => encoding.decode(&bytes).0.into_owned(),
            _ => encoding.decode_without_bom_handling(&bytes).0.into_owned(),
        }));
    };
    let project = Project::at(environment, here)?;
    let run = project.find_run(name)?;
    match project.store()?.sealed(run) {
        Err(StoreError::Unfinished(_)) => Ok(None),
        sealed => project.issue_proof(run, sealed?).map(Some),
    }
}

impl ProofFindings {
    pub fn of(
        environment: &Arc<Environment>,
        here: &Path,
        request: &VerifyRequest,
        cancel: &Cancel,
    ) -> Result<Self, Failure> {
        let mut check = Self { is_pinned: request.key.is_some(), ..Self::default() };
        match load(environment, here, &request.proof) {
            Ok(Some(text)) => match Proof::open(&text, request.key) {
                Ok(proof) => check.examine(proof, environment, here, request, cancel)?,
                Err(refusal) => check.problems.push(text::line(&refusal.to_string())),
            },
            Ok(None) => {}
            Err(Failure::Runtime(problem)) => check.problems.push(text::line(&problem)),
            Err(other) => return Err(other),
        }
        Ok(check)
    }

    fn examine(
        &mut self,
        proof: Proof,
        environment: &Arc<Environment>,
        here: &Path,
        request: &VerifyRequest,
        cancel: &Cancel,
    ) -> Result<(), Failure> {
        if let Some(directory) = request.tree.as_deref().or(request.rerun.then_some(here)) {
            match CheckoutComparison::of(directory, &proof, &request.proof) {
                Ok(mut checkout) => {
                    self.problems.extend(checkout.problem(directory));
                    if checkout.matches && request.rerun {
                        self.reruns = rerun::checks(
                            &Project::at(environment, directory)?,
                            &proof.summary,
                            cancel,
                        )?;
                        self.problems.extend(self.reruns.iter().filter_map(RerunResult::problem));
                        self.problems.extend(checkout.problem_after_rerun()?);
                    }
                    self.checkout = Some(checkout);
                }
                Err(Failure::Runtime(problem)) => self.problems.push(text::line(&problem)),
                Err(other) => return Err(other),
            }
        }
        self.proof = Some(proof);
        Ok(())
    }

    pub fn status(&self) -> VerifyStatus {
        match &self.proof {
            _ if !self.problems.is_empty() => VerifyStatus::Refused,
            Some(proof) if proof.summary.verdict == Verdict::Proven => VerifyStatus::Proven,
            _ => VerifyStatus::NotProven,
        }
    }

    pub fn to_result(&self) -> Verification<'_> {
        let proof = self.proof.as_ref();
        Verification {
            status: self.status(),
            problems: &self.problems,
            signer: proof.map(|proof| proof.signer.to_string()),
            signer_checked: self.is_pinned && proof.is_some(),
            summary: proof.map(|proof| &proof.summary),
            checkout: self.checkout.as_ref(),
            reruns: &self.reruns,
        }
    }
}
