//! `find`: the paths that match a glob.

use probatum_core::Reach;
use probatum_gate::{Call, Intent, Output, Run, Tool, ToolError};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::shared::reads;

pub(crate) struct Find;

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Args {
    pattern: String,
    path: Option<String>,
    offset: Option<usize>,
}

impl Tool for Find {
    type Args = Args;

    fn name(&self) -> &str {
        "find"
    }

    fn description(&self) -> &str {
        "Find files by glob."
    }

    fn reach(&self) -> Reach {
        Reach::Looks
    }

    fn intent(&self, args: &Args, run: &Run) -> Result<Intent, ToolError> {
        reads::intent(run, args.path.as_deref(), Some(&args.pattern))
    }

    fn run(&self, args: &Args, call: &Call<'_>) -> Result<Output, ToolError> {
        let found = reads::search(call, args.offset, |search| search.find(&args.pattern))?;
        let next =
            found.next.map(|offset| reads::next(Args { offset: Some(offset), ..args.clone() }));
        Ok(Output::new(json!({ "paths": found.items, "next": next })))
    }
}
