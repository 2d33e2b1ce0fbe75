//! The verifier's own rules, on the proof of a real run. No process is started.
#![allow(clippy::unwrap_used)]

#[path = "../../../probatum-gate/tests/it/project.rs"]
mod project;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use probatum_core::{Reason, Stop, Verdict};
use probatum_store::SecretKey;
use probatum_verify::{Proof, Refusal};
use serde_json::{Value, json};

use project::Project;

/// The proof of a run that had no checks and owed these outputs, and the key that signed it.
fn issue(outputs: &[&str]) -> (String, SecretKey) {
    let project = Project::new();
    let run = project.open(|terms| terms.outputs.extend(outputs.iter().map(|it| it.to_string())));
    run.start().unwrap();
    run.close(Stop::new(Reason::Completed, ""), "Done").unwrap();
    let sealed = run.recorder().store().sealed(run.id()).unwrap();
    let key = sealed.key.clone();
    (Proof::issue(sealed, Default::default(), |_| Ok::<_, Refusal>(None)).unwrap(), key)
}

fn another_key() -> SecretKey {
    "07".repeat(32).parse().unwrap()
}

/// Edits the statement's predicate, and opens the result. With no `signer`, the old signature stays.
fn open_edited(
    proof: &str,
    signer: Option<&SecretKey>,
    edit: impl FnOnce(&mut Value),
) -> Result<Proof, Refusal> {
    let mut envelope: Value = serde_json::from_str(proof).unwrap();
    let payload = STANDARD.decode(envelope["payload"].as_str().unwrap()).unwrap();
    let mut statement: Value = serde_json::from_slice(&payload).unwrap();
    edit(&mut statement["predicate"]);
    let payload = statement.to_string();
    envelope["payload"] = STANDARD.encode(&payload).into();
    if let Some(key) = signer {
        let message = format!("DSSEv1 28 application/vnd.in-toto+json {} {payload}", payload.len());
        let signature = STANDARD.encode(key.sign(message.as_bytes()));
        envelope["signatures"] = json!([{ "keyid": key.public().to_string(), "sig": signature }]);
    }
    Proof::open(&envelope.to_string(), None)
}

/// The run's own key signs the edit, so only the chain can give it away.
fn open_with_events(edit: impl FnOnce(&mut Vec<Value>)) -> Result<Proof, Refusal> {
    let (proof, key) = issue(&[]);
    open_edited(&proof, Some(&key), |predicate| edit(predicate["events"].as_array_mut().unwrap()))
}

macro_rules! assert_refused {
    ($opened:expr, $($refusal:tt)+) => {{
        let refusal = $opened.unwrap_err();
        assert!(matches!(&refusal, $($refusal)+), "{refusal:?}");
    }};
}

#[test]
fn a_sealed_runs_proof_opens_with_its_verdict() {
    for (outputs, verdict) in [(&[][..], Verdict::Unproven), (&["missing"], Verdict::Refuted)] {
        let (proof, key) = issue(outputs);
        let opened = Proof::open(&proof, Some(key.public())).unwrap();
        assert_eq!((opened.signer, opened.summary.verdict), (key.public(), verdict));
    }
}

#[test]
fn a_changed_event_breaks_the_chain_at_the_next() {
    let opened = open_with_events(|events| {
        let mut record: Value = serde_json::from_str(events[1].as_str().unwrap()).unwrap();
        record["time_ms"] = 1.into();
        events[1] = record.to_string().into();
    });
    assert_refused!(opened, Refusal::BrokenChain(3));
}

#[test]
fn a_dropped_or_moved_event_breaks_the_chain_where_it_was() {
    assert_refused!(open_with_events(|events| drop(events.remove(1))), Refusal::BrokenChain(2));
    assert_refused!(open_with_events(|events| events.swap(1, 2)), Refusal::BrokenChain(2));
}

#[test]
fn a_chain_without_its_last_event_is_incomplete() {
    assert_refused!(open_with_events(|events| drop(events.pop())), Refusal::Incomplete);
}

#[test]
fn only_the_pinned_key_is_accepted() {
    let (proof, key) = issue(&[]);
    let opened = Proof::open(&proof, Some(another_key().public()));
    assert_refused!(opened, Refusal::AnotherSigner(signer) if *signer == key.public());
}

#[test]
fn a_better_verdict_is_refused_whoever_signs_it() {
    let (proof, key) = issue(&[]);
    let open =
        |signer| open_edited(&proof, signer, |it| it["summary"]["verdict"] = "proven".into());
    let stranger = another_key();
    assert_refused!(open(None), Refusal::BadSignature);
    assert_refused!(open(Some(&stranger)), Refusal::Resigned);
    assert_refused!(open(Some(&key)), Refusal::Contradicted(field) if field == "verdict");
}
