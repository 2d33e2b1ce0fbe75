//! `read`: a page of a text file, or an image.

use probatum_core::{Digest, ErrorKind, Place, Reach};
use probatum_gate::{Call, Intent, Output, Run, Tool, ToolError, learn_file};
use probatum_workspace::{Fence, FileError, Page, Picture, PictureError, Position, TextFile};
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
        "Read a text file, or see an image."
    }

    fn reach(&self) -> Reach {
        Reach::Looks
    }

    fn intent(&self, args: &Args, run: &Run) -> Result<Intent, ToolError> {
        reads::intent(run, Some(&args.path), None)
    }

    fn run(&self, args: &Args, call: &Call<'_>) -> Result<Output, ToolError> {
        let place = reads::place(call)?;
        let bytes = call.run.workspace().read_bytes(place)?;
        let sha256 = Digest::of(&bytes);
        if !(Fence { revision: args.expected_read_revision, seen: None }).holds(Some(sha256)) {
            return Err(FileError::Stale(place.clone()).into());
        }
        let output = match Picture::of(&bytes) {
            Ok(picture) => image(&picture, sha256.revision(), call.run)?,
            Err(PictureError::NoImage) => {
                let file = TextFile::of(&bytes);
                learn_file(call.run.secrets(), call.run.policy(), place, &file.text);
                page(&file, args, call.run)?
            }
            Err(error) => return Err(refusal(place, &error)),
        };
        Ok(output.showing([(place, sha256)]))
    }
}

fn image(picture: &Picture, revision: u32, run: &Run) -> Result<Output, ToolError> {
    let scaled_from =
        picture.scaled_from.map(|(width, height)| json!({ "width": width, "height": height }));
    let output = Output::new(json!({ "read_revision": revision, "scaled_from": scaled_from }));
    Ok(output.with_image(run.keep_image(&picture.image)?))
}

fn refusal(place: &Place, error: &PictureError) -> ToolError {
    let kind = match error {
        PictureError::TooLarge(..) => ErrorKind::TooLarge,
        PictureError::NoImage | PictureError::Undecodable(_) => ErrorKind::InvalidArguments,
    };
    ToolError::new(kind, format!("{place} {error}"))
}

fn page(file: &TextFile, args: &Args, run: &Run) -> Result<Output, ToolError> {
    let from = match (args.start_line, args.start_byte) {
        (Some(2..), Some(1..)) => {
            return Err(ToolError::invalid("give start_line or start_byte, not both"));
        }
        (_, Some(offset @ 1..)) => Position::Byte(offset),
        (line, _) => Position::Line(line.unwrap_or(1)),
    };
    // Masked before it is cut, so that no page ends in half a secret.
    let text = run.secrets().mask(&file.text);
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
    Ok(Output::new(fields))
}
