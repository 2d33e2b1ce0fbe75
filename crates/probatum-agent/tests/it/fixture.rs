//! Drives one run. Each start or resume opens it anew, so only the record carries over.

use std::sync::Arc;

use parking_lot::Mutex;
use probatum_agent::{Agents, ConfiguredAgent};
use probatum_core::{AgentSettings, ApprovalAnswer, Cancel, Event, Reason};
use probatum_gate::Gate;
use probatum_model::{
    Message, Model, ModelError, ModelInfo, Reply, ReplyProgress, Request, scripted,
};
use probatum_run::Terms;

use crate::project::Project;
use crate::stubs::{self, Executions};

/// The model's context window, in tokens.
pub(crate) const WINDOW: u64 = 4000;

/// The messages of each request that the model got.
type Requests = Arc<Mutex<Vec<Vec<Message>>>>;

pub(crate) struct Fixture {
    pub agents: Agents,
    pub executions: Executions,
    pub requests: Requests,
    project: Project,
}

impl Fixture {
    /// `turns` is the script's list, in YAML. The model is offered every tool but `finish`.
    pub(crate) fn new(turns: &str) -> Self {
        let (project, executions) = (Project::new(), Executions::default());
        let (script, requests) =
            (scripted(&format!("turns: {turns}")).unwrap(), Requests::default());
        let info = ModelInfo { context_window: WINDOW, ..script.info().clone() };
        let model = RecordingModel { script, info, requests: requests.clone() };
        let tools = stubs::gate(project.open(|_| ()), &executions).catalogue().clone();
        let default = ConfiguredAgent {
            settings: AgentSettings::default(),
            model: Arc::new(model),
            tools: tools.only(|tool| tool.name != "finish"),
        };
        let agents = Agents { default, others: Vec::new(), flow: None, challenger: None };
        Self { agents, executions, requests, project }
    }

    pub(crate) fn start(&self, adjust: impl FnOnce(&mut Terms)) -> Reason {
        let gate = stubs::gate(self.project.open(adjust), &self.executions);
        probatum_agent::start(&gate, &self.agents, &|_| ()).unwrap();
        ending(&gate)
    }

    pub(crate) fn approve_and_resume(&self) -> Reason {
        let gate = stubs::gate(self.project.open(|_| ()), &self.executions);
        gate.run().recorder().approve(None, ApprovalAnswer::Once, None).unwrap();
        probatum_agent::resume(&gate, &self.agents, None, &|_| ()).unwrap();
        ending(&gate)
    }

    pub(crate) fn events(&self) -> Vec<Event> {
        stubs::events(&self.project.open(|_| ()))
    }
}

fn ending(gate: &Gate) -> Reason {
    gate.run().read(|state| state.ending.as_ref().unwrap().reason)
}

struct RecordingModel {
    script: Box<dyn Model>,
    info: ModelInfo,
    requests: Requests,
}

impl Model for RecordingModel {
    fn info(&self) -> &ModelInfo {
        &self.info
    }

    fn is_priced(&self) -> bool {
        self.script.is_priced()
    }

    fn reply(
        &self,
        request: Request<'_>,
        max_retries: u32,
        cancel: &Cancel,
        progress: &mut dyn FnMut(ReplyProgress<'_>),
    ) -> Result<Reply, ModelError> {
        self.requests.lock().push(request.messages.to_vec());
        self.script.reply(request, max_retries, cancel, progress)
    }
}
