//! Remembers what the models have said, so that the final answer does not say it again.

use std::collections::HashSet;

use probatum_core::{Body, Digest};

/// Between the replies of parallel steps.
const SEPARATOR: &str = "\n\n";

#[derive(Default)]
pub(super) struct ShownReplies {
    last: Option<Body>,
    shown: HashSet<Digest>,
    /// The reply of each finished step. One that came as a `finish` summary has not been told.
    of_steps: Vec<Body>,
}

impl ShownReplies {
    pub(super) fn shown(&mut self, text: Body) {
        self.last = Some(text);
        self.shown.insert(text.sha256);
    }

    pub(super) fn step_finished(&mut self, reply: Body) {
        self.of_steps.push(reply);
    }

    /// What of the final answer is still to be told.
    pub(super) fn unshown_part_of(&self, answer: &str) -> String {
        if self.last == Some(Body::of(answer.as_bytes())) {
            return String::new();
        }
        match self.take_apart(answer) {
            Some(mut replies) if replies.len() > 1 => {
                replies.retain(|reply| !self.shown.contains(&Digest::of(reply)));
                replies.join(SEPARATOR)
            }
            _ => answer.to_owned(),
        }
    }

    /// The steps' replies that `answer` is joined from, if it is.
    fn take_apart<'a>(&self, answer: &'a str) -> Option<Vec<&'a str>> {
        let (mut replies, mut rest) = (Vec::new(), Some(answer));
        while let Some(text) = rest {
            let split = |body: &Body| {
                let (reply, after) = text.split_at_checked(body.bytes.try_into().ok()?)?;
                let rest = after.strip_prefix(SEPARATOR);
                let is_whole = rest.is_some() || after.is_empty();
                (is_whole && Digest::of(reply) == body.sha256).then_some((reply, rest))
            };
            let longest =
                self.of_steps.iter().filter_map(split).max_by_key(|(reply, _)| reply.len())?;
            replies.push(longest.0);
            rest = longest.1;
        }
        Some(replies)
    }
}
