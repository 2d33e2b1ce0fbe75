//! `run_code`: a JavaScript cell that calls the other tools.

mod cell;
mod engine;
mod wire;

use cell::Cell;
pub(crate) use engine::{ROLE, serve};
use probatum_core::Reach;
use probatum_gate::{Call, Intent, Output, Run, Tool, ToolError};
use schemars::JsonSchema;
use serde::Deserialize;

const LONGEST_SOURCE: usize = 128 << 10;

pub(crate) struct RunCode;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Args {
    source: String,
}

impl Tool for RunCode {
    type Args = Args;

    fn name(&self) -> &str {
        "run_code"
    }

    fn description(&self) -> &str {
        "Chain calls in JavaScript, which has only these tools: const r = await tools.read({path}); return r.content"
    }

    fn reach(&self) -> Reach {
        Reach::Calls
    }

    fn intent(&self, Args { source }: &Args, _: &Run) -> Result<Intent, ToolError> {
        let fault = if source.trim().is_empty() {
            "the source is empty".to_owned()
        } else if source.contains('\0') {
            "the source holds a NUL character; write it as \\0".to_owned()
        } else if source.len() > LONGEST_SOURCE {
            format!("the source is over {LONGEST_SOURCE} bytes")
        } else {
            // The source may hold a file's content, which the ledger must not.
            return Ok(Intent::new(format!("{}-line script", source.lines().count()), []));
        };
        Err(ToolError::invalid(fault))
    }

    fn run(&self, args: &Args, call: &Call<'_>) -> Result<Output, ToolError> {
        Cell::new(call, &args.source).run()
    }
}
