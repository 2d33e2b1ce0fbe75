//! `ls`: the names in a directory.

use probatum_core::Reach;
use probatum_gate::{Call, Definition, Intent, Output, Tool, ToolContext, ToolError, ToolResult};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::shared::reads::{self, NextPage};

pub(crate) struct Ls;

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Args {
    path: Option<String>,
    offset: Option<usize>,
}

#[derive(Serialize)]
pub(crate) struct Fields {
    entries: Vec<String>,
    next: Option<NextPage>,
}

impl Tool for Ls {
    type Args = Args;
    type Fields = Fields;

    fn definition(&self) -> Definition {
        Definition::new("ls", Reach::Looks, "List a directory.").for_coding()
    }

    fn intent(&self, args: &Args, run: &ToolContext) -> Result<Intent, ToolError> {
        reads::intent(run, args.path.as_deref(), None)
    }

    fn run(&self, args: &Args, call: &Call<'_>) -> ToolResult<Self> {
        let found = reads::search(call, args.offset, |search| search.list())?;
        let next =
            found.next.map(|offset| NextPage::of(Args { offset: Some(offset), ..args.clone() }));
        Ok(Output::new(Fields { entries: found.items, next }))
    }
}
