//! `post_session_message` and `read_session_discussion_summary`: notes that outlast a chat.

use std::collections::BTreeMap;
use std::io;

use probatum_core::{Note, Reach, Sanitised};
use probatum_gate::{Call, Definition, Intent, Output, Tool, ToolContext, ToolError, ToolResult};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const LONGEST_KIND: usize = 32;
const LONGEST_NOTE: usize = 8 << 10;
const PAGE_BYTES: u64 = 16 << 10;
/// What a note costs beside its text.
const FRAME_BYTES: u64 = 64;

#[derive(Serialize)]
pub(crate) struct NumberedNote {
    number: usize,
    kind: Sanitised,
    text: String,
}

#[derive(Serialize)]
pub(crate) struct PostedNoteFields {
    number: usize,
}

#[derive(Serialize)]
pub(crate) struct ReadNotesFields {
    counts: BTreeMap<String, usize>,
    notes: Vec<NumberedNote>,
    next: Option<PageArgs>,
}

/// The latest page of the notes numbered below `before`, oldest first, and the number of its first if more precede it.
pub(crate) fn page(
    run: &ToolContext,
    before: Option<usize>,
) -> io::Result<(Vec<NumberedNote>, Option<usize>)> {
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
        let text = run.content().get_text(note.text)?;
        Ok(NumberedNote { number: *number, kind: note.kind.clone(), text })
    };
    let first = notes.last().map(|(number, _)| *number).filter(|number| *number > 1);
    Ok((notes.iter().rev().map(shown).collect::<io::Result<_>>()?, first))
}

pub(crate) struct PostNote;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct NoteArgs {
    /// One word, such as decision, progress, question or todo
    kind: String,
    text: String,
}

impl Tool for PostNote {
    type Args = NoteArgs;
    type Fields = PostedNoteFields;

    fn definition(&self) -> Definition {
        let description = "Leave a note in the session, for a later chat.";
        Definition::new("post_session_message", Reach::Notes, description)
    }

    fn intent(&self, args: &NoteArgs, _: &ToolContext) -> Result<Intent, ToolError> {
        let NoteArgs { kind, text } = args;
        if !(1..=LONGEST_KIND).contains(&kind.trim().len()) {
            let message = format!("kind must be a word of at most {LONGEST_KIND} bytes");
            return Err(ToolError::invalid(message));
        }
        if text.trim().is_empty() || text.len() > LONGEST_NOTE {
            let message = format!("text must have from 1 to {LONGEST_NOTE} bytes");
            return Err(ToolError::invalid(message));
        }
        Ok(Intent::new(kind.trim(), []))
    }

    fn run(&self, NoteArgs { kind, text }: &NoteArgs, call: &Call<'_>) -> ToolResult<Self> {
        call.post_note(&kind.trim().to_lowercase(), text)?;
        Ok(Output::new(PostedNoteFields { number: call.run.read(|state| state.notes.len()) }))
    }
}

pub(crate) struct ReadNotes;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct PageArgs {
    before: Option<usize>,
}

impl Tool for ReadNotes {
    type Args = PageArgs;
    type Fields = ReadNotesFields;

    fn definition(&self) -> Definition {
        let description = "Read the session's latest notes.";
        Definition::new("read_session_discussion_summary", Reach::Looks, description).free()
    }

    fn intent(&self, _: &PageArgs, _: &ToolContext) -> Result<Intent, ToolError> {
        Ok(Intent::default())
    }

    fn run(&self, range: &PageArgs, call: &Call<'_>) -> ToolResult<Self> {
        let mut counts = BTreeMap::<String, usize>::new();
        call.run.read(|state| {
            for note in &state.notes {
                *counts.entry(note.kind.to_string()).or_default() += 1;
            }
        });
        let (notes, first) = page(call.run, range.before)?;
        let next = first.map(|first| PageArgs { before: Some(first) });
        Ok(Output::new(ReadNotesFields { counts, notes, next }))
    }
}
