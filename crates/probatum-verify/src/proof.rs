//! The in-toto statement: a run's events, and the conclusions that they must bear out.

use std::collections::BTreeMap;

use probatum_core::{Body, Digest};
use probatum_store::{PublicKey, SealedRun};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::chain::{FoldedChain, LARGEST_PART};
use crate::envelope::Envelope;
use crate::refusal::{require_known, require_within};
use crate::{Refusal, Summary};

/// In bytes.
pub const LARGEST_PROOF: usize = 64 << 20;
const STATEMENT_TYPE: &str = "https://in-toto.io/Statement/v1";
const PREDICATE_TYPE: &str = "urn:probatum:proof:v1";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Statement<Part, Predicate> {
    #[serde(rename = "_type")]
    kind: String,
    subject: Part,
    predicate_type: String,
    predicate: Predicate,
}

#[derive(Serialize, Deserialize)]
struct Predicate<Part> {
    signer: String,
    summary: Part,
    coverage: Option<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    uncommitted: UncommittedFiles,
    /// As strings, so that the bytes which were hashed outlast any tool that parses the statement.
    events: Vec<String>,
}

/// Files of the final tree that git did not have, each with its [`fingerprint`]. They only explain a mismatch, and decide
/// nothing.
pub type UncommittedFiles = BTreeMap<String, String>;

/// Long enough to notice a change, and too short to confirm a guess at the content.
pub fn fingerprint(content: Digest) -> String {
    format!("{content:.4}")
}

/// A proof that is intact.
#[derive(Debug)]
pub struct Proof {
    pub signer: PublicKey,
    pub summary: Summary,
    /// The rules for which files the final tree covers.
    pub coverage: Option<String>,
    pub uncommitted: UncommittedFiles,
}

impl Proof {
    /// The text of a run's proof. `coverage` fetches the stored rules, or withholds them.
    pub fn issue<E: From<Refusal>>(
        SealedRun { events, key, .. }: SealedRun,
        uncommitted: UncommittedFiles,
        coverage: impl FnOnce(Body) -> Result<Option<String>, E>,
    ) -> Result<String, E> {
        let chain = FoldedChain::follow(&events)?;
        let summary = Summary::of(&chain)?;
        let coverage = chain.state.timeline.coverage.map(coverage).transpose()?.flatten();
        let signer = key.public().to_string();
        let statement = Statement {
            kind: STATEMENT_TYPE.to_owned(),
            subject: subject(&summary),
            predicate_type: PREDICATE_TYPE.to_owned(),
            predicate: Predicate { signer, summary: &summary, coverage, uncommitted, events },
        };
        Ok(format!("{}\n", json!(Envelope::sign(json!(statement).to_string().as_bytes(), &key))))
    }

    /// Checks the signature and the chain, and holds all that the statement concludes against its events.
    pub fn open(text: &str, pinned: Option<PublicKey>) -> Result<Self, Refusal> {
        require_within("the proof's size in bytes", text.len(), LARGEST_PROOF)?;
        let envelope: Envelope = serde_json::from_str(text).map_err(Refusal::of_json("file"))?;
        let (payload, signers) = envelope.open()?;
        let statement: Statement<&RawValue, &RawValue> =
            serde_json::from_slice(&payload).map_err(Refusal::of_json("statement"))?;
        require_known("statement type", &statement.kind, STATEMENT_TYPE)?;
        require_known("predicate type", &statement.predicate_type, PREDICATE_TYPE)?;
        let predicate: Predicate<&RawValue> = serde_json::from_str(statement.predicate.get())
            .map_err(Refusal::of_json("predicate"))?;

        let signer = signers.into_iter().find(|key| key.to_string() == predicate.signer);
        let signer = signer.ok_or(Refusal::Resigned)?;
        if pinned.is_some_and(|pinned| pinned != signer) {
            return Err(Refusal::AnotherSigner(signer));
        }

        let chain = FoldedChain::follow(&predicate.events)?;
        let summary = Summary::of(&chain)?;
        require_same("summary", predicate.summary, &json!(summary))?;
        require_same("subject", statement.subject, &subject(&summary))?;
        let rules = predicate.coverage.as_ref().map(|rules| Body::of(rules.as_bytes()));
        if rules.is_some() && rules != chain.state.timeline.coverage {
            return Err(Refusal::contradicted("coverage"));
        }
        Ok(Self {
            signer,
            summary,
            coverage: predicate.coverage,
            uncommitted: predicate.uncommitted,
        })
    }
}

/// The final tree, then each output that exists.
fn subject(summary: &Summary) -> Value {
    let tree = json!({ "name": ".", "digest": { "probatumTree": summary.tree } });
    let outputs = summary.outputs.iter().filter_map(|output| {
        Some(json!({ "name": output.path, "digest": { "sha256": output.sha256? } }))
    });
    [tree].into_iter().chain(outputs).collect()
}

fn require_same(what: &'static str, stated: &RawValue, derived: &Value) -> Result<(), Refusal> {
    require_within("a summary's or subject's size in bytes", stated.get().len(), LARGEST_PART)?;
    let stated: Value = serde_json::from_str(stated.get()).map_err(Refusal::of_json(what))?;
    if stated == *derived {
        return Ok(());
    }
    let mut fields = derived.as_object().into_iter().flatten();
    let field = fields.find(|(name, value)| stated.get(name) != Some(value));
    Err(Refusal::contradicted(field.map_or(what, |(name, _)| name)))
}
