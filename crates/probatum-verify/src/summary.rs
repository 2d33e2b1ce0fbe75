//! What a proof says of its run. Every field follows from the events.

use std::collections::BTreeSet;

use probatum_core::{
    Backend, CheckResult, CheckState, CheckTerms, Enforcement, Evidence, Isolation, Outcome,
    OutputFile, Protection, Reason, RecordedGrants, RecordedTerms, RunId, Sanitised,
    SecurityFinding, Shortfall, Suspicion, Tally, TestStatus, TreeId, Verdict, Waiver,
};
use schemars::JsonSchema;
use serde::Serialize;

use crate::Refusal;
use crate::chain::FoldedChain;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Summary {
    pub run_id: RunId,
    pub verdict: Verdict,
    /// Absent unless the verdict is `proven`, and in a proof of version 0.1.0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Evidence>,
    /// With a `proven` verdict, those that need a review were accepted or waived.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub suspicions: Vec<Suspicion>,
    pub outcome: Outcome,
    pub reason: Reason,
    pub shortfalls: Vec<Shortfall>,
    pub tree_before: TreeId,
    pub tree: TreeId,
    pub checks: Vec<CheckSummary>,
    pub guard: GuardState,
    pub shown_by: Vec<Sanitised>,
    pub accepted_tests: Vec<Sanitised>,
    pub outputs: Vec<OutputFile>,
    pub security_findings: Vec<SecurityFinding>,

    // No resume takes back what held in any part of the run.
    pub waivers: Vec<Waiver>,
    /// The MCP servers that the waiver `unconfined_server` is for.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub unconfined_servers: BTreeSet<String>,
    pub grants: RecordedGrants,
    /// Where commands and checks connected to through the proxy, each as `HOST:PORT`.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub hosts_reached: BTreeSet<Sanitised>,
    pub simulated: bool,
    /// What the run started could have read the signing key.
    pub key_exposed: bool,
    /// Another agent did the work, and none of its steps was observed.
    pub result_only: bool,

    // As they were in the run's last part.
    pub sandbox: Isolation,
    pub provider: Sanitised,
    pub model: Sanitised,
    pub version: String,
    pub platform: String,

    pub started_ms: i64,
    pub finished_ms: i64,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct CheckSummary {
    #[serde(flatten)]
    pub terms: CheckTerms,
    /// Absent where it has no result on the starting files.
    pub ok_before: Option<bool>,
    /// This and the rest are of the final files, and absent where it has no result on them.
    pub ok: Option<bool>,
    pub exit_code: Option<i32>,
    pub tests: Option<Tally>,
    pub flaky: bool,
    /// The tests whose final result the events give by name: those that show the change, and the known failures.
    #[serde(skip)]
    pub(crate) named: Vec<(Sanitised, TestStatus)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum GuardState {
    Holds,
    Broken,
    Review,
    Waived,
    /// No pass was there to look into, or the run ended before that was done.
    NotReached,
}

impl Summary {
    pub(crate) fn of(chain: &FoldedChain) -> Result<Self, Refusal> {
        let FoldedChain { run_id, state, all_terms, judgement, reason } = chain;
        let (terms, first) =
            all_terms.last().zip(state.timeline.first).ok_or(Refusal::Incomplete)?;
        let tree = judgement.tree;
        let accepted = state.reviews.iter().filter(|((of, _), accepted)| *of == tree && **accepted);
        let mut accepted_tests: Vec<_> = accepted.map(|((_, test), _)| test.clone()).collect();
        accepted_tests.sort();
        let mut waivers = Vec::new();
        for waiver in all_terms.iter().flat_map(|terms| &terms.waivers) {
            if !waivers.contains(waiver) {
                waivers.push(*waiver);
            }
        }
        Ok(Self {
            run_id: *run_id,
            verdict: judgement.verdict,
            evidence: judgement.evidence,
            suspicions: judgement.suspicions.clone(),
            outcome: reason.outcome(),
            reason: *reason,
            shortfalls: judgement.shortfalls.clone(),
            tree_before: first.tree,
            tree,
            checks: state.checks.iter().map(|check| CheckSummary::of(check, tree)).collect(),
            guard: GuardState::of(chain),
            shown_by: judgement.shown_by.clone(),
            accepted_tests,
            outputs: judgement.outputs.clone(),
            security_findings: state.findings.clone(),
            waivers,
            unconfined_servers: all_terms
                .iter()
                .flat_map(|it| it.unconfined_servers.clone())
                .collect(),
            grants: RecordedGrants::union(
                all_terms.iter().map(|terms| &terms.grants).chain([&state.calls.ever_granted]),
            ),
            hosts_reached: state.hosts_reached.clone(),
            simulated: all_terms.iter().any(|terms| terms.driver.simulated),
            key_exposed: all_terms.iter().any(exposes_key),
            result_only: all_terms.iter().any(|terms| terms.driver.kind.is_result_only()),
            sandbox: terms.sandbox.clone(),
            provider: terms.driver.provider.clone(),
            model: terms.driver.model.clone(),
            version: terms.version.clone(),
            platform: terms.platform.clone(),
            started_ms: state.started_ms,
            finished_ms: state.latest_ms,
        })
    }
}

fn exposes_key(RecordedTerms { waivers, sandbox, .. }: &RecordedTerms) -> bool {
    let hides = sandbox.protections.get(&Protection::HiddenState) == Some(&Enforcement::Enforced);
    let is_waived = waivers.contains(&Waiver::NoSandbox) || waivers.contains(&Waiver::KeyExposed);
    // With neither a backend nor a waiver, no command ran.
    is_waived || sandbox.backend != Backend::None && !hides
}

impl CheckSummary {
    fn of(check: &CheckState, tree: TreeId) -> Self {
        let passed = |result: &CheckResult| check.terms.fault(result).is_none();
        let last = check.latest.as_ref().filter(|result| result.applies_to(tree));
        let named = check.courses(tree).iter().filter(|test| {
            // A check that is not read test by test stands there under its own name.
            test.name != check.terms.name
                && !check.terms.is_hidden()
                && (test.shows_the_change() || test.is_known_failure())
        });
        Self {
            named: named.filter_map(|test| Some((test.name.clone(), test.after?))).collect(),
            terms: check.terms.clone(),
            ok_before: check.baseline.as_ref().map(passed),
            ok: last.map(passed),
            exit_code: last.and_then(|result| result.exit_code),
            tests: last.and_then(|result| result.tests.clone()),
            flaky: last.is_some_and(|result| result.flaky),
        }
    }
}

impl GuardState {
    fn of(FoldedChain { state, judgement, .. }: &FoldedChain) -> Self {
        let tree = judgement.tree;
        let mut applied =
            state.checks.iter().filter(|check| state.applies(check.terms.origin, tree)).peekable();
        if state.waives(Waiver::AllowTestChanges) {
            Self::Waived
        } else if judgement.breaches().next().is_some() {
            Self::Broken
        } else if judgement.tests_in_review().next().is_some() {
            Self::Review
        } else if applied.peek().is_some()
            && applied.all(|check| check.comparison_for(tree).is_some())
        {
            Self::Holds
        } else {
            Self::NotReached
        }
    }
}
