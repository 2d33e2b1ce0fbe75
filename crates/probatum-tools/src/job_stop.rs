//! `job_stop`: ends a job and all that it started.

use probatum_core::{Effect, Reach};
use probatum_gate::{Call, Intent, Output, Run, Tool, ToolError};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::shared::commands::Report;

pub(crate) struct JobStop;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Args {
    job_id: String,
}

impl Tool for JobStop {
    type Args = Args;

    fn name(&self) -> &str {
        "job_stop"
    }

    fn description(&self) -> &str {
        "End a job."
    }

    fn reach(&self) -> Reach {
        Reach::Runs
    }

    fn winds_up(&self) -> bool {
        true
    }

    fn intent(&self, args: &Args, run: &Run) -> Result<Intent, ToolError> {
        Ok(Intent::new(run.job(&args.job_id)?.0, [Effect::Supervise]))
    }

    fn run(&self, args: &Args, call: &Call<'_>) -> Result<Output, ToolError> {
        let (id, job) = call.run.job(&args.job_id)?;
        job.stop();
        // However the job ended, stopping it has worked.
        Ok(Output::new(Report::of(call.run, id, &job)?.fields).with_effect())
    }
}
