//! `command`: the one call that does a wrapped run's work. No model is offered it.

use probatum_core::{Command, Effect, ErrorKind, Reach};
use probatum_exec::{Guest, Streams};
use probatum_gate::{Call, Intent, Output, Run, Tool, ToolError};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

/// The command is the user's, so it is fixed here, and no caller's argument can change it.
pub struct Wrapped {
    pub argv: Vec<String>,
    pub guest: Guest,
    pub streams: Streams,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Args {}

impl Tool for Wrapped {
    type Args = Args;

    fn name(&self) -> &str {
        "command"
    }

    fn description(&self) -> &str {
        "Run the wrapped command."
    }

    fn reach(&self) -> Reach {
        Reach::Runs
    }

    fn intent(&self, _: &Args, _: &Run) -> Result<Intent, ToolError> {
        Ok(Intent::new(Command::Argv(self.argv.clone()), [Effect::Wrap]))
    }

    fn run(&self, _: &Args, call: &Call<'_>) -> Result<Output, ToolError> {
        let cancel = call.run.cancel();
        // With no word of its end the call stays open, and nothing is judged while it may still write.
        let run = |log| self.guest.logging_to(log).run(&self.argv, &self.streams, cancel);
        // A filter would take `sudo` and its kind from a command that no shield has taken them from.
        let code = match self.guest.is_shielded() {
            true => call.run.cover_or_intercept(run)?,
            false => call.run.cover(|| run(None))?,
        };
        let output = Output::new(json!({ "exit_code": code })).with_effect();
        Ok(match code {
            _ if cancel.raised().is_some() => {
                output.failed(ErrorKind::Interrupted, "the command was stopped before its end")
            }
            0 => output,
            _ => output.failed(
                ErrorKind::CommandFailed,
                format!("the command ended with exit code {code}"),
            ),
        })
    }
}
