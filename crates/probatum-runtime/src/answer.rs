//! Records a person's answer to what a run waits for.

use std::sync::Arc;

use probatum_core::{Answer, CallId, Digest, Finding, RunId, RunState, Sanitised, TreeId};
use schemars::JsonSchema;
use serde::Serialize;

use crate::failure::Failure;
use crate::project::Project;
use crate::{RunRecord, text};

/// The answer to a call's approval, or to a review of changed tests.
#[derive(Serialize, JsonSchema)]
pub struct Settled {
    run_id: RunId,
    #[serde(skip_serializing_if = "Option::is_none")]
    call_id: Option<CallId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tests: Option<Vec<Sanitised>>,
    approved: bool,
    #[serde(skip)]
    /// What was recorded, and what comes next.
    pub in_words: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Reconciled {
    run_id: RunId,
    call_id: CallId,
    finding: Finding,
    #[serde(skip)]
    /// What was recorded, and what comes next.
    pub in_words: String,
}

impl Project {
    /// A session's question can be answered while one of its calls is at work, so that needs no ownership.
    fn record_for_answer(&self, run: RunId) -> Result<RunRecord, Failure> {
        let visit = RunRecord::visit(Arc::clone(self.store()?), run)?;
        let is_asking = visit
            .read(|state| state.is_hosted() && state.calls.awaiting_approval().next().is_some());
        if is_asking { Ok(visit) } else { self.run_record(run) }
    }

    pub fn run_record(&self, run: RunId) -> Result<RunRecord, Failure> {
        Ok(RunRecord::open(Arc::clone(self.store()?), run)?)
    }

    /// Answers `call` if it still asks about `subject`, and returns whether it did.
    pub fn answer_exactly(
        &self,
        run: RunId,
        call: CallId,
        subject: Digest,
        answer: Answer,
    ) -> Result<bool, Failure> {
        let run_record = self.record_for_answer(run)?;
        let is_asked = run_record
            .read(|state| Some(state.calls.open.get(&call)?.awaits.as_ref()?.subject))
            == Some(subject);
        Ok(is_asked.then(|| run_record.approve(Some(call), answer)).transpose()?.is_some())
    }

    /// Settles the review if it is still about `tree`, and returns whether it did.
    pub fn review_exactly(
        &self,
        run: RunId,
        tree: TreeId,
        is_accepted: bool,
    ) -> Result<bool, Failure> {
        let run_record = self.run_record(run)?;
        let is_asked = run_record.read(|state| state.judgement.iter().any(|it| it.tree == tree));
        Ok(is_asked.then(|| run_record.review(&[], is_accepted)).transpose()?.is_some())
    }

    /// Answers for `call` or for `tests`, or else for the one thing that the run waits on.
    pub fn answer(
        &self,
        run: RunId,
        call: Option<CallId>,
        tests: &[String],
        approved: bool,
    ) -> Result<Settled, Failure> {
        let run_record =
            if tests.is_empty() { self.record_for_answer(run)? } else { self.run_record(run)? };
        let (answer, word) =
            if approved { (Answer::Once, "Approved") } else { (Answer::No, "Denied") };
        let run_id = run_record.id();
        if !tests.is_empty()
            || call.is_none()
                && run_record.read(|state| state.calls.awaiting_approval().next().is_none())
        {
            let tests = run_record.review(tests, approved)?;
            let names: Vec<_> = tests.iter().map(Sanitised::as_str).collect();
            let in_words =
                confirm(&run_record, &format!("{word} the change to {}", names.join(", ")));
            return Ok(Settled { run_id, call_id: None, tests: Some(tests), approved, in_words });
        }
        let (call_id, question) = run_record.approve(call, answer)?;
        let target = text::shorten(question.target.as_str(), 160);
        let in_words = confirm(&run_record, &format!("{word} {call_id}: {target}"));
        Ok(Settled { run_id, call_id: Some(call_id), tests: None, approved, in_words })
    }

    pub fn reconcile(
        &self,
        run: RunId,
        call_id: CallId,
        finding: Finding,
    ) -> Result<Reconciled, Failure> {
        let run_record = self.run_record(run)?;
        run_record.reconcile(call_id, finding)?;
        let said = match finding {
            Finding::Committed => {
                format!("Recorded that {call_id} took effect. It will not run again.")
            }
            Finding::NotRun => format!("Recorded that {call_id} had no effect. It may run again."),
        };
        Ok(Reconciled {
            run_id: run_record.id(),
            call_id,
            finding,
            in_words: confirm(&run_record, &said),
        })
    }
}

fn confirm(run_record: &RunRecord, said: &str) -> String {
    let next = if run_record.read(RunState::is_hosted) {
        "Tell the chat to make its call again.".to_owned()
    } else {
        format!("Go on with: probatum resume {}", run_record.id())
    };
    format!("{}\n{next}", text::line(said))
}
