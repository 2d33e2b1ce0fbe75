//! `exec`: runs a program as a job, with no shell.

use probatum_core::{Command, Reach};
use probatum_gate::{Call, Definition, Intent, Tool, ToolContext, ToolError, ToolResult};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::shared::commands::{self, JobFields, JobOptions};
use crate::shared::needs::Needs;

pub(crate) struct Exec;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Args {
    argv: Vec<String>,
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

impl Tool for Exec {
    type Args = Args;
    type Fields = JobFields;

    fn definition(&self) -> Definition {
        Definition::new("exec", Reach::Runs, "As bash, with no shell.").for_coding()
    }

    fn intent(&self, args: &Args, run: &ToolContext) -> Result<Intent, ToolError> {
        commands::intent(run, Command::Argv(args.argv.clone()), &args.options())
    }

    fn run(&self, args: &Args, call: &Call<'_>) -> ToolResult<Self> {
        commands::start(call, &args.options())
    }
}
