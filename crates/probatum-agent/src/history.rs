//! The messages that the model is sent, and how large they are.

mod images;

use probatum_core::{CallId, Compaction, MessageSender};
use probatum_model::Message;
use serde_json::json;

/// Low for prose and about right for code and JSON, so that the estimate errs on the large side.
pub(crate) const BYTES_PER_TOKEN: usize = 3;
/// What a wire format adds to each message.
const FRAME_BYTES: usize = 48;

/// Room for saying that a result was cut.
const NOTE_BYTES: usize = 96;

pub(crate) fn tokens_in(bytes: usize) -> u64 {
    bytes.div_ceil(BYTES_PER_TOKEN) as u64
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum MessageSource {
    Said(MessageSender),
    Model,
    Result(CallId),
    Summary,
}

/// What is known of the message at the same position.
#[derive(Debug, Clone, Copy)]
pub(crate) struct MessageSize {
    pub source: MessageSource,
    pub tokens: u64,
    /// The part of them that its images take.
    image_tokens: u64,
}

#[derive(Default)]
pub(crate) struct History {
    messages: Vec<Message>,
    labels: Vec<MessageSize>,
    tokens: u64,
    dropped_turns: usize,
}

impl History {
    pub(crate) fn messages(&self) -> &[Message] {
        &self.messages
    }

    pub(crate) fn labels(&self) -> &[MessageSize] {
        &self.labels
    }

    pub(crate) fn tokens(&self) -> u64 {
        self.tokens
    }

    pub(crate) fn dropped_turns(&self) -> usize {
        self.dropped_turns
    }

    /// Of what was said to the model. Unlike its own turns, that is always counted in full.
    pub(crate) fn text_tokens_to_model(&self) -> u64 {
        let others = self.labels.iter().filter(|label| label.source != MessageSource::Model);
        others.map(|label| label.tokens - label.image_tokens).sum()
    }

    pub(crate) fn has_reasoning(&self) -> bool {
        self.messages
            .iter()
            .any(|it| matches!(it, Message::Assistant(turn) if turn.clone().drop_reasoning()))
    }

    /// A provider can bind a reasoning to all that came before it, so it goes whenever any of that changes.
    pub(crate) fn drop_reasoning(&mut self) {
        for (message, label) in self.messages.iter_mut().zip(&mut self.labels) {
            if let Message::Assistant(turn) = message
                && turn.drop_reasoning()
            {
                self.tokens -= label.tokens;
                *label = MessageSize::of(label.source, message);
                self.tokens += label.tokens;
            }
        }
    }

    pub(crate) fn push(&mut self, source: MessageSource, mut message: Message) {
        self.make_room_for_images(&mut message);
        let label = MessageSize::of(source, &message);
        self.tokens += label.tokens;
        self.labels.push(label);
        self.messages.push(message);
    }

    pub(crate) fn compact(&mut self, compaction: &Compaction, summary: Option<String>) {
        let old =
            std::mem::replace(self, Self { dropped_turns: self.dropped_turns, ..Self::default() });
        if let Some(text) = summary {
            self.push(
                MessageSource::Summary,
                Message::User { text, images: old.users_images(compaction.dropped) },
            );
        }
        for (position, (mut message, label)) in old.messages.into_iter().zip(old.labels).enumerate()
        {
            if position < compaction.dropped {
                self.dropped_turns += usize::from(label.source == MessageSource::Model);
                continue;
            }
            if let (Message::ToolResult { content, image, .. }, MessageSource::Result(id)) =
                (&mut message, label.source)
            {
                match (label.pointer(), compaction.clipped_to) {
                    (Some(pointer), _) if position < compaction.elided => {
                        (*content, *image) = (pointer, None)
                    }
                    (_, Some(bytes)) if content.len() > bytes + NOTE_BYTES => {
                        content.truncate(content.floor_char_boundary(bytes));
                        *content += &format!(
                            "\n[cut to save room; job_output of {id} has the rest, from start_byte {}]",
                            content.len()
                        );
                    }
                    _ => {}
                }
            }
            self.push(label.source, message);
        }
        self.drop_reasoning();
    }
}

impl MessageSize {
    fn of(source: MessageSource, message: &Message) -> Self {
        let image_tokens = message.images().iter().map(images::tokens_of).sum();
        Self { source, tokens: tokens_of(message) + image_tokens, image_tokens }
    }

    /// What stands in for a tool's result, where that saves much.
    fn pointer(&self) -> Option<String> {
        let MessageSource::Result(id) = self.source else { return None };
        let pointer = match self.image_tokens {
            0 => format!("[omitted to save room; job_output of {id} has it]"),
            _ => format!("[{}]", images::OLD),
        };
        (self.tokens > 2 * tokens_of_text(&pointer)).then_some(pointer)
    }

    pub(crate) fn tokens_if_clipped(&self, bytes: Option<usize>) -> u64 {
        let most = bytes.filter(|_| matches!(self.source, MessageSource::Result(_)));
        most.map_or(self.tokens, |bytes| {
            self.tokens.min(tokens_in(bytes + NOTE_BYTES + FRAME_BYTES) + self.image_tokens)
        })
    }

    /// The user's images stay, with the summary.
    pub(crate) fn tokens_if_dropped(&self) -> u64 {
        if matches!(self.source, MessageSource::Result(_)) { 0 } else { self.image_tokens }
    }

    pub(crate) fn tokens_if_elided(&self) -> u64 {
        self.pointer().map_or(self.tokens, |pointer| tokens_of_text(&pointer))
    }
}

pub(crate) fn tokens_of_text(text: &str) -> u64 {
    tokens_in(text.len() + FRAME_BYTES)
}

fn tokens_of(message: &Message) -> u64 {
    match message {
        Message::User { text, .. } | Message::ToolResult { content: text, .. } => {
            tokens_of_text(text)
        }
        Message::Assistant(turn) => tokens_of_text(&json!(turn).to_string()),
    }
}
