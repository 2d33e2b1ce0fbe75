//! The chat as the runtime knows it: shows it the events, puts its questions, and hands it what has been typed.

use std::sync::mpsc::{self, Sender};
use std::time::Duration;

use probatum_core::{ApprovalAnswer, Cancel, EffectFinding, RunState};
use probatum_render::text::{self, FAINT, STRONG, paint};
use probatum_render::{approval, pending};
use probatum_runtime::{
    CallToApprove, Frontend, Message, Pending, Review, RiskDescription, StreamUpdate,
};
use probatum_store::Entry;

use super::transcript::ACCENT;
use super::{QueuedMessages, UiEvent, UiSender};
use crate::renderer::ChatRenderer;

pub(crate) struct ChatFrontend {
    pub ui: UiSender,
    pub queued: QueuedMessages,
    pub cancel: Cancel,
    pub renderer: ChatRenderer,
}

/// It is answered in the draft, and only by a whole word and Enter. So no key of a message that is being typed just
/// then can approve anything.
pub(crate) struct Question {
    prompt: &'static str,
    /// Each with its label.
    choices: Vec<(Word, String)>,
    reply: Sender<Option<usize>>,
}

/// An answer in full. Its first letter will do.
type Word = &'static str;

impl Question {
    fn chosen(&self, draft: &str) -> Option<usize> {
        let typed = draft.trim();
        self.choices.iter().position(|(word, _)| {
            typed.eq_ignore_ascii_case(word) || typed.eq_ignore_ascii_case(&word[..1])
        })
    }

    /// Returns whether the draft was an answer.
    pub(crate) fn answer(&self, draft: &str) -> bool {
        self.chosen(draft).is_some_and(|chosen| self.reply.send(Some(chosen)).is_ok())
    }

    /// The answer above or below the one in the draft. `None` where the draft is a message.
    pub(crate) fn step(&self, draft: &str, step: isize) -> Option<&str> {
        let count = self.choices.len();
        let next = match self.chosen(draft) {
            Some(chosen) => (chosen + count).wrapping_add_signed(step) % count,
            None if !draft.is_empty() => return None,
            None if step > 0 => 0,
            None => count - 1,
        };
        Some(&self.choices[next].0[..1])
    }

    pub(crate) fn rows(&self, draft: &str) -> Vec<String> {
        let choices = self.choices.iter().enumerate().map(|(index, (word, label))| {
            let choice = format!("[{}] {}", &word[..1], text::line(label));
            match self.chosen(draft) == Some(index) {
                true => paint(ACCENT, format!("▸ {choice}")),
                false => format!("  {choice}"),
            }
        });
        let title = paint(STRONG, self.prompt) + &paint(FAINT, " · a letter, then Enter");
        std::iter::once(title).chain(choices).collect()
    }
}

impl ChatFrontend {
    /// `None` when the run is interrupted first, or the time is up.
    fn choose<T: Copy>(
        &self,
        shown: &[String],
        prompt: &'static str,
        choices: &[(Word, &str, T)],
        time_limit: Option<Duration>,
    ) -> Option<T> {
        let (reply, replies) = mpsc::channel();
        let waker = reply.clone();
        let _subscription = self.cancel.subscribe(move || waker.send(None).unwrap_or_default());
        self.ui.text(shown.join("\n"));
        time_limit.into_iter().for_each(|limit| self.ui.text(approval::time_limit(limit)));
        self.ui.send(UiEvent::Question(Question {
            prompt,
            choices: choices.iter().map(|(word, label, _)| (*word, (*label).to_owned())).collect(),
            reply,
        }));
        let reply = replies.recv_timeout(time_limit.unwrap_or(Duration::MAX));
        let reply = reply.inspect_err(|_| self.ui.send(UiEvent::QuestionWithdrawn));
        let (_, label, meaning) = choices[reply.ok()??];
        self.ui.text(paint(FAINT, format!("  {prompt} {}", text::line(label))) + "\n");
        Some(meaning)
    }

    fn confirm(&self, shown: &[String], prompt: &'static str) -> Option<bool> {
        self.choose(shown, prompt, &[("yes", "yes", true), ("no", "no", false)], None)
    }
}

impl Frontend for ChatFrontend {
    fn event(&self, entry: &Entry, state: &RunState) {
        self.renderer.event(entry, state);
    }

    fn stream(&self, streamed: StreamUpdate<'_>) {
        self.renderer.stream(streamed);
    }

    fn warn(&self, warning: &str) {
        self.ui.note(warning);
    }

    fn reconcile(&self, call: &Pending) -> Option<EffectFinding> {
        let took_effect = self.confirm(&pending::describe(call), "Did it take effect?")?;
        Some(if took_effect { EffectFinding::Committed } else { EffectFinding::NotRun })
    }

    fn is_present(&self) -> bool {
        true
    }

    fn approve(
        &self,
        approval: &CallToApprove<'_>,
        risk: &RiskDescription,
    ) -> Option<ApprovalAnswer> {
        let shown = approval::question(approval.tool, approval.shown(), &risk.places, &risk.danger);
        let for_run = format!("for this run ({})", risk.scope);
        let mut choices = vec![
            ("yes", "once", ApprovalAnswer::Once),
            ("always", for_run.as_str(), ApprovalAnswer::ForRun),
            ("no", "no", ApprovalAnswer::No),
        ];
        if risk.has_grants {
            choices.insert(
                2,
                ("project", "for this project, from now on", ApprovalAnswer::ForProject),
            );
        }
        self.choose(&shown, "Allow?", &choices, approval.time_limit)
    }

    fn review(&self, reviews: &[Review]) -> Option<bool> {
        self.confirm(&pending::reviews(reviews), "Is that what you asked for?")
    }

    fn review_code(&self, suspicions: &[probatum_core::Suspicion]) -> Option<bool> {
        self.confirm(&pending::code_review(suspicions), "Accept this code?")
    }

    /// The run pauses, and the person's next message is the answer.
    fn answer(&self, question: &str, options: &[probatum_core::Sanitised]) -> Option<String> {
        self.ui.text(pending::models_question(question, options).join("\n"));
        None
    }

    fn message(&self) -> Option<Message> {
        self.cancel.raised().is_none().then(|| self.queued.lock().pop_front()).flatten()
    }
}
