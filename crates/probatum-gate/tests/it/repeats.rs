//! The rows of the table of repeats that need no job.

use std::fs;

use probatum_core::{ApprovalAnswer, CallKey, Digest, ErrorKind};
use serde_json::json;

use crate::Fixture;

fn key(name: &str) -> Option<CallKey> {
    Some(CallKey(Digest::of(name)))
}

#[test]
fn a_key_gets_its_first_result_again_with_advice_once_it_is_overtaken() {
    let fixture = Fixture::new(|_| ());
    let change = |name| fixture.call("change", json!({}), key(name));
    let first = change("first");
    fixture.call("look", json!({}), None);
    assert_eq!(change("first"), first);

    assert_ne!(change("second").0, first.0);
    let (id, mut result) = change("first");
    assert!(result.advice.take().unwrap().contains("Nothing was done twice"));
    assert_eq!((id, result), first);
    assert_eq!(*fixture.executions.lock(), ["change", "look", "change"]);
}

#[test]
fn a_finished_call_is_made_anew_if_it_has_no_key_or_only_reads() {
    let fixture = Fixture::new(|_| ());
    for (tool, key) in [("change", None), ("look", key("look"))] {
        fixture.call(tool, json!({}), key);
        fixture.call(tool, json!({}), key);
    }
    assert_eq!(*fixture.executions.lock(), ["change", "change", "look", "look"]);
}

#[test]
fn a_tool_that_judges_files_runs_again_only_after_they_changed() {
    let fixture = Fixture::new(|_| ());
    let finish = || fixture.call("finish", json!({}), key("finish")).0;
    let first = finish();
    assert_eq!(finish(), first);

    fs::write(fixture.project.root.join("new"), "").unwrap();
    assert_ne!(finish(), first);
    assert_eq!(*fixture.executions.lock(), ["finish", "finish"]);
}

#[test]
fn only_the_identical_call_takes_up_an_open_one() {
    let fixture = Fixture::new(|_| ());
    let (id, waiting) = fixture.call("send", json!({ "text": "a", "numbers": [1] }), None);
    assert_eq!(waiting.error_kind(), Some(ErrorKind::ApprovalRequired));
    fixture.gate.run().recorder().approve(Some(id), ApprovalAnswer::Once, None).unwrap();

    let (_, other) = fixture.call("send", json!({ "text": "b", "numbers": [1] }), None);
    assert_eq!(other.error_kind(), Some(ErrorKind::ApprovalRequired));
    let (again, result) = fixture.call("send", json!({ "numbers": [1], "text": "a" }), None);
    assert_eq!((again, result.error_kind()), (id, None));
    assert_eq!(*fixture.executions.lock(), ["send"]);
}
