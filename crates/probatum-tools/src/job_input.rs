//! `job_input`: writes to a job's standard input.

use std::convert::identity;

use probatum_core::{Effect, MASK, Reach};
use probatum_gate::{Call, Definition, Intent, Tool, ToolContext, ToolError, ToolResult};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::shared::commands::{JobFields, JobToolResult, job_error};

pub(crate) struct JobInput;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Args {
    job_id: String,
    #[serde(default)]
    data: String,
    #[serde(default)]
    close: bool,
}

impl Tool for JobInput {
    type Args = Args;
    type Fields = JobFields;

    fn definition(&self) -> Definition {
        Definition::new("job_input", Reach::Runs, "Write to a job's stdin.")
    }

    fn intent(&self, args: &Args, run: &ToolContext) -> Result<Intent, ToolError> {
        let (id, _) = run.job(&args.job_id)?;
        if args.data.contains(MASK) {
            let message = format!("data holds {MASK}, which only stands for a secret");
            return Err(ToolError::invalid(message));
        }
        Ok(match args.data.as_str() {
            "" => Intent::new(id, [Effect::Supervise]),
            data => Intent::new(format!("{id} < {data}"), [Effect::Feed(data.to_owned())]),
        })
    }

    fn run(&self, args: &Args, call: &Call<'_>) -> ToolResult<Self> {
        let (id, job) = call.run.job(&args.job_id)?;
        job.input(args.data.as_bytes(), args.close).map_err(job_error)?;
        Ok(JobToolResult::of(call.run, id, &job)?.into_output(identity).with_effect())
    }
}
