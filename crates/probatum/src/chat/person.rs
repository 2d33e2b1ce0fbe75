//! Stands for the person before the gate: puts its questions to them, and hands it what they have typed.

use std::sync::mpsc::{self, Sender};

use probatum_core::{Answer, Cancel};
use probatum_gate::{Approval, Approver, Message, Review, Risk};

use super::transcript::ACCENT;
use super::{News, Outbox, Wire};
use crate::ui::text::{self, FAINT, STRONG, paint};
use crate::ui::{approval, pending};

pub(super) struct Person {
    pub wire: Wire,
    pub outbox: Outbox,
    pub cancel: Cancel,
}

/// It is answered in the draft, and only by a whole word and Enter. So no key of a message that is being typed just
/// then can approve anything.
pub(super) struct Question {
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
    pub(super) fn answer(&self, draft: &str) -> bool {
        self.chosen(draft).is_some_and(|chosen| self.reply.send(Some(chosen)).is_ok())
    }

    /// The answer above or below the one in the draft. `None` where the draft is a message.
    pub(super) fn step(&self, draft: &str, step: isize) -> Option<&str> {
        let count = self.choices.len();
        let next = match self.chosen(draft) {
            Some(chosen) => (chosen + count).wrapping_add_signed(step) % count,
            None if !draft.is_empty() => return None,
            None if step > 0 => 0,
            None => count - 1,
        };
        Some(&self.choices[next].0[..1])
    }

    pub(super) fn rows(&self, draft: &str) -> Vec<String> {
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

impl Person {
    /// `None` when the run is interrupted first.
    fn choose<T: Copy>(
        &self,
        shown: &[String],
        prompt: &'static str,
        choices: &[(Word, &str, T)],
    ) -> Option<T> {
        let (reply, replies) = mpsc::channel();
        let waker = reply.clone();
        let _subscription = self.cancel.subscribe(move || waker.send(None).unwrap_or_default());
        self.wire.text(shown.join("\n"));
        self.wire.send(News::Question(Question {
            prompt,
            choices: choices.iter().map(|(word, label, _)| (*word, (*label).to_owned())).collect(),
            reply,
        }));
        let (_, label, meaning) = choices[replies.recv().ok()??];
        self.wire.text(paint(FAINT, format!("  {prompt} {}", text::line(label))) + "\n");
        Some(meaning)
    }

    pub(super) fn confirm(&self, shown: &[String], prompt: &'static str) -> Option<bool> {
        self.choose(shown, prompt, &[("yes", "yes", true), ("no", "no", false)])
    }
}

impl Approver for Person {
    fn is_present(&self) -> bool {
        true
    }

    fn ask(&self, approval: &Approval<'_>, risk: &Risk) -> Option<Answer> {
        let shown = approval::question(approval.tool, approval.shown(), &risk.places, &risk.danger);
        let for_run = format!("for this run ({})", risk.scope);
        let choices = [
            ("yes", "once", Answer::Once),
            ("always", for_run.as_str(), Answer::ForRun),
            ("no", "no", Answer::No),
        ];
        self.choose(&shown, "Allow?", &choices)
    }

    fn review(&self, reviews: &[Review]) -> Option<bool> {
        self.confirm(&pending::reviews(reviews), "Is that what you asked for?")
    }

    fn message(&self) -> Option<Message> {
        self.cancel.raised().is_none().then(|| self.outbox.lock().pop_front()).flatten()
    }
}
