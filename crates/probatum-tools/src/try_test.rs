//! `try_test`: a challenger's one way to show that a change falls short.

use probatum_core::{Place, Reach};
use probatum_gate::{
    Call, ChallengeOutcome, Definition, Intent, Output, Tool, ToolContext, ToolError, ToolResult,
};
use schemars::JsonSchema;
use serde::Deserialize;

pub(crate) struct TryTest;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Args {
    path: String,
    content: String,
}

fn place(args: &Args, run: &ToolContext) -> Result<Place, ToolError> {
    match run.workspace().locate(&args.path)? {
        place @ Place::Inside(_) if run.policy().may_read(&place) => Ok(place),
        _ => Err(ToolError::invalid("the path must be a readable one inside the project")),
    }
}

impl Tool for TryTest {
    type Args = Args;
    type Fields = ChallengeOutcome;

    fn definition(&self) -> Definition {
        let description = "Run the checks with this new file of tests, on a copy. The last one that you try counts.";
        Definition::new("try_test", Reach::Runs, description)
    }

    fn intent(&self, args: &Args, run: &ToolContext) -> Result<Intent, ToolError> {
        place(args, run).map(|_| run.checks_intent(|check| check.hidden.is_empty()))
    }

    fn run(&self, args: &Args, call: &Call<'_>) -> ToolResult<Self> {
        Ok(Output::new(call.try_challenge(place(args, call.run)?.path(), &args.content)?))
    }
}
