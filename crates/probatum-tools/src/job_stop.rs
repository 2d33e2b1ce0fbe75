//! `job_stop`: ends a job and all that it started.

use probatum_core::{Effect, Reach};
use probatum_gate::{Call, Definition, Intent, Output, Tool, ToolContext, ToolError, ToolResult};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::shared::commands::{JobFields, JobToolResult};

pub(crate) struct JobStop;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Args {
    job_id: String,
}

impl Tool for JobStop {
    type Args = Args;
    type Fields = JobFields;

    fn definition(&self) -> Definition {
        Definition::new("job_stop", Reach::Runs, "End a job.").free()
    }

    fn intent(&self, args: &Args, run: &ToolContext) -> Result<Intent, ToolError> {
        Ok(Intent::new(run.job(&args.job_id)?.0, [Effect::Supervise]))
    }

    fn run(&self, args: &Args, call: &Call<'_>) -> ToolResult<Self> {
        let (id, job) = call.run.job(&args.job_id)?;
        job.stop();
        // However the job ended, stopping it has worked.
        let JobToolResult { fields, advice, .. } = JobToolResult::of(call.run, id, &job)?;
        Ok(Output::new(fields).advising(advice).with_effect())
    }
}
