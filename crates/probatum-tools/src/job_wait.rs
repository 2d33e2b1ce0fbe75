//! `job_wait`: joins jobs.

use std::time::Duration;

use probatum_core::{Cancel, Reach};
use probatum_exec::{Job, JobStatus, WaitFor};
use probatum_gate::{Call, Catalogue, Intent, Output, Run, Tool, ToolError};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::shared::commands::{self, Report};

const MOST_JOBS: usize = 16;

#[derive(Default)]
pub(crate) struct JobWait {
    has_waited: bool,
}

/// The waiting of a `job_wait`, done ahead of the call by a caller that must not hold the run meanwhile.
pub struct Vigil {
    jobs: Vec<Job>,
    until: WaitFor,
    patience: Duration,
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

impl Args {
    fn until(&self) -> WaitFor {
        if matches!(self.mode, Some(Mode::Any)) { WaitFor::Any } else { WaitFor::All }
    }
}

impl Vigil {
    pub const TOOL: &str = "job_wait";

    /// `None` where the call has nothing to wait for, or will be refused.
    pub fn of(run: &Run, tools: &Catalogue, arguments: &Value) -> Option<Self> {
        let tool = JobWait::default();
        let args = tools.arguments(&tool, arguments)?;
        tool.intent(&args, run).ok()?;
        let jobs = args.job_ids.iter().map(|id| Some(run.job(id).ok()?.1));
        let jobs: Vec<_> = jobs.collect::<Option<_>>()?;
        let patience = commands::patience(run, args.wait_secs);
        let must_wait =
            !patience.is_zero() && jobs.iter().any(|job| job.status() == JobStatus::Running);
        must_wait.then(|| Self { jobs, until: args.until(), patience })
    }

    /// Waits, and returns `tools` with a `job_wait` that only reports.
    pub fn keep(self, cancel: &Cancel, tools: Catalogue) -> Catalogue {
        probatum_exec::wait(&Vec::from_iter(&self.jobs), self.until, self.patience, cancel);
        tools.with(JobWait { has_waited: true })
    }
}

impl Tool for JobWait {
    type Args = Args;

    fn name(&self) -> &str {
        Vigil::TOOL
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
        commands::wait(
            call.run,
            &jobs.iter().map(|(_, job)| job).collect::<Vec<_>>(),
            args.until(),
            if self.has_waited { Some(0) } else { args.wait_secs },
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
