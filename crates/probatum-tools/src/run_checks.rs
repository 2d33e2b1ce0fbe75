//! `run_checks`: runs the run's checks on the files as they are.

use probatum_core::{ErrorKind, Reach};
use probatum_gate::{Call, Intent, Output, Run, Tool, ToolError};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::shared::checks;

pub(crate) struct RunChecks;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Args {}

impl Tool for RunChecks {
    type Args = Args;

    fn name(&self) -> &str {
        "run_checks"
    }

    fn description(&self) -> &str {
        "Run the checks that decide the verdict."
    }

    fn reach(&self) -> Reach {
        Reach::Runs
    }

    fn intent(&self, _: &Args, run: &Run) -> Result<Intent, ToolError> {
        Ok(run.checks_intent(|_| true))
    }

    fn run(&self, _: &Args, call: &Call<'_>) -> Result<Output, ToolError> {
        if call.run.checks().is_empty() {
            return Err(ToolError::new(
                ErrorKind::NotFound,
                "this run has no checks; run the project's tests with bash",
            ));
        }
        call.run.tree_for_checks()?;
        let tree = call.run.run_checks(call.effects)?;
        let output =
            Output::new(json!({ "tree": tree, "checks": checks::results(call.run, tree)? }));
        if call.run.checks().iter().all(|check| call.run.has_passed(check, tree)) {
            return Ok(output);
        }
        Ok(output
            .failed(ErrorKind::ChecksFailed, "not every check passed on the files as they are now"))
    }
}
