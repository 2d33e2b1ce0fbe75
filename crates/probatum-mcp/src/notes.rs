//! `post_session_message` and `read_session_discussion_summary`: notes that outlast a chat.

use std::collections::BTreeMap;
use std::io;

use probatum_core::{Event, Note, Reach};
use probatum_gate::{Call, Intent, Output, Run, RunError, Tool, ToolError};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

const LONGEST_KIND: usize = 32;
const LONGEST_NOTE: usize = 8 << 10;
const PAGE_BYTES: u64 = 16 << 10;
/// What a note costs beside its text.
const FRAME_BYTES: u64 = 64;

pub(crate) fn post(run: &Run, kind: &str, text: &str) -> Result<(), RunError> {
    let (kind, text) = (run.secrets().sanitise(kind), run.keep_masked(text)?);
    run.record(Event::NotePosted(Note { kind, text }))
}

/// The latest page of the notes numbered below `before`, oldest first, and the number of its first if more precede it.
pub(crate) fn page(run: &Run, before: Option<usize>) -> io::Result<(Vec<Value>, Option<usize>)> {
    let mut bytes = 0;
    let notes: Vec<_> = run.read(|state| {
        let end = before
            .map_or(state.notes.len(), |number| number.saturating_sub(1).min(state.notes.len()));
        let has_room = |(_, note): &(usize, &Note)| {
            let has_room = bytes < PAGE_BYTES;
            bytes += note.text.bytes + FRAME_BYTES;
            has_room
        };
        let latest = state.notes[..end].iter().enumerate().rev().take_while(has_room);
        latest.map(|(index, note)| (index + 1, note.clone())).collect()
    });
    let shown = |(number, note): &(usize, Note)| {
        Ok(
            json!({ "number": number, "kind": note.kind, "text": run.content().get_text(note.text)? }),
        )
    };
    let first = notes.last().map(|(number, _)| *number).filter(|number| *number > 1);
    Ok((notes.iter().rev().map(shown).collect::<io::Result<_>>()?, first))
}

pub(crate) struct Post;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Message {
    /// One word, such as decision, progress, question or todo
    kind: String,
    text: String,
}

impl Tool for Post {
    type Args = Message;

    fn name(&self) -> &str {
        "post_session_message"
    }

    fn description(&self) -> &str {
        "Leave a note in the session, for a later chat."
    }

    fn reach(&self) -> Reach {
        Reach::Notes
    }

    fn intent(&self, Message { kind, text }: &Message, _: &Run) -> Result<Intent, ToolError> {
        if !(1..=LONGEST_KIND).contains(&kind.trim().len()) {
            return Err(ToolError::invalid(format!(
                "kind must be a word of at most {LONGEST_KIND} bytes"
            )));
        }
        if text.trim().is_empty() || text.len() > LONGEST_NOTE {
            return Err(ToolError::invalid(format!(
                "text must have from 1 to {LONGEST_NOTE} bytes"
            )));
        }
        Ok(Intent::new(kind.trim(), []))
    }

    fn run(&self, Message { kind, text }: &Message, call: &Call<'_>) -> Result<Output, ToolError> {
        post(call.run, &kind.trim().to_lowercase(), text)?;
        Ok(Output::new(json!({ "number": call.run.read(|state| state.notes.len()) })))
    }
}

pub(crate) struct Summary;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Range {
    before: Option<usize>,
}

impl Tool for Summary {
    type Args = Range;

    fn name(&self) -> &str {
        "read_session_discussion_summary"
    }

    fn description(&self) -> &str {
        "Read the session's latest notes."
    }

    fn reach(&self) -> Reach {
        Reach::Looks
    }

    fn winds_up(&self) -> bool {
        true
    }

    fn intent(&self, _: &Range, _: &Run) -> Result<Intent, ToolError> {
        Ok(Intent::default())
    }

    fn run(&self, range: &Range, call: &Call<'_>) -> Result<Output, ToolError> {
        let mut counts = BTreeMap::<String, usize>::new();
        call.run.read(|state| {
            state
                .notes
                .iter()
                .for_each(|note| *counts.entry(note.kind.to_string()).or_default() += 1)
        });
        let (notes, first) = page(call.run, range.before)?;
        let next = first.map(|first| json!({ "before": first }));
        Ok(Output::new(json!({ "counts": counts, "notes": notes, "next": next })))
    }
}
