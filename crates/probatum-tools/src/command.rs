//! `command`: the one call that does a wrapped run's work. No model is offered it.

use probatum_core::{Command, Effect, ErrorKind, Reach, RuntimeTool};
use probatum_exec::{StreamRouting, WrappedCommand};
use probatum_gate::{Call, Definition, Intent, Output, Tool, ToolContext, ToolError, ToolResult};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The command is the user's, so it is fixed here, and no caller's argument can change it.
pub struct WrapTool {
    pub argv: Vec<String>,
    pub wrapped: WrappedCommand,
    pub streams: StreamRouting,
    /// Lasts as long as the command may, for its hooks to work in.
    pub hooks_directory: tempfile::TempDir,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Args {}

#[derive(Serialize)]
pub struct Fields {
    exit_code: i32,
}

impl Tool for WrapTool {
    type Args = Args;
    type Fields = Fields;

    fn definition(&self) -> Definition {
        Definition::new(RuntimeTool::Command.name(), Reach::Runs, "Run the wrapped command.")
    }

    fn intent(&self, _: &Args, _: &ToolContext) -> Result<Intent, ToolError> {
        Ok(Intent::new(Command::Argv(self.argv.clone()), [Effect::Wrap]))
    }

    fn run(&self, _: &Args, call: &Call<'_>) -> ToolResult<Self> {
        let cancel = call.run.cancel();
        // With no word of its end the call stays open, and nothing is judged while it may still write.
        let run = |log| self.wrapped.logging_to(log).run(&self.argv, &self.streams, cancel);
        // A filter would take `sudo` and its kind from a command that still has them.
        let code = match self.wrapped.hides_state_dir() {
            true => call.cover_or_intercept(run)?,
            false => call.cover(|| run(None))?,
        };
        let output = Output::new(Fields { exit_code: code }).with_effect();
        Ok(match code {
            _ if cancel.raised().is_some() => {
                output.failed(ErrorKind::Interrupted, "the command was stopped before its end")
            }
            0 => output,
            _ => {
                let message = format!("the command ended with exit code {code}");
                output.failed(ErrorKind::CommandFailed, message)
            }
        })
    }
}
