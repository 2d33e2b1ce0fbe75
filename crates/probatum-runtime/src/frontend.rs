//! What a front door gives the runtime: who watches a run, and who answers its questions.

use std::sync::Arc;

use probatum_core::{ApprovalReply, EffectFinding, Mode, RunState, Sanitised, Suspicion};
use probatum_gate::{Approver, Blocker};
use probatum_run::Observer;
use probatum_store::Entry;

use crate::{CallToApprove, Message, Pending, Review, RiskDescription, RunView, StreamUpdate};

/// Every method may be left out. A question that gets no answer stays on record, and pauses the run.
pub trait Frontend: Send + Sync {
    /// A new event, once it is stored. `state` includes it.
    fn event(&self, _entry: &Entry, _state: &RunState) {}

    /// What the model is saying, before that is on record.
    fn stream(&self, _streamed: StreamUpdate<'_>) {}

    /// Something went wrong, and the run goes on without it.
    fn warn(&self, _warning: &str) {}

    /// Whether there is anyone to ask.
    fn is_present(&self) -> bool {
        false
    }

    fn approve(
        &self,
        _approval: &CallToApprove<'_>,
        _risk: &RiskDescription,
    ) -> Option<ApprovalReply> {
        None
    }

    /// Whether one question may cover a call and the checks that run before it. A person reads all of a question,
    /// where a program may go by the tool's name.
    fn takes_joint_questions(&self) -> bool {
        false
    }

    /// The mode that the person wants now, if they can change it while the run works.
    fn mode(&self) -> Option<Mode> {
        None
    }

    /// Takes the person's wish to begin planning, or to end it.
    fn planning(&self) -> Option<bool> {
        None
    }

    /// Whether the changes to these tests are accepted.
    fn review(&self, _reviews: &[Review]) -> Option<bool> {
        None
    }

    /// Whether this code is accepted.
    fn review_code(&self, _suspicions: &[Suspicion]) -> Option<bool> {
        None
    }

    /// The person's answer to the model's question.
    fn answer(&self, _question: &str, _options: &[Sanitised]) -> Option<String> {
        None
    }

    /// Whether a call that was cut short took effect.
    fn reconcile(&self, _call: &Pending) -> Option<EffectFinding> {
        None
    }

    /// Takes the oldest thing that the person has said unasked.
    fn message(&self) -> Option<Message> {
        None
    }
}

/// Nobody watches, and nobody answers.
pub struct Unattended;

impl Frontend for Unattended {}

/// A front end, as the ledger and the gate know it.
pub(crate) struct FrontendAdapter(pub Arc<dyn Frontend>);

impl Observer for FrontendAdapter {
    fn event(&self, entry: &Entry, state: &RunState) {
        self.0.event(entry, state);
    }
}

impl Approver for FrontendAdapter {
    fn is_present(&self) -> bool {
        self.0.is_present()
    }

    fn ask(&self, approval: &CallToApprove<'_>, risk: &RiskDescription) -> Option<ApprovalReply> {
        self.0.approve(approval, risk)
    }

    fn takes_joint_questions(&self) -> bool {
        self.0.takes_joint_questions()
    }

    fn mode(&self) -> Option<Mode> {
        self.0.mode()
    }

    fn planning(&self) -> Option<bool> {
        self.0.planning()
    }

    fn review(&self, reviews: &[Review]) -> Option<bool> {
        self.0.review(reviews)
    }

    fn review_code(&self, suspicions: &[Suspicion]) -> Option<bool> {
        self.0.review_code(suspicions)
    }

    fn answer(&self, question: &str, options: &[Sanitised]) -> Option<String> {
        self.0.answer(question, options)
    }

    fn message(&self) -> Option<Message> {
        self.0.message()
    }

    fn explain(&self, run: &RunView, blocker: &Blocker) -> String {
        let id = run.id();
        match blocker {
            Blocker::Approval(call) if run.is_hosted() => format!(
                "nothing was done: this call needs the owner's approval. Ask them to run \
                 `probatum approve {id} --call {call}`, and then make the identical call again"
            ),
            Blocker::Approval(_) => {
                "nothing was done: this call needs approval, which a script cannot wait for. \
                                     Make it directly"
                    .to_owned()
            }
            Blocker::UnknownEffect(call, target) => format!(
                "{call} (`{target}`) was cut short, and nothing shows whether it took effect. Nothing can change \
                 until the owner runs `probatum reconcile {id} {call} --as committed`, or `--as not-run`"
            ),
            Blocker::Stopped => {
                "nothing was done: the owner has stopped this session. Tell the user, and only if \
                                 they ask you to go on, resume it with work_on_project"
                    .to_owned()
            }
        }
    }
}
