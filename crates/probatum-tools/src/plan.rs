//! `plan`: shows the user what the model means to do.

use probatum_core::{Event, Plan as Steps, Reach};
use probatum_gate::{Call, Intent, Output, Run, Tool, ToolError};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

pub(crate) struct Plan;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Args {
    steps: Vec<String>,
    done_when: Conditions,
    #[serde(default)]
    durable: bool,
}

// The schema asks for a list, and one sentence says the same.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(untagged)]
#[schemars(with = "Vec<String>")]
enum Conditions {
    Several(Vec<String>),
    One(String),
}

impl From<Conditions> for Vec<String> {
    fn from(conditions: Conditions) -> Self {
        match conditions {
            Conditions::Several(all) => all,
            Conditions::One(only) => vec![only],
        }
    }
}

impl Tool for Plan {
    type Args = Args;

    fn name(&self) -> &str {
        "plan"
    }

    fn description(&self) -> &str {
        "Show the user a short plan, and what will be observable when it is done."
    }

    fn reach(&self) -> Reach {
        Reach::Notes
    }

    fn intent(&self, args: &Args, _: &Run) -> Result<Intent, ToolError> {
        if args.steps.is_empty() {
            return Err(ToolError::invalid("a plan needs at least one step"));
        }
        Ok(Intent::default())
    }

    fn run(&self, args: &Args, call: &Call<'_>) -> Result<Output, ToolError> {
        let plan = Steps { steps: args.steps.clone(), done_when: args.done_when.clone().into() };
        let plan = call.run.keep(&json!(plan).to_string())?;
        call.run.record(Event::PlanUpdated { plan, durable: args.durable })?;
        Ok(Output::default())
    }
}
