//! `delegate`: an agent with a fresh context answers one question, and can only read.
//!
//! Its conversation is a step of the run that is named after the call. So when a resume repeats the call, the step
//! goes on where it was.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use parking_lot::Mutex;
use probatum_core::{
    AgentSettings, AgentTask, Effect, ErrorKind, Place, Reach, Reason, RuntimeTool, Stop, Template,
};
use probatum_gate::{
    Call, Definition, Gate, Intent, Output, Tool, ToolContext, ToolError, ToolResult,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::agent::SharedTurnState;
use crate::steps::{StepRunner, StepVariables};
use crate::turn::LoopExit;
use crate::{Agents, ConfiguredAgent};

const TOOLS: [&str; 5] = ["read", "ls", "find", "grep", "diff"];
const LONGEST_ANSWER: usize = 32 << 10;

pub(crate) struct Delegate {
    gate: Gate,
    agents: Agents,
    turns_under_way: Arc<AtomicU32>,
    /// Why a delegate had to stop, where that stops the run too.
    stop: Arc<Mutex<Option<Stop>>>,
    one_at_a_time: Mutex<()>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Args {
    task: String,
}

#[derive(Serialize)]
pub(crate) struct Fields {
    answer: String,
}

impl Delegate {
    /// `None` for an agent that is not to have the tool. A script cannot play two conversations at once.
    pub(crate) fn of(
        gate: &Gate,
        ConfiguredAgent { settings, model, tools }: &ConfiguredAgent,
        turns_under_way: &Arc<AtomicU32>,
        stop: &Arc<Mutex<Option<Stop>>>,
    ) -> Option<Self> {
        let name = RuntimeTool::Delegate.name();
        let own = tools.clone().only(|tool| TOOLS.contains(&tool.name.as_str()));
        let may_delegate = settings.has_tool(name)
            && ![ConfiguredAgent::CHALLENGER, ConfiguredAgent::DELEGATE]
                .contains(&settings.name.as_str())
            && tools.find(name).is_none()
            && own.definitions().next().is_some()
            && !model.info().simulated;
        let settings = AgentSettings {
            name: ConfiguredAgent::DELEGATE.to_owned(),
            ..AgentSettings::default()
        };
        let default = ConfiguredAgent { settings, model: Arc::clone(model), tools: own };
        may_delegate.then(|| Self {
            gate: gate.clone(),
            agents: Agents { default, others: Vec::new(), flow: None, challenger: None },
            turns_under_way: Arc::clone(turns_under_way),
            stop: Arc::clone(stop),
            one_at_a_time: Mutex::default(),
        })
    }
}

impl Tool for Delegate {
    type Args = Args;
    type Fields = Fields;

    fn definition(&self) -> Definition {
        let description = "Have a read-only agent with a fresh context do a wide search, and answer. Several can run at once.";
        Definition::new(RuntimeTool::Delegate.name(), Reach::Looks, description)
    }

    fn intent(&self, Args { task }: &Args, _: &ToolContext) -> Result<Intent, ToolError> {
        if task.trim().is_empty() {
            return Err(ToolError::invalid("the task is empty"));
        }
        Ok(Intent::new(task, [Effect::Read(Place::Inside(Default::default()))]))
    }

    fn run(&self, Args { task }: &Args, call: &Call<'_>) -> ToolResult<Self> {
        // What a request costs is known only afterwards, so several at once could pass a limit several times over.
        let limits = call.run.limits();
        let has_limit = limits.max_cost_usd.is_some() || limits.max_tokens.is_some();
        let _alone = has_limit.then(|| self.one_at_a_time.lock());
        let shared = SharedTurnState::sharing(&|_| (), Arc::clone(&self.turns_under_way));
        let mut scope = StepVariables { is_parallel: true, ..StepVariables::default() };
        scope.set("task", task);
        let (agent, input) = (ConfiguredAgent::DELEGATE.to_owned(), Template::new("{{task}}"));
        let (steps, name) =
            (StepRunner::new(&self.gate, &self.agents, &shared), format!("delegate {}", call.id));
        match steps.ask(&name, &AgentTask { agent, input, timeout_ms: None }, 0, &mut scope) {
            Ok(()) => {
                let mut answer = scope.reply();
                if answer.len() > LONGEST_ANSWER {
                    answer.truncate(answer.floor_char_boundary(LONGEST_ANSWER));
                    answer += "\n[cut short; ask a narrower question for the rest]";
                }
                Ok(Output::new(Fields { answer }))
            }
            Err(LoopExit::Fatal(error)) => Err(error.into()),
            Err(LoopExit::Stop(stop)) => {
                let why = format!("it gave no answer: {}", stop.detail);
                let failure = Output::failure(ErrorKind::Interrupted, why);
                // What went wrong only in its own conversation is for the caller to work round.
                if [Reason::ContextOverflow, Reason::MaxSteps, Reason::ProviderError]
                    .contains(&stop.reason)
                {
                    return Ok(failure);
                }
                self.stop.lock().get_or_insert(stop);
                Ok(failure.left_open())
            }
        }
    }
}
