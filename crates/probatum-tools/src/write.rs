//! `write`: creates or replaces one file.

use probatum_core::Reach;
use probatum_gate::{Call, Definition, Intent, Tool, ToolContext, ToolError, ToolResult};
use probatum_workspace::ChangeSet;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::shared::edits::{self, EditedFiles};
use crate::shared::{encoding, file_path};

pub(crate) struct Write;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Args {
    path: String,
    content: String,
    expected_read_revision: Option<u32>,
    encoding: Option<String>,
}

impl Tool for Write {
    type Args = Args;
    type Fields = EditedFiles;

    fn definition(&self) -> Definition {
        Definition::new("write", Reach::Edits, "Create a file, or overwrite one you have read.")
            .for_coding()
    }

    fn intent(&self, args: &Args, run: &ToolContext) -> Result<Intent, ToolError> {
        Ok(edits::intent(vec![run.workspace().locate(file_path(&args.path)?)?]))
    }

    fn edits(&self, args: &Args, run: &ToolContext) -> Result<ChangeSet, ToolError> {
        let (place, mut changes) =
            (run.workspace().locate(&args.path)?, ChangeSet::masking(run.secrets()));
        changes.encoding = encoding(args.encoding.as_deref())?;
        let fence = edits::fence(run, &place, args.expected_read_revision);
        changes.write(run.workspace(), &place, fence, &args.content)?;
        Ok(changes)
    }

    fn run(&self, _: &Args, call: &Call<'_>) -> ToolResult<Self> {
        Ok(edits::applied(call))
    }
}
