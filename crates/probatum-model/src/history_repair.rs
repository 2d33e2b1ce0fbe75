//! Keeps a history valid for whichever model reads it next.

use std::borrow::Cow;
use std::collections::HashSet;

use probatum_core::Digest;

use crate::message::{AuthorModel, Message, Turn};

const LONGEST_ID: usize = 40;
const LONGEST_NAME: usize = 64;

/// The history in a form that `target` accepts. No message depends on a later one, so each request extends the last.
pub(crate) fn for_model(messages: &[Message], target: &AuthorModel) -> Vec<Message> {
    let mut messages = messages.to_vec();
    messages.retain(|message| !matches!(message, Message::Assistant(turn) if turn.is_empty()));
    let mut is_foreign = false;
    for message in &mut messages {
        match message {
            Message::User { text, .. } => fill_blank(text),
            Message::Assistant(turn) => {
                is_foreign = turn.origin.as_ref() != Some(target);
                turn.calls_mut().for_each(|call| make_name_plain(&mut call.name));
                if is_foreign {
                    make_portable(turn);
                }
            }
            Message::ToolResult { call_id, tool, content, .. } => {
                make_name_plain(tool);
                fill_blank(content);
                if is_foreign {
                    make_id_plain(call_id);
                }
            }
        }
    }
    messages
}

/// Replaces each id of `turn` that is missing or already taken.
pub(crate) fn make_ids_unique(turn: &mut Turn, history: &[Message]) {
    let earlier = history.iter().filter_map(|message| match message {
        Message::Assistant(turn) => Some(turn.calls().map(|call| Cow::from(&call.id))),
        _ => None,
    });
    let mut taken: HashSet<_> = earlier.flatten().collect();
    let mut number = taken.len();
    for call in turn.calls_mut() {
        while call.id.is_empty() || !taken.insert(call.id.clone().into()) {
            number += 1;
            // Nine letters and digits: the one shape that even Mistral's templates accept.
            call.id = format!("call{number:05}");
        }
    }
}

fn make_portable(turn: &mut Turn) {
    turn.drop_reasoning();
    turn.calls_mut().for_each(|call| make_id_plain(&mut call.id));
}

fn make_id_plain(id: &mut String) {
    if id.len() > LONGEST_ID || !id.chars().all(is_plain) {
        *id = format!("{:.LONGEST_ID$}", Digest::of(&id));
    }
}

/// A model can call a tool by a name that its own provider then refuses to read back.
fn make_name_plain(name: &mut String) {
    *name = name.chars().map(|c| if is_plain(c) { c } else { '_' }).take(LONGEST_NAME).collect();
    if name.is_empty() {
        name.push_str("unnamed");
    }
}

fn is_plain(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

fn fill_blank(text: &mut String) {
    if text.trim().is_empty() {
        *text = "(empty)".into();
    }
}
