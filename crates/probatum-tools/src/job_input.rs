//! `job_input`: writes to a job's standard input.

use probatum_core::{Effect, MASK, Reach};
use probatum_gate::{Call, Intent, Output, Run, Tool, ToolError};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::shared::commands::{Report, job_error};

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

    fn name(&self) -> &str {
        "job_input"
    }

    fn description(&self) -> &str {
        "Write to a job's stdin."
    }

    fn reach(&self) -> Reach {
        Reach::Runs
    }

    fn intent(&self, args: &Args, run: &Run) -> Result<Intent, ToolError> {
        let (id, _) = run.job(&args.job_id)?;
        if args.data.contains(MASK) {
            return Err(ToolError::invalid(format!(
                "data holds {MASK}, which only stands for a secret"
            )));
        }
        Ok(match args.data.as_str() {
            "" => Intent::new(id, [Effect::Supervise]),
            data => Intent::new(format!("{id} < {data}"), [Effect::Feed(data.to_owned())]),
        })
    }

    fn run(&self, args: &Args, call: &Call<'_>) -> Result<Output, ToolError> {
        let (id, job) = call.run.job(&args.job_id)?;
        job.input(args.data.as_bytes(), args.close).map_err(job_error)?;
        Ok(Report::of(call.run, id, &job)?.into_output().with_effect())
    }
}
