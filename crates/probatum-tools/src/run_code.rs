//! `run_code`: a JavaScript cell that calls the other tools.

mod engine;
mod messages;
mod script_run;

use probatum_core::Reach;
use probatum_gate::{Call, Definition, Intent, Tool, ToolContext, ToolError, ToolResult};
use schemars::JsonSchema;
use script_run::ScriptRun;
use serde::Deserialize;

use self::script_run::ScriptFields;

pub(crate) use engine::{ROLE, serve};

const LONGEST_SOURCE: usize = 128 << 10;

pub(crate) struct RunCode;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Args {
    source: String,
}

impl Tool for RunCode {
    type Args = Args;
    type Fields = ScriptFields;

    fn definition(&self) -> Definition {
        let description = "Chain calls in JavaScript, which has only these tools: const r = await tools.read({path}); return r.content";
        Definition::new("run_code", Reach::Calls, description)
    }

    fn intent(&self, Args { source }: &Args, _: &ToolContext) -> Result<Intent, ToolError> {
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

    fn run(&self, args: &Args, call: &Call<'_>) -> ToolResult<Self> {
        ScriptRun::new(call, &args.source).run()
    }
}
