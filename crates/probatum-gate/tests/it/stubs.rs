//! A gate with nobody to ask, whose tools only echo their arguments. The agent's tests include this file too.

use std::sync::Arc;

use parking_lot::Mutex;
use probatum_core::{ApprovalReply, Claim, Effect, EffectKind, Event, Reach, Standing};
use probatum_gate::{
    Approver, Blocker, Call, CallToApprove, Catalogue, Definition, Gate, Intent, Message, Output,
    RiskDescription, RunView, Tool, ToolContext, ToolError, ToolResult,
};
use probatum_run::{Review, Run};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

/// The names of the tools that have run, in order.
pub(crate) type Executions = Arc<Mutex<Vec<String>>>;

/// Policy denies `fetch`, asks about `send`, and allows the rest. `finish` accepts any answer.
pub(crate) fn gate(run: Run, executions: &Executions) -> Gate {
    let tools = [
        (Definition::new("look", Reach::Looks, ""), Some(EffectKind::Read)),
        (Definition::new("fetch", Reach::Fetches, ""), Some(EffectKind::Network)),
        (Definition::new("change", Reach::Edits, ""), Some(EffectKind::Write)),
        (Definition::new("send", Reach::Runs, ""), Some(EffectKind::External)),
        (Definition::new("finish", Reach::Runs, "").free().judging_files(), None),
    ];
    let tools = tools.into_iter().fold(Catalogue::default(), |tools, (definition, effect)| {
        tools.with(Echo { definition, effect, executions: executions.clone() })
    });
    Gate::new(run, tools, Arc::new(Nobody))
}

/// The run's events, as the store has them.
pub(crate) fn events(run: &RunView) -> Vec<Event> {
    let mut events = Vec::new();
    run.replay(0, |record| {
        events.push(record.event);
        Ok(())
    })
    .unwrap();
    events
}

struct Echo {
    definition: Definition,
    effect: Option<EffectKind>,
    executions: Executions,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Args {
    #[serde(default, alias = "summary")]
    text: String,
    numbers: Option<Vec<u32>>,
}

impl Tool for Echo {
    type Args = Args;
    type Fields = Value;

    fn definition(&self) -> Definition {
        self.definition.clone()
    }

    fn intent(&self, _: &Args, _: &ToolContext) -> Result<Intent, ToolError> {
        let tool = &self.definition.spec.name;
        Ok(Intent::new(tool, self.effect.map(|kind| Effect::Declared { tool: tool.clone(), kind })))
    }

    fn run(&self, Args { text, numbers }: &Args, call: &Call<'_>) -> ToolResult<Self> {
        self.executions.lock().push(self.definition.spec.name.clone());
        let recorded_effects = events(call.run).into_iter().find_map(|event| match event {
            Event::CallStarted { call_id, effects, .. } if call_id == call.id => Some(effects),
            _ => None,
        });
        let output = Output::new(
            json!({ "text": text, "numbers": numbers, "recorded_effects": recorded_effects }),
        );
        if self.definition.spec.name != "finish" {
            return Ok(output);
        }
        Ok(output.claiming(Claim { standing: Standing::Accepted, summary: call.run.keep(text)? }))
    }
}

struct Nobody;

impl Approver for Nobody {
    fn ask(&self, _: &CallToApprove<'_>, _: &RiskDescription) -> Option<ApprovalReply> {
        unreachable!("nobody is present")
    }

    fn is_present(&self) -> bool {
        false
    }

    fn review(&self, _: &[Review]) -> Option<bool> {
        unreachable!("nobody is present")
    }

    fn review_code(&self, _: &[probatum_core::Suspicion]) -> Option<bool> {
        None
    }

    fn answer(&self, _: &str, _: &[probatum_core::Sanitised]) -> Option<String> {
        None
    }

    fn message(&self) -> Option<Message> {
        None
    }

    fn explain(&self, _: &RunView, _: &Blocker) -> String {
        "a person is needed".to_owned()
    }
}
