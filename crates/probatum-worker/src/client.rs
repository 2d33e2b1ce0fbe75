//! The SDK as the runtime knows it: shows it the events, asks it the questions, and calls its functions.

use probatum_store::Entry;
use std::sync::Arc;
use std::time::Duration;

use probatum_config::Function;
use probatum_core::{ApprovalAnswer, ApprovalReply, Cancel, RunState};
use probatum_gate::{Call, CallToApprove, RiskDescription};
use probatum_rpc::{Connection, Reply};
use probatum_runtime::{Frontend, Review, StreamUpdate};
use probatum_tools::{FunctionProvider, FunctionResult};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::messages::{ApprovalRequest, ReviewRequest, StreamNotice, ToolRequest};
use super::params::InitializeParams;

/// For one request.
#[derive(Clone)]
pub(crate) struct Client {
    pub connection: Arc<Connection>,
    pub capabilities: Arc<InitializeParams>,
    pub cancel: Cancel,
}

impl Client {
    pub(crate) fn functions(&self) -> Vec<Function> {
        self.capabilities.tools.clone()
    }

    pub(crate) fn as_provider(&self) -> Arc<dyn FunctionProvider> {
        Arc::new(self.clone())
    }

    /// Anything but a valid answer leaves the question open, which pauses the run.
    fn question<T: DeserializeOwned>(&self, method: &str, params: impl Serialize) -> Option<T> {
        let cause = match self.connection.ask(method, params, &self.cancel, Duration::MAX) {
            Reply::Result(answer) => match serde_json::from_value(answer) {
                Ok(answer) => return answer,
                Err(error) => error.to_string(),
            },
            Reply::Error(error) => error,
            Reply::TimedOut | Reply::Interrupted | Reply::Withheld => return None,
        };
        self.warn(&format!("the {method} got no answer: {cause}"));
        None
    }
}

impl Frontend for Client {
    fn stream(&self, streamed: StreamUpdate<'_>) {
        if let StreamUpdate::Text(text) = streamed {
            self.connection.notify("event", json!(StreamNotice::Text { text }));
        }
    }

    fn warn(&self, message: &str) {
        self.connection.notify("event", json!(StreamNotice::Warning { message }));
    }

    fn event(&self, entry: &Entry, _: &RunState) {
        self.connection.notify("event", &entry.json);
    }

    fn is_present(&self) -> bool {
        self.capabilities.approves || self.capabilities.reviews
    }

    fn approve(
        &self,
        approval: &CallToApprove<'_>,
        risk: &RiskDescription,
    ) -> Option<ApprovalReply> {
        let request = ApprovalRequest {
            tool: approval.tool,
            target: approval.target,
            shown: approval.shown(),
            places: &risk.places,
            risk: &risk.danger,
            scope: &risk.scope,
        };
        let answer = self.capabilities.approves.then(|| self.question("approval", request))?;
        answer.map(|answer: ApprovalAnswer| answer.into())
    }

    fn review(&self, changes: &[Review]) -> Option<bool> {
        self.capabilities.reviews.then(|| self.question("review", ReviewRequest { changes }))?
    }
}

impl FunctionProvider for Client {
    fn call(
        &self,
        tool: &str,
        arguments: &Map<String, Value>,
        call: &Call<'_>,
        timeout: Duration,
    ) -> FunctionResult {
        let project = &call.run.policy().project.to_string_lossy();
        let request =
            ToolRequest { tool, arguments, run_id: call.run.id(), call_id: call.id, project };
        match self.connection.ask("tool", request, call.run.cancel(), timeout) {
            Reply::Result(Value::String(text)) => FunctionResult::Value(text),
            Reply::Result(Value::Null) => FunctionResult::Value(String::new()),
            Reply::Result(value) => FunctionResult::Value(value.to_string()),
            Reply::Error(error) => FunctionResult::Thrown(error),
            Reply::TimedOut => FunctionResult::TimedOut,
            Reply::Interrupted => FunctionResult::Interrupted,
            Reply::Withheld => FunctionResult::Withheld,
        }
    }
}
