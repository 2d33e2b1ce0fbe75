//! `job_wait`: joins jobs.

use std::convert::identity;
use std::time::Duration;

use probatum_core::{Cancel, Reach};
use probatum_exec::{Job, JobStatus, WaitFor};
use probatum_gate::{
    Call, CallResult, Catalogue, Definition, Intent, Output, Tool, ToolContext, ToolError,
    ToolResult,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::shared::commands::{self, JobToolResult};

const NAME: &str = "job_wait";
const MOST_JOBS: usize = 16;

#[derive(Default)]
pub(crate) struct JobWait {
    has_waited: bool,
}

/// The waiting of a `job_wait`, done ahead of the call by a caller that must not hold the run meanwhile.
pub struct DetachedWait {
    jobs: Vec<Job>,
    until: WaitFor,
    longest_wait: Duration,
}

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

#[derive(Serialize)]
pub(crate) struct Fields {
    jobs: Vec<CallResult>,
}

impl Args {
    fn until(&self) -> WaitFor {
        if matches!(self.mode, Some(Mode::Any)) { WaitFor::Any } else { WaitFor::All }
    }
}

impl DetachedWait {
    pub fn is_possible_for(tool: &str) -> bool {
        tool == NAME
    }

    /// `None` where the call has nothing to wait for, or will be refused.
    pub fn of(run: &ToolContext, tools: &Catalogue, arguments: &Value) -> Option<Self> {
        let tool = JobWait::default();
        let args = tools.arguments::<JobWait>(NAME, arguments)?;
        tool.intent(&args, run).ok()?;
        let jobs = args.job_ids.iter().map(|id| Some(run.job(id).ok()?.1));
        let jobs: Vec<_> = jobs.collect::<Option<_>>()?;
        let longest_wait = commands::longest_wait(run, args.wait_secs);
        let must_wait =
            !longest_wait.is_zero() && jobs.iter().any(|job| job.status() == JobStatus::Running);
        must_wait.then(|| Self { jobs, until: args.until(), longest_wait })
    }

    /// Waits, and returns `tools` with a `job_wait` that only reports.
    pub fn wait(self, cancel: &Cancel, tools: Catalogue) -> Catalogue {
        probatum_exec::wait(&Vec::from_iter(&self.jobs), self.until, self.longest_wait, cancel);
        tools.with(JobWait { has_waited: true })
    }
}

impl Tool for JobWait {
    type Args = Args;
    type Fields = Fields;

    fn definition(&self) -> Definition {
        Definition::new(NAME, Reach::Looks, "Wait for jobs to end.")
    }

    fn intent(&self, args: &Args, _: &ToolContext) -> Result<Intent, ToolError> {
        if !(1..=MOST_JOBS).contains(&args.job_ids.len()) {
            let message = format!("job_ids must name from 1 to {MOST_JOBS} jobs");
            return Err(ToolError::invalid(message));
        }
        Ok(Intent::new(args.job_ids.join(", "), []))
    }

    fn run(&self, args: &Args, call: &Call<'_>) -> ToolResult<Self> {
        let jobs = args.job_ids.iter().map(|id| call.run.job(id)).collect::<Result<Vec<_>, _>>()?;
        let secs = if self.has_waited { Some(0) } else { args.wait_secs };
        commands::wait(call, &Vec::from_iter(jobs.iter().map(|(_, job)| job)), args.until(), secs);

        let (mut results, mut is_waiting) = (Vec::new(), false);
        for (id, job) in &jobs {
            let report = JobToolResult::of(call.run, *id, job)?;
            is_waiting |= report.is_pending;
            results.push(report.into_output(identity).into_result());
        }
        Ok(Output::new(Fields { jobs: results }).waiting(is_waiting))
    }
}
