//! `edit`: replaces text in one file.

use probatum_core::Reach;
use probatum_gate::{Call, Definition, Intent, Tool, ToolContext, ToolError, ToolResult};
use probatum_workspace::{ChangeSet, Replacement};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::shared::edits::{self, EditedFiles};
use crate::shared::encoding;

pub(crate) struct Edit;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Args {
    path: String,
    old_text: String,
    new_text: String,
    #[serde(default)]
    replace_all: bool,
    expected_read_revision: Option<u32>,
    encoding: Option<String>,
}

impl Tool for Edit {
    type Args = Args;
    type Fields = EditedFiles;

    fn definition(&self) -> Definition {
        let description = "Replace exact text, which must match once unless replace_all.";
        Definition::new("edit", Reach::Edits, description).for_coding()
    }

    fn intent(&self, args: &Args, run: &ToolContext) -> Result<Intent, ToolError> {
        Ok(edits::intent(vec![run.workspace().locate(&args.path)?]))
    }

    fn edits(&self, args: &Args, run: &ToolContext) -> Result<ChangeSet, ToolError> {
        let (place, mut changes) =
            (run.workspace().locate(&args.path)?, ChangeSet::masking(run.secrets()));
        changes.encoding = encoding(args.encoding.as_deref())?;
        let fence = edits::fence(run, &place, args.expected_read_revision);
        let Args { old_text, new_text, replace_all, .. } = args;
        let edit = Replacement { old_text, new_text, replace_all: *replace_all };
        changes.edit(run.workspace(), &place, fence, &[edit])?;
        Ok(changes)
    }

    fn run(&self, _: &Args, call: &Call<'_>) -> ToolResult<Self> {
        Ok(edits::applied(call))
    }
}
