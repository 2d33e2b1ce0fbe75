//! `plan`: shows the user what the model means to do.

use probatum_core::{Plan as Steps, Reach, RuntimeTool};
use probatum_gate::{Call, Definition, Intent, Output, Tool, ToolContext, ToolError, ToolResult};
use schemars::JsonSchema;
use serde::Deserialize;

pub(crate) struct Plan;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Args {
    steps: Vec<String>,
    done_when: DoneConditions,
    #[serde(default)]
    durable: bool,
}

// The schema asks for a list, and one sentence says the same.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(untagged)]
#[schemars(with = "Vec<String>")]
#[schemars(rename = "Conditions")]
enum DoneConditions {
    Several(Vec<String>),
    One(String),
}

impl Tool for Plan {
    type Args = Args;
    type Fields = ();

    fn definition(&self) -> Definition {
        let description =
            "Show the user a short plan, and what will be observable when it is done.";
        Definition::new(RuntimeTool::Plan.name(), Reach::Notes, description)
    }

    fn intent(&self, args: &Args, _: &ToolContext) -> Result<Intent, ToolError> {
        if args.steps.is_empty() {
            return Err(ToolError::invalid("a plan needs at least one step"));
        }
        Ok(Intent::default())
    }

    fn run(&self, args: &Args, call: &Call<'_>) -> ToolResult<Self> {
        let done_when = match args.done_when.clone() {
            DoneConditions::Several(all) => all,
            DoneConditions::One(only) => vec![only],
        };
        let plan = Steps { steps: args.steps.clone(), done_when };
        call.show_plan(&plan, args.durable)?;
        Ok(Output::new(()))
    }
}
