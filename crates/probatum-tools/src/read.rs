//! `read`: a page of a file.

use probatum_core::Reach;
use probatum_gate::{Call, Intent, Output, Run, Tool, ToolError};
use probatum_workspace::{Fence, FileError, Page, Position};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::shared::reads;

pub(crate) struct Read;

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Args {
    path: String,
    start_line: Option<usize>,
    start_byte: Option<usize>,
    /// Lines
    limit: Option<usize>,
    expected_read_revision: Option<u32>,
}

impl Tool for Read {
    type Args = Args;

    fn name(&self) -> &str {
        "read"
    }

    fn description(&self) -> &str {
        "Read a text file."
    }

    fn reach(&self) -> Reach {
        Reach::Looks
    }

    fn intent(&self, args: &Args, run: &Run) -> Result<Intent, ToolError> {
        reads::intent(run, Some(&args.path), None)
    }

    fn run(&self, args: &Args, call: &Call<'_>) -> Result<Output, ToolError> {
        let from = match (args.start_line, args.start_byte) {
            (Some(2..), Some(1..)) => {
                return Err(ToolError::invalid("give start_line or start_byte, not both"));
            }
            (_, Some(offset @ 1..)) => Position::Byte(offset),
            (line, _) => Position::Line(line.unwrap_or(1)),
        };
        let place = reads::place(call)?;
        let file = call.run.workspace().read_text(place)?;
        if !(Fence { revision: args.expected_read_revision, seen: None }).holds(Some(file.sha256)) {
            return Err(FileError::Stale(place.clone()).into());
        }
        // Masked before it is cut, so that no page ends in half a secret.
        let text = call.run.secrets().mask(&file.text);
        let page = Page::of(&text, from, args.limit)?;
        let revision = file.sha256.revision();
        let next = page.next.map(|position| {
            let (start_line, start_byte) = match position {
                Position::Line(line) => (Some(line), None),
                Position::Byte(offset) => (None, Some(offset)),
            };
            reads::next(Args {
                start_line,
                start_byte,
                expected_read_revision: Some(revision),
                ..args.clone()
            })
        });
        let fields = json!({
            "read_revision": revision,
            "start_line": page.start_line,
            "total_lines": page.total_lines,
            "content": page.content,
            "next": next,
        });
        Ok(Output::new(fields).showing([(place, file.sha256)]))
    }
}
