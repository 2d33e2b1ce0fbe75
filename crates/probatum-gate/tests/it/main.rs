//! The gate's own rules, on a real store and project. No process is started.
#![allow(clippy::unwrap_used)]

mod batches;
mod project;
mod repeats;
mod results;
mod stubs;

use probatum_core::{CallId, CallKey, Caller};
use probatum_gate::{CallResult, Gate};
use probatum_run::Terms;
use serde_json::Value;

use project::Project;
use stubs::Executions;

/// A started run, and its gate.
struct Fixture {
    gate: Gate,
    executions: Executions,
    project: Project,
}

impl Fixture {
    fn new(adjust: impl FnOnce(&mut Terms)) -> Self {
        let (project, executions) = (Project::new(), Executions::default());
        let gate = stubs::gate(project.open(adjust), &executions);
        gate.run().start().unwrap();
        Self { gate, executions, project }
    }

    fn call(&self, tool: &str, arguments: Value, key: Option<CallKey>) -> (CallId, CallResult) {
        self.gate.call(Caller::Host, tool, arguments, key).unwrap()
    }
}
