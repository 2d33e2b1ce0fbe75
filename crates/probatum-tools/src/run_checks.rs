//! `run_checks`: runs the run's checks on the files as they are.

use probatum_core::{ErrorKind, Reach, RuntimeTool, TreeId};
use probatum_gate::{Call, Definition, Intent, Output, Tool, ToolContext, ToolError, ToolResult};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::shared::checks::{self, CheckFields};

pub(crate) struct RunChecks;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Args {}

#[derive(Serialize)]
pub(crate) struct Fields {
    tree: TreeId,
    checks: Vec<CheckFields>,
}

impl Tool for RunChecks {
    type Args = Args;
    type Fields = Fields;

    fn definition(&self) -> Definition {
        Definition::new(
            RuntimeTool::RunChecks.name(),
            Reach::Runs,
            "Run the checks that decide the verdict.",
        )
        .judging_files()
    }

    fn intent(&self, _: &Args, run: &ToolContext) -> Result<Intent, ToolError> {
        Ok(run.checks_intent(|_| true))
    }

    fn run(&self, _: &Args, call: &Call<'_>) -> ToolResult<Self> {
        if call.run.checks().is_empty() {
            return Err(ToolError::new(
                ErrorKind::NotFound,
                "this run has no checks; run the project's tests with bash",
            ));
        }
        let tree = call.run_checks()?;
        let output = Output::new(Fields { tree, checks: checks::results(call.run, tree)? });
        if call.run.checks().iter().all(|check| call.run.has_passed(check, tree)) {
            return Ok(output);
        }
        Ok(output
            .failed(ErrorKind::ChecksFailed, "not every check passed on the files as they are now"))
    }
}
