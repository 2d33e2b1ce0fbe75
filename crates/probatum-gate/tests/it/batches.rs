//! Which of a model's calls run, and what the others are told.

use probatum_core::{ApprovalAnswer, CallId, Caller, ErrorKind, Reason};
use probatum_gate::Request;
use serde_json::json;

use crate::Fixture;

impl Fixture {
    fn request<const N: usize>(&self, tools: [&str; N]) -> [CallId; N] {
        tools.map(|tool| {
            let request = Request { tool: tool.to_owned(), arguments: Some("{}".to_owned()) };
            self.gate.request(Caller::Model, &request).unwrap()
        })
    }

    fn work(&self) -> Option<Reason> {
        self.gate.work().unwrap().map(|stop| stop.reason)
    }

    fn errors<const N: usize>(&self, calls: [CallId; N]) -> [Option<ErrorKind>; N] {
        calls.map(|id| self.gate.result(id).unwrap().error_kind())
    }
}

#[test]
fn intent_is_on_record_before_the_effect() {
    let fixture = Fixture::new(|_| ());
    let calls = fixture.request(["look", "change"]);
    assert_eq!(fixture.work(), None);
    let seen = calls.map(|id| json!(fixture.gate.result(id).unwrap())["recorded_effects"].take());
    assert_eq!(seen, [json!(["read"]), json!(["write"])]);
}

#[test]
fn a_denied_call_never_runs_and_blocks_the_rest_of_its_batch() {
    let fixture = Fixture::new(|_| ());
    let calls = fixture.request(["look", "fetch", "change"]);
    assert_eq!(fixture.work(), Some(Reason::Denied));
    assert_eq!(fixture.errors(calls), [None, Some(ErrorKind::Denied), Some(ErrorKind::Blocked)]);
    assert_eq!(*fixture.executions.lock(), ["look"]);
}

#[test]
fn a_call_that_needs_approval_stays_open_and_runs_once_after_the_answer() {
    let fixture = Fixture::new(|_| ());
    let calls = fixture.request(["send", "look"]);
    assert_eq!(fixture.work(), Some(Reason::ApprovalRequired));
    assert_eq!(fixture.gate.run().read(|state| state.calls.open.len()), 2);
    assert!(fixture.executions.lock().is_empty());

    fixture.gate.run().recorder().approve(None, ApprovalAnswer::Once, None).unwrap();
    assert_eq!([fixture.work(), fixture.work()], [None, None]);
    assert_eq!(fixture.errors(calls), [None, None]);

    fixture.request(["send"]);
    assert_eq!(fixture.work(), Some(Reason::ApprovalRequired));
    assert_eq!(*fixture.executions.lock(), ["send", "look"]);
}

#[test]
fn a_spent_budget_refuses_all_but_a_hosts_free_tool() {
    let fixture = Fixture::new(|terms| terms.limits.max_tool_calls = 2);
    let calls = fixture.request(["look", "change", "change"]);
    assert_eq!(fixture.work(), Some(Reason::MaxToolCalls));
    assert_eq!(fixture.errors(calls), [None, None, Some(ErrorKind::BudgetExceeded)]);

    let calls = ["look", "finish"].map(|tool| fixture.call(tool, json!({}), None).0);
    assert_eq!(fixture.errors(calls), [Some(ErrorKind::BudgetExceeded), None]);
    assert_eq!(*fixture.executions.lock(), ["look", "change", "finish"]);
}

#[test]
fn a_call_with_bad_arguments_never_runs_and_stops_nothing() {
    let fixture = Fixture::new(|_| ());
    let bad = [None, Some("{"), Some("[]"), Some(r#"{"numbers":["x"]}"#), Some(r#"{"other":1}"#)];
    let calls = bad.map(|json| {
        let request = Request { tool: "change".to_owned(), arguments: json.map(str::to_owned) };
        fixture.gate.request(Caller::Model, &request).unwrap()
    });
    fixture.request(["look"]);
    assert_eq!(fixture.work(), None);
    assert_eq!(fixture.errors(calls), [Some(ErrorKind::InvalidArguments); 5]);
    assert_eq!(*fixture.executions.lock(), ["look"]);
}
