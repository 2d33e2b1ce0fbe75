//! `plan`: shows the user what the model means to do.

use probatum_core::{Effect, Plan as Steps, Reach, RuntimeTool};
use probatum_gate::{Call, Definition, Intent, Output, Tool, ToolContext, ToolError, ToolResult};
use schemars::JsonSchema;
use serde::Deserialize;

pub(crate) struct Plan;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Args {
    #[serde(default)]
    steps: Vec<String>,
    done_when: Option<DoneConditions>,
    #[serde(default)]
    done: usize,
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
        let description = "Show the user a short plan, and what will be observable when it is done. As you go, call it with only `done`, the number of finished steps.";
        Definition::new(RuntimeTool::Plan.name(), Reach::Notes, description)
    }

    fn intent(&self, args: &Args, run: &ToolContext) -> Result<Intent, ToolError> {
        let plan = args.to_plan(run)?;
        Ok(match run.read(|state| state.is_planning) {
            true => Intent::new(plan, [Effect::AcceptPlan]),
            false => Intent::default(),
        })
    }

    fn run(&self, args: &Args, call: &Call<'_>) -> ToolResult<Self> {
        call.show_plan(&args.to_plan(call.run)?, args.durable)?;
        if call.effects == [Effect::AcceptPlan] {
            call.end_planning()?;
        }
        Ok(Output::new(()))
    }
}

impl Args {
    /// Without steps, it is the run's plan so far.
    fn to_plan(&self, run: &ToolContext) -> Result<Steps, ToolError> {
        let done_when = match self.done_when.clone() {
            Some(DoneConditions::Several(all)) => all,
            Some(DoneConditions::One(only)) => vec![only],
            None => Vec::new(),
        };
        // On several lines, one step could pass for several.
        let on_one_line = |texts: &[String]| {
            Vec::from_iter(texts.iter().map(|it| Vec::from_iter(it.split_whitespace()).join(" ")))
        };
        let plan = match run.read(|state| state.plan) {
            _ if !self.steps.is_empty() => Steps {
                steps: on_one_line(&self.steps),
                done_when: on_one_line(&done_when),
                done: 0,
            },
            Some(earlier) => serde_json::from_slice(&run.content().get(earlier.sha256)?)
                .map_err(std::io::Error::from)?,
            None => return Err(ToolError::invalid("a plan needs at least one step")),
        };
        Ok(Steps { done: self.done.min(plan.steps.len()), ..plan })
    }
}
