//! `probatum verify`

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use probatum_core::Cancel;
use probatum_render::proof;
use probatum_render::text::{self, BAD, GOOD, WARY, paint};
use probatum_runtime::{
    Environment, Failure, ProofFindings, RerunResult, VerifyRequest, VerifyStatus,
};
use serde_json::json;

use crate::cli::VerifyFlags;
use crate::signals;

pub(super) fn verify(
    environment: &Arc<Environment>,
    directory: &Path,
    VerifyFlags { proof, key, tree, rerun }: VerifyFlags,
    json: bool,
) -> Result<ExitCode, Failure> {
    let cancel = if rerun { signals::abort()? } else { Cancel::default() };
    let request = VerifyRequest { proof, key, tree, rerun };
    let findings = ProofFindings::of(environment, directory, &request, &cancel)?;
    let report = if json { json!(findings.to_result()).to_string() } else { to_words(&findings) };
    // The exit code is the answer, whether or not anyone still reads.
    writeln!(anstream::stdout(), "{report}").ok();
    Ok((findings.status() as u8).into())
}

fn to_words(findings: &ProofFindings) -> String {
    let (style, title, detail) = match (findings.status(), &findings.proof) {
        (VerifyStatus::Refused, _) => (BAD, "✗ Refused", findings.problems.join("; ")),
        (_, None) => (WARY, "! Not proven", "the run has not ended, so it has no seal".into()),
        (VerifyStatus::Proven, Some(proof)) => (GOOD, "✓ Intact, proven", proof::gist(proof)),
        (VerifyStatus::NotProven, Some(proof)) => {
            (WARY, "! Intact, not proven", proof::gist(proof))
        }
    };
    let headline = format!("{}: {detail}", paint(style, title));
    let Some(proof) = &findings.proof else { return headline };
    let trust = match findings.is_pinned {
        true => "the key that --key names".to_owned(),
        false => paint(WARY, "the signer was not checked, and could be anyone; --key does that"),
    };
    let (files, unverified) = match &findings.checkout {
        Some(checkout) => (checkout.describe(), text::quote_some(&checkout.unverified)),
        None => ("not compared with any checkout; --tree does that".to_owned(), Vec::new()),
    };
    let verified = [
        ("Signer", vec![proof.signer.to_string(), trust]),
        ("Files", vec![files]),
        ("Unverified", unverified),
        ("Rerun", findings.reruns.iter().map(RerunResult::describe).collect()),
    ];
    headline + &text::sections(proof::sections(proof).into_iter().chain(verified))
}
