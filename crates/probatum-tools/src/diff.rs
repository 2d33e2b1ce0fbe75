//! `diff`: what this run has changed, by any means.

use probatum_core::{Place, Reach, RuntimeTool};
use probatum_gate::{Call, Definition, Intent, Output, Tool, ToolContext, ToolError, ToolResult};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::shared::clip;
use crate::shared::reads::{self, NextPage};

const PAGE_BYTES: usize = 32 << 10;

pub(crate) struct Diff;

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Args {
    path: Option<String>,
    start_byte: Option<usize>,
}

#[derive(Serialize)]
pub(crate) struct Fields {
    files_changed: usize,
    diff: String,
    next: Option<NextPage>,
}

impl Tool for Diff {
    type Args = Args;
    type Fields = Fields;

    fn definition(&self) -> Definition {
        Definition::new(RuntimeTool::Diff.name(), Reach::Looks, "Show this run's changes.")
    }

    fn intent(&self, args: &Args, run: &ToolContext) -> Result<Intent, ToolError> {
        reads::intent(run, args.path.as_deref(), None)
    }

    fn run(&self, args: &Args, call: &Call<'_>) -> ToolResult<Self> {
        let (run, below) = (call.run, reads::place(call)?.path());
        let mut changes = run.changes()?;
        changes.retain(|change| {
            change.path.starts_with(below)
                && run.policy().may_read(&Place::Inside(change.path.clone()))
        });

        // Patches are made only as far as this page reaches.
        let mut from = args.start_byte.unwrap_or(0);
        let (mut passed, mut text) = (0, String::new());
        for change in &changes {
            let patch = change.masked_patch(run.content(), run.secrets())?.text;
            let patch = run.secrets().mask(&patch);
            if (passed..passed + patch.len()).contains(&from) {
                from = passed + patch.floor_char_boundary(from - passed);
            }
            text += &patch[from.saturating_sub(passed).min(patch.len())..];
            passed += patch.len();
            if text.len() > PAGE_BYTES {
                break;
            }
        }
        let page = clip(&text, PAGE_BYTES);
        let next = (page.len() < text.len())
            .then(|| NextPage::of(Args { start_byte: Some(from + page.len()), ..args.clone() }));
        Ok(Output::new(Fields { files_changed: changes.len(), diff: page.to_owned(), next }))
    }
}
