//! `probatum verify`

mod checkout;
mod rerun;

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;
use std::process::ExitCode;

use checkout::Checkout;
use probatum_core::{Cancel, Verdict};
use probatum_store::StoreError;
use probatum_verify::{LARGEST_PROOF, Proof, Summary};
use rerun::Rerun;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use crate::cli::VerifyFlags;
use crate::failure::Failure;
use crate::machine::Machine;
use crate::signals;
use crate::ui::proof;
use crate::ui::text::{self, BAD, GOOD, WARY, paint};

/// In the order of their exit codes.
#[derive(Clone, Copy, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "VerifyStatus")]
enum Status {
    Proven,
    Refused,
    NotProven,
}

/// What was found, as far as the checking got.
#[derive(Default)]
pub(crate) struct Findings {
    proof: Option<Proof>,
    checkout: Option<Checkout>,
    reruns: Vec<Rerun>,
    /// Why it is refused. Each is safe to show.
    problems: Vec<String>,
    is_pinned: bool,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Verification<'a> {
    status: Status,
    /// Why it is refused.
    problems: &'a [String],
    signer: Option<String>,
    /// Whether the signer was held to a key.
    signer_checked: bool,
    summary: Option<&'a Summary>,
    checkout: Option<&'a Checkout>,
    reruns: &'a [Rerun],
}

pub(super) fn verify(project: &Path, flags: &VerifyFlags, json: bool) -> Result<ExitCode, Failure> {
    let cancel = if flags.rerun { signals::abort()? } else { Cancel::default() };
    let findings = Findings::of(project, flags, &cancel)?;
    let report = if json { json!(findings.to_result()).to_string() } else { findings.to_words() };
    // The exit code is the answer, whether or not anyone still reads.
    writeln!(anstream::stdout(), "{report}").ok();
    Ok((findings.status() as u8).into())
}

/// The text of the proof in a file, or of a run. `None` for a run that has not ended.
fn load(project: &Path, target: &Path) -> Result<Option<String>, Failure> {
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
    let machine = Machine::at(project)?;
    let store = machine.store()?;
    let run = store.find_run(name, &machine.project)?;
    match store.sealed(run) {
        Err(StoreError::Unfinished(_)) => Ok(None),
        sealed => super::export::issue(&store, run, sealed?).map(Some),
    }
}

impl Findings {
    pub(crate) fn of(
        project: &Path,
        flags: &VerifyFlags,
        cancel: &Cancel,
    ) -> Result<Self, Failure> {
        let mut findings = Self { is_pinned: flags.key.is_some(), ..Self::default() };
        match load(project, &flags.proof) {
            Ok(Some(text)) => match Proof::open(&text, flags.key) {
                Ok(proof) => findings.examine(proof, project, flags, cancel)?,
                Err(refusal) => findings.problems.push(text::line(&refusal.to_string())),
            },
            Ok(None) => {}
            Err(Failure::Runtime(problem)) => findings.problems.push(text::line(&problem)),
            Err(other) => return Err(other),
        }
        Ok(findings)
    }

    fn examine(
        &mut self,
        proof: Proof,
        project: &Path,
        flags: &VerifyFlags,
        cancel: &Cancel,
    ) -> Result<(), Failure> {
        if let Some(directory) = flags.tree.as_deref().or(flags.rerun.then_some(project)) {
            match Checkout::of(directory, &proof, &flags.proof) {
                Ok(mut checkout) => {
                    self.problems.extend(checkout.problem(directory));
                    if checkout.matches && flags.rerun {
                        self.reruns =
                            rerun::checks(&Machine::at(directory)?, &proof.summary, cancel)?;
                        self.problems.extend(self.reruns.iter().filter_map(Rerun::problem));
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

    fn status(&self) -> Status {
        match &self.proof {
            _ if !self.problems.is_empty() => Status::Refused,
            Some(proof) if proof.summary.verdict == Verdict::Proven => Status::Proven,
            _ => Status::NotProven,
        }
    }

    pub(crate) fn to_result(&self) -> Verification<'_> {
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

    fn to_words(&self) -> String {
        let (style, title, detail) = match (self.status(), &self.proof) {
            (Status::Refused, _) => (BAD, "✗ Refused", self.problems.join("; ")),
            (_, None) => (WARY, "! Not proven", "the run has not ended, so it has no seal".into()),
            (Status::Proven, Some(proof)) => (GOOD, "✓ Intact, proven", proof::gist(proof)),
            (Status::NotProven, Some(proof)) => (WARY, "! Intact, not proven", proof::gist(proof)),
        };
        let headline = format!("{}: {detail}", paint(style, title));
        let Some(proof) = &self.proof else { return headline };
        let trust = match self.is_pinned {
            true => "as --key demands".to_owned(),
            false => {
                paint(WARY, "the signer was not checked, and could be anyone; --key does that")
            }
        };
        let (files, unverified) = match &self.checkout {
            Some(checkout) => (checkout.describe(), proof::quote_some(&checkout.unverified)),
            None => ("not compared with any checkout; --tree does that".to_owned(), Vec::new()),
        };
        let verified = [
            ("Signer", vec![proof.signer.to_string(), trust]),
            ("Files", vec![files]),
            ("Unverified", unverified),
            ("Rerun", self.reruns.iter().map(Rerun::describe).collect()),
        ];
        headline + &text::sections(proof::sections(proof).into_iter().chain(verified))
    }
}
