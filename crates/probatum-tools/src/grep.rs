//! `grep`: the lines that match a pattern.

use probatum_core::Reach;
use probatum_gate::{Call, Definition, Intent, Output, Tool, ToolContext, ToolError, ToolResult};
use probatum_workspace::{GrepLine, GrepQuery};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::shared::encoding;
use crate::shared::reads::{self, NextPage};

pub(crate) struct Grep;

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Args {
    pattern: String,
    path: Option<String>,
    glob: Option<String>,
    literal: Option<bool>,
    ignore_case: Option<bool>,
    context: Option<usize>,
    offset: Option<usize>,
    encoding: Option<String>,
}

#[derive(Serialize)]
pub(crate) struct Fields {
    matches: Vec<String>,
    next: Option<NextPage>,
}

/// In grep's own form, which every model knows.
fn line(hit: &GrepLine) -> String {
    let GrepLine { place, line, text, .. } = hit;
    let mark = if hit.is_context { '-' } else { ':' };
    let note = |offset| format!("[part of a long line, from start_byte {offset}] ");
    let part = hit.start_byte.map(note).unwrap_or_default();
    format!("{place}{mark}{line}{mark}{part}{text}")
}

impl Tool for Grep {
    type Args = Args;
    type Fields = Fields;

    fn definition(&self) -> Definition {
        Definition::new("grep", Reach::Looks, "Search files by regex.").for_coding()
    }

    fn intent(&self, args: &Args, run: &ToolContext) -> Result<Intent, ToolError> {
        reads::intent(run, args.path.as_deref(), Some(&args.pattern))
    }

    fn run(&self, args: &Args, call: &Call<'_>) -> ToolResult<Self> {
        let query = GrepQuery {
            pattern: &args.pattern,
            glob: args.glob.as_deref(),
            literal: args.literal == Some(true),
            ignore_case: args.ignore_case == Some(true),
            context: args.context.unwrap_or(0),
            encoding: encoding(args.encoding.as_deref())?,
        };
        let found = reads::search(call, args.offset, |search| search.grep(&query))?;
        let next =
            found.next.map(|offset| NextPage::of(Args { offset: Some(offset), ..args.clone() }));
        Ok(Output::new(Fields { matches: found.items.iter().map(line).collect(), next }))
    }
}
