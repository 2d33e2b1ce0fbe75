//! A tool that the user's config defines: a command that takes JSON on stdin, run as a job.

use std::time::Duration;

use probatum_core::{Command, CustomTool, EffectKind, ErrorKind, Extension, Place, Reach};
use probatum_exec::{Exit, Job, JobEnding, JobStatus, Stream, WaitFor};
use probatum_gate::{
    Call, CommandReach, Definition, Intent, LaunchRequest, Output, Tool, ToolContext, ToolError,
    ToolResult,
};
use serde::Serialize;
use serde_json::json;

use crate::shared::commands::{JobFields, JobToolResult};
use crate::shared::extensions::{Arguments, DataOrText, RESULT_BYTES, RuntimeSchema};

/// A command that writes more than this is stopped.
const MOST_OUTPUT: u64 = 4 << 20;
const LOOK_EVERY: Duration = Duration::from_millis(200);

pub struct CommandTool {
    extension: Extension,
    description: String,
    parameters: RuntimeSchema,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum CustomFields {
    Returned(DataOrText),
    Failed(JobFields),
}

impl CommandTool {
    /// The error says what is wrong with the tool's schema.
    pub fn new(extension: &Extension, tool: &CustomTool) -> Result<Self, String> {
        Ok(Self {
            extension: extension.clone(),
            description: tool.description.clone(),
            parameters: RuntimeSchema::new(tool.parameters.clone())?,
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

impl Tool for CommandTool {
    type Args = Arguments;
    type Fields = CustomFields;

    fn definition(&self) -> Definition {
        Definition::new(&self.extension.name, self.extension.reach(), &self.description)
            .with_schema(self.parameters.schema.clone())
    }

    fn intent(&self, args: &Arguments, _: &ToolContext) -> Result<Intent, ToolError> {
        let intent = self.parameters.intent(&self.extension, &self.extension.name, args)?;
        Ok(Intent { is_one_job: true, ..intent })
    }

    fn run(&self, args: &Arguments, call: &Call<'_>) -> ToolResult<Self> {
        let (run, extension) = (call.run, &self.extension);
        let launch = LaunchRequest {
            command: &Command::Argv(extension.command().to_vec()),
            cwd: &Place::Inside("".into()),
            timeout: Duration::from_millis(extension.timeout_ms),
            interactive: false,
            reach: CommandReach::online_if(extension.has(EffectKind::Network)),
        };
        let (id, job) = call.launch(&launch, |spec| {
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

        let report = || JobToolResult::of(run, id, &job);
        let failed = |kind, message: String| {
            report().map(|it| Output::new(CustomFields::Failed(it.fields)).failed(kind, message))
        };
        let output = match job.status() {
            _ if is_flooding(&job) => {
                failed(ErrorKind::TooLarge, format!("it wrote over {} MiB", MOST_OUTPUT >> 20))?
            }
            JobStatus::Ended(Exit { ending: JobEnding::Exited(0), .. }) => {
                let stdout = job.log(Stream::Stdout).excerpt(0, RESULT_BYTES)?;
                Output::new(CustomFields::Returned(match stdout.omitted_bytes {
                    0 => DataOrText::of(run, &stdout.text),
                    omitted => DataOrText {
                        content: Some(stdout.text),
                        omitted_bytes: Some(omitted),
                        data: None,
                        job_id: Some(id),
                    },
                }))
            }
            JobStatus::Ended(Exit { ending: JobEnding::Exited(code), .. }) => {
                failed(ErrorKind::CommandFailed, format!("exit code {code}{}", self.undeclared()))?
            }
            JobStatus::Ended(Exit { ending: JobEnding::TimedOut, .. }) => {
                let message =
                    format!("it ran past its limit of {:?}, and was ended", launch.timeout);
                failed(ErrorKind::Timeout, message)?
            }
            _ => report()?.into_output(CustomFields::Failed),
        };
        Ok(output.with_effect_if(extension.reach() != Reach::Looks))
    }
}

fn is_flooding(job: &Job) -> bool {
    job.log(Stream::Stdout).total_bytes() + job.log(Stream::Stderr).total_bytes() > MOST_OUTPUT
}
