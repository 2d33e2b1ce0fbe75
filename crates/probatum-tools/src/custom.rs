//! A tool that the user's config defines: a command that takes JSON on stdin, run as a job.

use std::time::Duration;

use probatum_core::{Command, CustomTool, EffectKind, ErrorKind, Extension, Place, Reach};
use probatum_exec::{Ending, Exit, Job, JobStatus, Stream, WaitFor};
use probatum_gate::{Call, Intent, Launch, Output, Run, Tool, ToolError};
use serde_json::{Value, json};

use crate::shared::commands::Report;
use crate::shared::extensions::{self, Arguments, Parameters, RESULT_BYTES};

/// A command that writes more than this is stopped.
const MOST_OUTPUT: u64 = 4 << 20;
const LOOK_EVERY: Duration = Duration::from_millis(200);

pub struct Custom {
    extension: Extension,
    description: String,
    parameters: Parameters,
}

impl Custom {
    /// The error says what is wrong with the tool's schema.
    pub fn new(extension: &Extension, tool: &CustomTool) -> Result<Self, String> {
        Ok(Self {
            extension: extension.clone(),
            description: tool.description.clone(),
            parameters: Parameters::new(tool.parameters.clone())?,
        })
    }

    fn undeclared(&self) -> String {
        let lacks =
            [(EffectKind::Write, "change the project"), (EffectKind::Network, "use the network")];
        let lacks = lacks.into_iter().filter(|(kind, _)| !self.extension.has(*kind));
        match lacks.map(|(_, what)| what).collect::<Vec<_>>() {
            lacks if lacks.is_empty() => String::new(),
            lacks => format!(". By its declared effects, this tool cannot {}", lacks.join(" or ")),
        }
    }
}

impl Tool for Custom {
    type Args = Arguments;

    fn name(&self) -> &str {
        &self.extension.name
    }

    fn description(&self) -> &str {
        &self.description
    }

    fn schema(&self) -> Option<Value> {
        Some(self.parameters.schema.clone())
    }

    fn reach(&self) -> Reach {
        self.extension.reach()
    }

    fn intent(&self, args: &Arguments, _: &Run) -> Result<Intent, ToolError> {
        Ok(Intent {
            is_one_job: true,
            ..self.parameters.intent(&self.extension, self.name(), args)?
        })
    }

    fn run(&self, args: &Arguments, call: &Call<'_>) -> Result<Output, ToolError> {
        let (run, extension) = (call.run, &self.extension);
        let launch = Launch {
            command: &Command::Argv(extension.command().to_vec()),
            cwd: &Place::Inside("".into()),
            timeout: Duration::from_millis(extension.timeout_ms),
            interactive: false,
            network: extension.has(EffectKind::Network),
        };
        let (id, job) = call.launch_with(&launch, |spec| {
            spec.input = Some(format!("{}\n", json!(args)));
            if !extension.has(EffectKind::Write) {
                spec.confinement.is_frozen = true;
                spec.confinement.grants.writable.clear();
            }
        })?;
        while job.status() == JobStatus::Running {
            probatum_exec::wait(&[&job], WaitFor::All, LOOK_EVERY, run.cancel());
            if run.cancel().raised().is_some() || is_flooding(&job) {
                job.stop();
                break;
            }
        }

        let failed = |kind, message: String| {
            let fields = Report::of(run, id, &job)?.fields;
            Ok::<_, ToolError>(Output::new(fields).failed(kind, message))
        };
        let output = match job.status() {
            _ if is_flooding(&job) => {
                failed(ErrorKind::TooLarge, format!("it wrote over {} MiB", MOST_OUTPUT >> 20))?
            }
            JobStatus::Ended(Exit { ending: Ending::Exited(0), .. }) => {
                let stdout = job.log(Stream::Stdout).excerpt(0, RESULT_BYTES)?;
                Output::new(match stdout.omitted_bytes {
                    0 => extensions::result(run, &stdout.text),
                    omitted => {
                        json!({ "content": stdout.text, "omitted_bytes": omitted, "job_id": id })
                    }
                })
            }
            JobStatus::Ended(Exit { ending: Ending::Exited(code), .. }) => {
                failed(ErrorKind::CommandFailed, format!("exit code {code}{}", self.undeclared()))?
            }
            JobStatus::Ended(Exit { ending: Ending::TimedOut, .. }) => {
                let message =
                    format!("it ran past its limit of {:?}, and was ended", launch.timeout);
                failed(ErrorKind::Timeout, message)?
            }
            _ => Report::of(run, id, &job)?.into_output(),
        };
        Ok(if self.reach() == Reach::Looks { output } else { output.with_effect() })
    }
}

fn is_flooding(job: &Job) -> bool {
    job.log(Stream::Stdout).total_bytes() + job.log(Stream::Stderr).total_bytes() > MOST_OUTPUT
}
