//! `ls`: the names in a directory.

use probatum_core::Reach;
use probatum_gate::{Call, Intent, Output, Run, Tool, ToolError};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::shared::reads;

pub(crate) struct Ls;

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Args {
    path: Option<String>,
    offset: Option<usize>,
}

impl Tool for Ls {
    type Args = Args;

    fn name(&self) -> &str {
        "ls"
    }

    fn description(&self) -> &str {
        "List a directory."
    }

    fn reach(&self) -> Reach {
        Reach::Looks
    }

    fn intent(&self, args: &Args, run: &Run) -> Result<Intent, ToolError> {
        reads::intent(run, args.path.as_deref(), None)
    }

    fn run(&self, args: &Args, call: &Call<'_>) -> Result<Output, ToolError> {
        let found = reads::search(call, args.offset, |search| search.list())?;
        let next =
            found.next.map(|offset| reads::next(Args { offset: Some(offset), ..args.clone() }));
        Ok(Output::new(json!({ "entries": found.items, "next": next })))
    }
}
