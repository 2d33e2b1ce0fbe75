//! `exec`: runs a program as a job, with no shell.

use probatum_core::{Command, Reach};
use probatum_gate::{Call, Intent, Output, Run, Tool, ToolError};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::shared::commands::{self, Options};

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
    network: Option<bool>,
}

impl Args {
    fn options(&self) -> Options<'_> {
        let Self { timeout_secs, wait_secs, interactive, network, .. } = *self;
        Options { cwd: self.cwd.as_deref(), timeout_secs, wait_secs, interactive, network }
    }
}

impl Tool for Exec {
    type Args = Args;

    fn name(&self) -> &str {
        "exec"
    }

    fn description(&self) -> &str {
        "As bash, with no shell."
    }

    fn reach(&self) -> Reach {
        Reach::Runs
    }

    fn intent(&self, args: &Args, run: &Run) -> Result<Intent, ToolError> {
        commands::intent(run, Command::Argv(args.argv.clone()), &args.options())
    }

    fn run(&self, args: &Args, call: &Call<'_>) -> Result<Output, ToolError> {
        commands::start(call, &args.options())
    }
}
