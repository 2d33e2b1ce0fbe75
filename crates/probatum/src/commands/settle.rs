//! `probatum approve` and `probatum reconcile`: a person's word on what a paused run waits for.

use std::io::Write;

use probatum_core::{Answer, CallId, Finding, RunState, Sanitised};
use probatum_gate::Journal;
use serde_json::{Value, json};

use crate::failure::Failure;
use crate::machine::Machine;
use crate::recorded;
use crate::ui::text;

pub(super) fn approve(
    here: &Machine,
    name: &str,
    call: Option<CallId>,
    tests: &[String],
    deny: bool,
    json: bool,
) -> Result<(), Failure> {
    let journal = if tests.is_empty() {
        recorded::for_answering(here, name)?
    } else {
        recorded::own(here, name)?
    };
    let (answer, word) = if deny { (Answer::No, "Denied") } else { (Answer::Once, "Approved") };
    if !tests.is_empty()
        || call.is_none() && journal.read(|state| state.calls.awaiting_approval().next().is_none())
    {
        let tests = journal.review(tests, !deny)?;
        let fields = json!({ "run_id": journal.id(), "tests": tests, "approved": !deny });
        let names: Vec<_> = tests.iter().map(Sanitised::as_str).collect();
        return confirm(
            &journal,
            &format!("{word} the change to {}", names.join(", ")),
            json.then_some(fields),
        );
    }
    let (call_id, question) = journal.approve(call, answer)?;
    let fields = json!({ "run_id": journal.id(), "call_id": call_id, "approved": !deny });
    let said = format!("{word} {call_id}: {}", text::shorten(question.target.as_str(), 160));
    confirm(&journal, &said, json.then_some(fields))
}

pub(super) fn reconcile(
    here: &Machine,
    name: &str,
    call_id: CallId,
    finding: Finding,
    json: bool,
) -> Result<(), Failure> {
    let journal = recorded::own(here, name)?;
    journal.reconcile(call_id, finding)?;
    let fields = json!({ "run_id": journal.id(), "call_id": call_id, "finding": finding });
    let said = match finding {
        Finding::Committed => {
            format!("Recorded that {call_id} took effect. It will not run again.")
        }
        Finding::NotRun => format!("Recorded that {call_id} had no effect. It may run again."),
    };
    confirm(&journal, &said, json.then_some(fields))
}

fn confirm(journal: &Journal, said: &str, json: Option<Value>) -> Result<(), Failure> {
    let next = if journal.read(RunState::is_hosted) {
        "Tell the chat to make its call again.".to_owned()
    } else {
        format!("Go on with: probatum resume {}", journal.id())
    };
    let for_a_person = || format!("{}\n{next}", text::line(said));
    Ok(writeln!(
        anstream::stdout(),
        "{}",
        json.map_or_else(for_a_person, |fields| fields.to_string())
    )?)
}
