//! `probatum approve` and `probatum reconcile`: a person's word on what a paused run waits for.

use probatum_core::{Answer, CallId, Finding, RunId, RunState, Sanitised};
use probatum_gate::Journal;
use schemars::JsonSchema;
use serde::Serialize;

use super::reports::print;
use crate::failure::Failure;
use crate::machine::Machine;
use crate::recorded;
use crate::ui::text;

/// The answer to a call's approval, or to a review of changed tests.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Settled {
    run_id: RunId,
    #[serde(skip_serializing_if = "Option::is_none")]
    call_id: Option<CallId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tests: Option<Vec<Sanitised>>,
    approved: bool,
    #[serde(skip)]
    in_words: String,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Reconciled {
    run_id: RunId,
    call_id: CallId,
    finding: Finding,
    #[serde(skip)]
    in_words: String,
}

impl Settled {
    pub(crate) fn record(
        here: &Machine,
        name: &str,
        call: Option<CallId>,
        tests: &[String],
        approved: bool,
    ) -> Result<Self, Failure> {
        let journal = if tests.is_empty() {
            recorded::for_answering(here, name)?
        } else {
            recorded::own(here, name)?
        };
        let (answer, word) =
            if approved { (Answer::Once, "Approved") } else { (Answer::No, "Denied") };
        let run_id = journal.id();
        if !tests.is_empty()
            || call.is_none()
                && journal.read(|state| state.calls.awaiting_approval().next().is_none())
        {
            let tests = journal.review(tests, approved)?;
            let names: Vec<_> = tests.iter().map(Sanitised::as_str).collect();
            let in_words = confirm(&journal, &format!("{word} the change to {}", names.join(", ")));
            return Ok(Self { run_id, call_id: None, tests: Some(tests), approved, in_words });
        }
        let (call_id, question) = journal.approve(call, answer)?;
        let target = text::shorten(question.target.as_str(), 160);
        let in_words = confirm(&journal, &format!("{word} {call_id}: {target}"));
        Ok(Self { run_id, call_id: Some(call_id), tests: None, approved, in_words })
    }

    pub(super) fn print(&self, json: bool) -> Result<(), Failure> {
        print(json, self, || self.in_words.clone())
    }
}

impl Reconciled {
    pub(crate) fn record(
        here: &Machine,
        name: &str,
        call_id: CallId,
        finding: Finding,
    ) -> Result<Self, Failure> {
        let journal = recorded::own(here, name)?;
        journal.reconcile(call_id, finding)?;
        let said = match finding {
            Finding::Committed => {
                format!("Recorded that {call_id} took effect. It will not run again.")
            }
            Finding::NotRun => format!("Recorded that {call_id} had no effect. It may run again."),
        };
        Ok(Self { run_id: journal.id(), call_id, finding, in_words: confirm(&journal, &said) })
    }

    pub(super) fn print(&self, json: bool) -> Result<(), Failure> {
        print(json, self, || self.in_words.clone())
    }
}

fn confirm(journal: &Journal, said: &str) -> String {
    let next = if journal.read(RunState::is_hosted) {
        "Tell the chat to make its call again.".to_owned()
    } else {
        format!("Go on with: probatum resume {}", journal.id())
    };
    format!("{}\n{next}", text::line(said))
}
