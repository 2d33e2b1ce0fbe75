//! Proves from a ledger that a host did a benchmark's case through the tools.
//!
//! It takes two steps, since a script is matched by its syntax tree and nothing here can run Python. An
//! [`ProofInput`] names the scripts, and [`ProofInput::prove`] is given their trees.

#![forbid(unsafe_code)]

mod case_checks;
mod common_checks;
mod expected;
mod proof;
mod prover;
mod session;

use std::collections::{BTreeMap, HashMap};

pub use expected::{CallMode, CasePattern, Expected, ExpectedNewFiles, ExpectedTransfer};
use probatum_core::CallId;
use probatum_store::{UntrustedStore, UnusableStore};
pub use proof::{FailureCause, Finding, ProofCheckName, RuntimeProof, Status};
use prover::Prover;
use serde_json::{Value, json};
pub use session::SampleCost;
use session::Session;

/// The syntax tree of each script that parses and has no comment.
pub type SyntaxTrees = HashMap<String, String>;

pub struct ProofInput<'a> {
    expected: &'a Expected,
    evidence: Result<Evidence, FailureCause>,
}

struct Evidence {
    trace: UntrustedStore,
    session: Session,
    /// The arguments of each command that started.
    commands: BTreeMap<CallId, Value>,
}

impl<'a> ProofInput<'a> {
    pub fn of(trace: Result<UntrustedStore, UnusableStore>, expected: &'a Expected) -> Self {
        let evidence =
            trace.map_err(FailureCause::from).and_then(|trace| Evidence::read(trace, expected));
        Self { expected, evidence }
    }

    /// The scripts that the case prescribes, and those that the host ran.
    pub fn scripts(&self) -> Vec<&str> {
        let commands = self.evidence.iter().flat_map(|evidence| evidence.commands.values());
        let ran = Vec::from_iter(commands.filter_map(script));
        let wanted = self.expected.rule.scripts();
        if wanted.is_empty() || ran.is_empty() { Vec::new() } else { [wanted, ran].concat() }
    }

    /// What the sample cost, from the events alone.
    pub fn measures(&self) -> Option<SampleCost> {
        self.evidence.as_ref().ok().map(|evidence| evidence.session.measures())
    }

    /// `trees` is `None` where the scripts could not be parsed.
    pub fn prove(&self, trees: Option<&SyntaxTrees>) -> RuntimeProof {
        let mut proof = RuntimeProof::new();
        let evidence = self.evidence.as_ref().map_err(|flaw| *flaw);
        let read = evidence
            .and_then(|evidence| Ok((evidence, trees.ok_or(FailureCause::UnparsedScript)?)));
        proof.note(ProofCheckName::Evidence, read.map(drop));
        if let Ok((evidence, trees)) = read {
            proof.fixture_identity = evidence.session.identity();
            let mut prover = Prover::new(evidence, self.expected, trees);
            for &check in self.expected.checks.iter().skip(1) {
                proof.note(check, prover.check(check));
            }
        }
        proof
    }
}

impl Evidence {
    fn read(trace: UntrustedStore, expected: &Expected) -> Result<Self, FailureCause> {
        let runs = trace.runs()?;
        let run = match (runs.as_slice(), expected.session) {
            ([], _) | ([_], None) => return Err(FailureCause::NoEvidence),
            ([only], Some(named)) if *only == named => named,
            _ => return Err(FailureCause::CallOutsideSession),
        };
        let session = Session::of(trace.records(run)?)?;
        let started = session.calls.iter().filter(|call| call.is_command());
        let commands = started
            .map(|call| Ok((call.id, open(&trace, call.arguments)?)))
            .collect::<Result<_, FailureCause>>()?;
        Ok(Self { trace, session, commands })
    }
}

fn open(trace: &UntrustedStore, body: Option<probatum_core::Body>) -> Result<Value, FailureCause> {
    let bytes = trace.body(body.ok_or(FailureCause::NoEvidence)?)?;
    serde_json::from_slice(&bytes).map_err(|_| FailureCause::UnreadableEvidence)
}

/// The source of a `python3 -c` that `exec` was given. A program at any other path could be anything.
fn script(arguments: &Value) -> Option<&str> {
    match arguments["argv"].as_array()?.as_slice() {
        [program, flag, source] if json!([program, flag]) == json!(["python3", "-c"]) => {
            source.as_str()
        }
        _ => None,
    }
}
