//! A proof in words, for a terminal and for Markdown. Whatever the proof supplied stands in a code span.

use crate::text::{name_of, quote, quote_some};
use std::fs;
use std::path::Path;

use jiff::Timestamp;
use probatum_core::{Enforcement, SecurityFinding, Verdict};
use probatum_runtime::{ExportResult, Failure};
use probatum_verify::{CheckSummary, GuardState, Proof, Summary};
use schemars::JsonSchema;
use serde::Deserialize;

use super::text;

pub fn gist(Proof { summary, .. }: &Proof) -> String {
    match summary.verdict {
        Verdict::Proven if summary.checks.iter().any(|check| check.ok == Some(false)) => {
            "the checks passed on the final files, but for tests that were red at the start"
                .to_owned()
        }
        Verdict::Proven => {
            let passed = summary.checks.iter().filter_map(|check| check.tests.as_ref());
            crate::summary::strength(summary.evidence, passed, summary.shown_by.len())
        }
        other => format!("the verdict is {}", name_of(other)),
    }
}

pub fn markdown(proof: &Proof) -> String {
    let title = if proof.summary.verdict == Verdict::Proven { "Proven" } else { "Not proven" };
    let mut page = format!("### {title}: {}\n\n", gist(proof));
    let signer = ("Signer", vec![quote(proof.signer)]);
    for (title, rows) in sections(proof).into_iter().chain([signer]) {
        match rows.as_slice() {
            [] => {}
            [row] => page += &format!("- **{title}:** {row}\n"),
            rows => page += &format!("- **{title}:**\n  - {}\n", rows.join("\n  - ")),
        }
    }
    page + "\nThis report is not signed; `probatum verify` checks the run's proof. Passing checks do not show that the code is correct.\n"
}

pub fn sections(Proof { summary, .. }: &Proof) -> Vec<(&'static str, Vec<String>)> {
    let Summary { run_id, tree_before, tree, .. } = summary;
    let time =
        |ms| Timestamp::from_millisecond(ms).map(|at| format!("{at:.0}")).unwrap_or_default();
    let run = vec![
        format!("{run_id}, {} ({})", name_of(summary.outcome), name_of(summary.reason)),
        format!("{} to {}", time(summary.started_ms), time(summary.finished_ms)),
        format!("Probatum {} on {}", quote(&summary.version), quote(&summary.platform)),
    ];
    let outputs = summary.outputs.iter().map(|output| match output.sha256 {
        Some(hash) => format!("{} has the SHA-256 {hash}", quote(&output.path)),
        None => format!("{} is missing", quote(&output.path)),
    });
    let finding = |finding: &SecurityFinding| {
        format!("{}: {}", name_of(finding.kind), quote(&finding.detail))
    };
    let suspicion =
        |it: &probatum_core::Suspicion| quote(format!("{}:{} {}", it.path, it.line, it.detail));
    let findings = summary.security_findings.iter().map(finding);
    vec![
        ("Caution", cautions(summary)),
        ("Lacking", quote_some(&summary.shortfalls)),
        ("Checks", summary.checks.iter().map(check).collect()),
        ("Tests", tests(summary)),
        (
            "Code",
            text::at_most(text::MOST_QUOTED, summary.suspicions.iter().map(suspicion).collect()),
        ),
        ("Outputs", text::at_most(text::MOST_QUOTED, outputs.collect())),
        ("Waived", summary.waivers.iter().map(name_of).collect()),
        (
            "Unconfined",
            quote_some(&Vec::from_iter(
                summary.unconfined_servers.iter().map(|name| format!("the MCP server {name}")),
            )),
        ),
        ("Findings", text::at_most(text::MOST_QUOTED, findings.collect())),
        ("Tree", vec![format!("{tree}, from {tree_before:.12}")]),
        ("Sandbox", vec![sandbox(summary)]),
        ("Granted", quote_some(&summary.grants.phrases())),
        (
            "Reached",
            quote_some(&Vec::from_iter(summary.hosts_reached.iter().map(ToString::to_string))),
        ),
        match summary.result_only {
            true if summary.provider.as_str() == "check" => ("Model", Vec::new()),
            true => ("Wrapped", vec![quote(&summary.model)]),
            false => ("Model", vec![quote(format!("{}/{}", summary.provider, summary.model))]),
        },
        ("Run", run),
    ]
}

fn cautions(summary: &Summary) -> Vec<String> {
    let cautions = [
        (summary.simulated, "the model was simulated"),
        (summary.result_only, "another agent did the work, and only its result was observed"),
        (summary.key_exposed, "the key was exposed: the run's commands could have signed this"),
    ];
    cautions.into_iter().filter(|(holds, _)| *holds).map(|(_, words)| words.to_owned()).collect()
}

fn check(check: &CheckSummary) -> String {
    let word = |ok| match ok {
        Some(true) => "passed",
        Some(false) => "failed",
        None => "not run",
    };
    let counts = match (&check.tests, check.ok) {
        (Some(tally), _) => format!(" ({tally})"),
        (None, Some(_)) => " (by its exit code alone)".to_owned(),
        (None, None) => String::new(),
    };
    let flaky = if check.flaky { ", flaky: only on a retry" } else { "" };
    let (command, before, after) =
        (quote(&check.terms.command), word(check.ok_before), word(check.ok));
    format!("{command} before: {before} → after: {after}{counts}{flaky}")
}

fn tests(summary: &Summary) -> Vec<String> {
    let guard = match summary.guard {
        GuardState::Holds => "no test was weakened",
        GuardState::Broken => "the guard is broken",
        GuardState::Review => "changed tests wait for a review",
        GuardState::Waived => "the guard was waived",
        GuardState::NotReached => "the guard has not compared the tests",
    };
    let shown = match summary.shown_by.as_slice() {
        [] => "no test shows the change".to_owned(),
        tests => format!("the change is shown by {}", quote_some(tests).join(", ")),
    };
    let accepted = (!summary.accepted_tests.is_empty()).then(|| {
        format!(
            "a person accepted the change to {}",
            quote_some(&summary.accepted_tests).join(", ")
        )
    });
    [guard.to_owned(), shown].into_iter().chain(accepted).collect()
}

fn sandbox(Summary { sandbox, .. }: &Summary) -> String {
    let gaps = sandbox.protections.iter().filter(|(_, how)| **how != Enforcement::Enforced);
    let gaps = gaps.map(|(what, how)| format!(", {} {}", name_of(what), name_of(how)));
    sandbox.backend.to_string() + &gaps.collect::<String>()
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ExportFormat {
    /// One signed JSON file, for `verify`
    #[default]
    Proof,
    /// A short report, for a pull request
    Markdown,
}

impl ExportFormat {
    pub fn content(self, exported: &ExportResult) -> String {
        match self {
            Self::Proof => exported.signed.clone(),
            Self::Markdown => markdown(&exported.proof),
        }
    }

    pub fn write(self, exported: &ExportResult, path: &Path) -> Result<(), Failure> {
        let written = fs::write(path, self.content(exported));
        written.map_err(|error| Failure::usage(format!("cannot write {}: {error}", path.display())))
    }
}
