//! `job_wait`: joins jobs.

use probatum_core::Reach;
use probatum_exec::WaitFor;
use probatum_gate::{Call, Intent, Output, Run, Tool, ToolError};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::shared::commands::{self, Report};

const MOST_JOBS: usize = 16;

pub(crate) struct JobWait;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Args {
    job_ids: Vec<String>,
    mode: Option<Mode>,
    wait_secs: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Mode {
    All,
    Any,
}

impl Tool for JobWait {
    type Args = Args;

    fn name(&self) -> &str {
        "job_wait"
    }

    fn description(&self) -> &str {
        "Wait for jobs to end."
    }

    fn reach(&self) -> Reach {
        Reach::Looks
    }

    fn intent(&self, args: &Args, _: &Run) -> Result<Intent, ToolError> {
        if !(1..=MOST_JOBS).contains(&args.job_ids.len()) {
            return Err(ToolError::invalid(format!(
                "job_ids must name from 1 to {MOST_JOBS} jobs"
            )));
        }
        Ok(Intent::new(args.job_ids.join(", "), []))
    }

    fn run(&self, args: &Args, call: &Call<'_>) -> Result<Output, ToolError> {
        let jobs = args.job_ids.iter().map(|id| call.run.job(id)).collect::<Result<Vec<_>, _>>()?;
        let until = if matches!(args.mode, Some(Mode::Any)) { WaitFor::Any } else { WaitFor::All };
        commands::wait(
            call.run,
            &jobs.iter().map(|(_, job)| job).collect::<Vec<_>>(),
            until,
            args.wait_secs,
        );

        let (mut results, mut is_waiting) = (Vec::new(), false);
        for (id, job) in &jobs {
            let report = Report::of(call.run, *id, job)?;
            is_waiting |= report.is_pending;
            results.push(report.into_output().to_json());
        }
        Ok(Output::new(json!({ "jobs": results })).waiting(is_waiting))
    }
}
