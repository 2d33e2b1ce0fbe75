//! A question with a few answers, which the person gives in the draft.

use std::sync::mpsc::Sender;

use probatum_core::ApprovalReply;
use probatum_render::text::{self, FAINT, STRONG, paint};

use crate::transcript::ACCENT;

/// It is answered only by a whole word and Enter. So no key of a message that is being typed just then can approve
/// anything.
pub(crate) struct Question {
    pub prompt: &'static str,
    /// Each answer's word, whose first letter will do, and its label.
    pub choices: Vec<(String, String)>,
    pub takes: OtherWords,
    pub reply: Sender<Option<Reply>>,
}

/// What a draft is that is none of the choices.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum OtherWords {
    Message,
    /// A denial with its reason, if it starts with "no".
    Reason,
    /// A message, which is the answer.
    Answer,
}

pub(crate) enum Reply {
    Chosen(usize),
    Denied(ApprovalReply),
}

impl Question {
    fn chosen(&self, draft: &str) -> Option<usize> {
        let typed = draft.trim();
        self.choices.iter().position(|(word, _)| {
            typed.eq_ignore_ascii_case(word) || typed.eq_ignore_ascii_case(&word[..1])
        })
    }

    /// Returns whether the draft was an answer.
    pub(crate) fn answer(&self, draft: &str) -> bool {
        let denial =
            ApprovalReply::typed_denial(draft).filter(|_| self.takes == OtherWords::Reason);
        let reply = denial.map(Reply::Denied).or(self.chosen(draft).map(Reply::Chosen));
        reply.is_some_and(|reply| self.reply.send(Some(reply)).is_ok())
    }

    /// The answer above or below the one in the draft. `None` where the draft is a message.
    pub(crate) fn step(&self, draft: &str, step: isize) -> Option<&str> {
        let count = self.choices.len();
        let next = match self.chosen(draft) {
            Some(chosen) => (chosen + count).wrapping_add_signed(step) % count,
            None if !draft.is_empty() || count == 0 => return None,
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
        let how = match self.takes {
            OtherWords::Message => " · a letter, then Enter",
            OtherWords::Reason => " · a letter, then Enter; after n you can say why",
            OtherWords::Answer if self.choices.is_empty() => "",
            OtherWords::Answer => " · a number, or your own words",
        };
        let title = paint(STRONG, self.prompt) + &paint(FAINT, how);
        std::iter::once(title).chain(choices).collect()
    }
}
