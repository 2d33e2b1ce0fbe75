//! Records a person's answer to what a run waits for.

use std::sync::Arc;

use probatum_core::{
    ApprovalAnswer, ApprovalQuestion, ApprovalReply, CallId, ContentStore, Digest, DriverKind,
    EffectFinding, RunId, RunState, Sanitised, TreeId,
};
use schemars::JsonSchema;
use serde::Serialize;

use crate::failure::Failure;
use crate::project::Project;
use crate::{RunRecorder, text};

/// The answer to a call's approval, or to a review of changed tests.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Settled")]
pub struct RecordedAnswer {
    run_id: RunId,
    #[serde(skip_serializing_if = "Option::is_none")]
    call_id: Option<CallId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tests: Option<Vec<Sanitised>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(default)]
    suspicions: Vec<probatum_core::Suspicion>,
    approved: bool,
    #[serde(skip)]
    /// What was recorded, and what comes next.
    pub in_words: String,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Reconciled")]
pub struct RecordedFinding {
    run_id: RunId,
    call_id: CallId,
    finding: EffectFinding,
    #[serde(skip)]
    /// What was recorded, and what comes next.
    pub in_words: String,
}

impl Project {
    /// A session's question can be answered while one of its calls is at work, so that needs no ownership.
    fn record_for_answer(&self, run: RunId) -> Result<RunRecorder, Failure> {
        let visit = RunRecorder::visit(Arc::clone(self.store()?), run)?;
        let is_asking = visit
            .read(|state| state.is_hosted() && state.calls.awaiting_approval().next().is_some());
        if is_asking { Ok(visit) } else { self.recorder(run) }
    }

    pub fn recorder(&self, run: RunId) -> Result<RunRecorder, Failure> {
        Ok(RunRecorder::open(Arc::clone(self.store()?), run)?)
    }

    /// Answers `call` if it still asks about `subject`, and returns whether it did.
    pub fn answer_exactly(
        &self,
        run: RunId,
        call: CallId,
        subject: Digest,
        reply: ApprovalReply,
    ) -> Result<bool, Failure> {
        let recorder = self.record_for_answer(run)?;
        let is_asked = recorder
            .read(|state| Some(state.calls.open.get(&call)?.awaits.as_ref()?.subject))
            == Some(subject);
        Ok(is_asked.then(|| self.settle(&recorder, Some(call), reply)).transpose()?.is_some())
    }

    /// Settles the review if it is still about `tree`, and returns whether it did.
    pub fn review_exactly(
        &self,
        run: RunId,
        tree: TreeId,
        is_accepted: bool,
    ) -> Result<bool, Failure> {
        let recorder = self.recorder(run)?;
        let is_asked = recorder.read(|state| state.judgement.iter().any(|it| it.tree == tree));
        Ok(is_asked.then(|| recorder.review(&[], is_accepted)).transpose()?.is_some())
    }

    /// Answers for `call` or for `tests`, or else for the one thing that the run waits on.
    pub fn answer(
        &self,
        run: RunId,
        call: Option<CallId>,
        tests: &[String],
        reply: ApprovalReply,
    ) -> Result<RecordedAnswer, Failure> {
        let recorder =
            if tests.is_empty() { self.record_for_answer(run)? } else { self.recorder(run)? };
        let approved = reply.answer != ApprovalAnswer::No;
        let word = if approved { "Approved" } else { "Denied" };
        let run_id = recorder.id();
        if !tests.is_empty()
            || call.is_none()
                && recorder.read(|state| state.calls.awaiting_approval().next().is_none())
        {
            let probatum_run::Reviewed { tests, suspicions } = recorder.review(tests, approved)?;
            let places = suspicions.iter().map(|it| format!("{}:{}", it.path, it.line));
            let names = Vec::from_iter(tests.iter().map(Sanitised::to_string).chain(places));
            let in_words =
                confirm(&recorder, &format!("{word} the change to {}", names.join(", ")));
            return Ok(RecordedAnswer {
                run_id,
                call_id: None,
                tests: Some(tests),
                suspicions,
                approved,
                in_words,
            });
        }
        let (call_id, question) = self.settle(&recorder, call, reply)?;
        let grants = question.grants.phrases().into_iter().map(|grant| format!(", with {grant}"));
        let target = text::shorten(question.target.as_str(), 160) + &String::from_iter(grants);
        let in_words = confirm(&recorder, &format!("{word} {call_id}: {target}"));
        Ok(RecordedAnswer {
            run_id,
            call_id: Some(call_id),
            tests: None,
            suspicions: Vec::new(),
            approved,
            in_words,
        })
    }

    fn settle(
        &self,
        recorder: &RunRecorder,
        call: Option<CallId>,
        ApprovalReply { answer, reason }: ApprovalReply,
    ) -> Result<(CallId, ApprovalQuestion), Failure> {
        let store = self.store()?;
        let keep = |reason: String| {
            let secrets = recorder.read(|state| self.environment.secrets_of(state, &**store));
            store.put(secrets.mask(&reason).as_bytes())
        };
        let (call_id, question) = recorder.approve(call, answer, reason.map(keep).transpose()?)?;
        if answer == ApprovalAnswer::ForProject {
            Self::at(&self.environment, &store.project_of(recorder.id())?)?.remember(&question)?;
        }
        Ok((call_id, question))
    }

    pub fn reconcile(
        &self,
        run: RunId,
        call_id: CallId,
        finding: EffectFinding,
    ) -> Result<RecordedFinding, Failure> {
        let recorder = self.recorder(run)?;
        recorder.reconcile(call_id, finding)?;
        let said = match finding {
            EffectFinding::Committed => {
                format!("Recorded that {call_id} took effect. It will not run again.")
            }
            EffectFinding::NotRun => {
                format!("Recorded that {call_id} had no effect. It may run again.")
            }
        };
        Ok(RecordedFinding {
            run_id: recorder.id(),
            call_id,
            finding,
            in_words: confirm(&recorder, &said),
        })
    }
}

fn confirm(recorder: &RunRecorder, said: &str) -> String {
    let next = if recorder.read(RunState::is_hosted) {
        "Tell the chat to make its call again.".to_owned()
    } else if recorder.read(RunState::driver) == Some(DriverKind::Check) {
        "The next `probatum check` of the same files honours that.".to_owned()
    } else {
        format!("Go on with: probatum resume {}", recorder.id())
    };
    format!("{}\n{next}", text::line(said))
}
