//! The loop's own rules, with a scripted model and the gate's stub tools. No process is started.
#![allow(clippy::unwrap_used)]

mod fixture;
#[path = "../../../probatum-gate/tests/it/project.rs"]
mod project;
#[path = "../../../probatum-gate/tests/it/stubs.rs"]
mod stubs;

use probatum_core::{AgentTask, Caller, Event, Flow, Reason, Retry, Step, StepAction, Template};
use probatum_model::Message;
use serde_json::json;

use fixture::{Fixture, WINDOW};

fn has_user_text(messages: &[Message], wanted: &str) -> bool {
    messages.iter().any(|it| matches!(it, Message::User { text, .. } if text.contains(wanted)))
}

#[test]
fn an_answer_with_no_call_is_judged_by_the_runtimes_own_finish() {
    let fixture = Fixture::new("[{text: Seven.}]");
    assert_eq!(fixture.start(|_| ()), Reason::Completed);
    let callers = fixture.events().into_iter().filter_map(|event| match event {
        Event::CallRequested { caller, .. } => Some(caller),
        _ => None,
    });
    assert_eq!(Vec::from_iter(callers), [Caller::Runtime]);
    assert_eq!(*fixture.executions.lock(), ["finish"]);
}

#[test]
fn an_accepted_finish_is_no_success_against_the_evidence() {
    let fixture = Fixture::new("[{text: I wrote the report.}]");
    assert_eq!(fixture.start(|terms| terms.outputs.push("report".to_owned())), Reason::Refuted);
}

#[test]
fn the_turn_limit_stops_the_run_before_another_request() {
    let fixture =
        Fixture::new("[{calls: [{tool: look}]}, {calls: [{tool: change}]}, {text: Done}]");
    assert_eq!(fixture.start(|terms| terms.limits.max_turns = 2), Reason::MaxTurns);
    assert_eq!(fixture.requests.lock().len(), 2);
    assert_eq!(*fixture.executions.lock(), ["look", "change"]);
}

#[test]
fn a_resume_repeats_no_call_and_no_turn() {
    let fixture = Fixture::new("[{calls: [{tool: change}, {tool: send}]}, {text: Done}]");
    assert_eq!(fixture.start(|_| ()), Reason::ApprovalRequired);
    assert_eq!(*fixture.executions.lock(), ["change"]);

    assert_eq!(fixture.approve_and_resume(), Reason::Completed);
    assert_eq!(*fixture.executions.lock(), ["change", "send", "finish"]);
    assert_eq!(fixture.requests.lock().len(), 2);
}

#[test]
fn a_history_too_large_for_the_window_is_compacted_and_keeps_the_users_message() {
    const TURNS: usize = 12;
    let long_turn = |number| {
        let call = json!({ "tool": "look", "arguments": { "numbers": [number] } });
        json!({ "text": "word ".repeat(WINDOW as usize / 8), "calls": [call] })
    };
    let turns = (0..TURNS).map(long_turn).chain([json!({ "text": "Done" })]);
    let fixture = Fixture::new(&json!(Vec::from_iter(turns)).to_string());
    assert_eq!(fixture.start(|_| ()), Reason::Completed);
    assert!(fixture.events().iter().any(|event| matches!(event, Event::ContextCompacted(_))));

    let requests = fixture.requests.lock();
    assert_eq!(requests.len(), TURNS + 1);
    for messages in requests.iter() {
        let words = json!(messages).to_string().matches("word ").count();
        assert!(words < WINDOW as usize, "{words} words were sent");
        assert!(has_user_text(messages, project::PROMPT));
    }
}

#[test]
fn a_workflows_finished_step_is_not_run_again_on_resume() {
    let step = |id: &str, input| {
        let task =
            AgentTask { agent: String::new(), input: Template::new(input), timeout_ms: None };
        let action = StepAction::Ask { task, retry: Retry::default() };
        Step { id: id.to_owned(), action, save_as: None }
    };
    let mut fixture = Fixture::new(
        "[{calls: [{tool: change}]}, {text: seven}, {calls: [{tool: send}]}, {text: Sent}]",
    );
    let steps = vec![step("count", "{{prompt}}"), step("tell", "Send {{text}}")];
    fixture.agents.flow = Some(Flow::Workflow(steps));
    assert_eq!(fixture.start(|_| ()), Reason::ApprovalRequired);
    fixture.requests.lock().clear();

    assert_eq!(fixture.approve_and_resume(), Reason::Completed);
    assert_eq!(*fixture.executions.lock(), ["change", "send", "finish"]);
    let is_finished_step = |event: &&Event| matches!(event, Event::StepFinished { .. });
    assert_eq!(fixture.events().iter().filter(is_finished_step).count(), 2);
    let requests = fixture.requests.lock();
    assert!(matches!(&requests[..], [only] if has_user_text(only, "Send seven")), "{requests:?}");
}
