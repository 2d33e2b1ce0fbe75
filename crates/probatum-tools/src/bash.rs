//! `bash`: runs a shell script as a job.

use probatum_core::{Command, Reach, RuntimeTool};
use probatum_gate::{Call, Definition, Intent, Tool, ToolContext, ToolError, ToolResult};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::shared::commands::{self, JobFields, JobOptions};
use crate::shared::needs::Needs;

pub(crate) struct Bash;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Args {
    command: String,
    cwd: Option<String>,
    timeout_secs: Option<u64>,
    wait_secs: Option<u64>,
    #[serde(default)]
    interactive: bool,
    read_only: Option<bool>,
    network: Option<bool>,
    needs: Option<Needs>,
}

impl Args {
    fn options(&self) -> JobOptions<'_> {
        let Self { timeout_secs, wait_secs, interactive, read_only, network, .. } = *self;
        JobOptions {
            cwd: self.cwd.as_deref(),
            timeout_secs,
            wait_secs,
            interactive,
            read_only,
            network,
            needs: self.needs.as_ref(),
        }
    }
}

impl Tool for Bash {
    type Args = Args;
    type Fields = JobFields;

    fn definition(&self) -> Definition {
        Definition::new(RuntimeTool::Bash.name(), Reach::Runs, "Run a shell command. After wait_secs (120) it goes on as a pending job. `interactive` keeps stdin open for job_input. With `read_only` it cannot write, and needs no approval. It is offline: ask the user for more with `needs`, or for all the network with `network`.").for_coding()
    }

    fn intent(&self, args: &Args, run: &ToolContext) -> Result<Intent, ToolError> {
        commands::intent(run, Command::Shell(args.command.clone()), &args.options())
    }

    fn run(&self, args: &Args, call: &Call<'_>) -> ToolResult<Self> {
        commands::start(call, &args.options())
    }
}
