//! `find`: the paths that match a glob.

use probatum_core::Reach;
use probatum_gate::{Call, Definition, Intent, Output, Tool, ToolContext, ToolError, ToolResult};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::shared::reads::{self, NextPage};

pub(crate) struct Find;

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Args {
    pattern: String,
    path: Option<String>,
    offset: Option<usize>,
}

#[derive(Serialize)]
pub(crate) struct Fields {
    paths: Vec<String>,
    next: Option<NextPage>,
}

impl Tool for Find {
    type Args = Args;
    type Fields = Fields;

    fn definition(&self) -> Definition {
        Definition::new("find", Reach::Looks, "Find files by glob.").for_coding()
    }

    fn intent(&self, args: &Args, run: &ToolContext) -> Result<Intent, ToolError> {
        reads::intent(run, args.path.as_deref(), Some(&args.pattern))
    }

    fn run(&self, args: &Args, call: &Call<'_>) -> ToolResult<Self> {
        let found = reads::search(call, args.offset, |search| search.find(&args.pattern))?;
        let next =
            found.next.map(|offset| NextPage::of(Args { offset: Some(offset), ..args.clone() }));
        Ok(Output::new(Fields { paths: found.items, next }))
    }
}
