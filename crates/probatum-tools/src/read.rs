//! `read`: a page of a text file, or an image.

use probatum_core::{Digest, ErrorKind, Place, Reach, StoredImage};
use probatum_gate::{
    Call, Definition, Intent, Output, Tool, ToolContext, ToolError, ToolResult, learn_file,
};
use probatum_workspace::{
    ExpectedContent, FileError, Notebook, PageStart, PreparedImage, TextFile, TextPage,
    UnusableImage,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::shared::encoding;
use crate::shared::reads::{self, NextPage};

const NOT_UTF8: &str = "this file is not UTF-8, so U+FFFD stands for some of its bytes; name its encoding in `encoding`";
const NOT_THAT_ENCODING: &str =
    "this file is not in that encoding, so U+FFFD stands for some of its bytes";
const NOTEBOOK: &str = "a notebook, shown as its cells. edit changes text within one cell. For its JSON, as to add a \
                        cell, give read and edit the encoding utf-8";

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
    encoding: Option<String>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum Fields {
    Text {
        read_revision: u32,
        start_line: usize,
        total_lines: usize,
        note: Option<&'static str>,
        content: String,
        next: Option<NextPage>,
    },
    Image {
        read_revision: u32,
        scaled_from: Option<Size>,
        image: StoredImage,
    },
}

#[derive(Serialize)]
pub(crate) struct Size {
    width: u32,
    height: u32,
}

impl Tool for Read {
    type Args = Args;
    type Fields = Fields;

    fn definition(&self) -> Definition {
        Definition::new("read", Reach::Looks, "Read a text file, or see an image.").for_coding()
    }

    fn intent(&self, args: &Args, run: &ToolContext) -> Result<Intent, ToolError> {
        reads::intent(run, Some(&args.path), None)
    }

    fn run(&self, args: &Args, call: &Call<'_>) -> ToolResult<Self> {
        let place = reads::place(call)?;
        let bytes = call.run.workspace().read_bytes(place)?;
        let sha256 = Digest::of(&bytes);
        let expected = ExpectedContent { revision: args.expected_read_revision, seen: None };
        if !expected.holds(Some(sha256)) {
            return Err(FileError::Stale(place.clone()).into());
        }
        let output = match PreparedImage::of(&bytes) {
            Ok(picture) => image(&picture, sha256.revision(), call.run)?,
            Err(UnusableImage::NoImage) => {
                let encoding = encoding(args.encoding.as_deref())?;
                let mut file = TextFile::of(&bytes, encoding);
                learn_file(call.run.secrets(), call.run.policy(), place, &file.text);
                let mut note = file.is_lossy.then_some(if encoding.is_some() {
                    NOT_THAT_ENCODING
                } else {
                    NOT_UTF8
                });
                if let Some(notebook) =
                    Notebook::parse(place.path(), &file.text).filter(|_| encoding.is_none())
                {
                    (file.text, note) = (notebook.to_text(), Some(NOTEBOOK));
                }
                page(&file, note, args, call.run)?
            }
            Err(error) => return Err(refusal(place, &error)),
        };
        Ok(output.showing([(place, sha256)]))
    }
}

fn image(picture: &PreparedImage, revision: u32, run: &ToolContext) -> ToolResult<Read> {
    let scaled_from = picture.scaled_from.map(|(width, height)| Size { width, height });
    let image = run.keep_image(&picture.image)?;
    Ok(Output::new(Fields::Image { read_revision: revision, scaled_from, image }).with_image(image))
}

fn refusal(place: &Place, error: &UnusableImage) -> ToolError {
    let kind = match error {
        UnusableImage::TooLarge(..) => ErrorKind::TooLarge,
        UnusableImage::NoImage | UnusableImage::Undecodable(_) => ErrorKind::InvalidArguments,
    };
    ToolError::new(kind, format!("{place} {error}"))
}

fn page(
    file: &TextFile,
    note: Option<&'static str>,
    args: &Args,
    run: &ToolContext,
) -> ToolResult<Read> {
    let from = match (args.start_line, args.start_byte) {
        (Some(2..), Some(1..)) => {
            return Err(ToolError::invalid("give start_line or start_byte, not both"));
        }
        (_, Some(offset @ 1..)) => PageStart::Byte(offset),
        (line, _) => PageStart::Line(line.unwrap_or(1)),
    };
    // Masked before it is cut, so that no page ends in half a secret.
    let text = run.secrets().mask(&file.text);
    let page = TextPage::of(&text, from, args.limit)?;
    let read_revision = file.sha256.revision();
    let next = page.next.map(|position| {
        let (start_line, start_byte) = match position {
            PageStart::Line(line) => (Some(line), None),
            PageStart::Byte(offset) => (None, Some(offset)),
        };
        let expected_read_revision = Some(read_revision);
        NextPage::of(Args { start_line, start_byte, expected_read_revision, ..args.clone() })
    });
    let (start_line, total_lines, content) =
        (page.start_line, page.total_lines, page.content.to_owned());
    Ok(Output::new(Fields::Text { read_revision, start_line, total_lines, note, content, next }))
}
