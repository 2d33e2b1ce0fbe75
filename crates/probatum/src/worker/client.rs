//! Stands for the client before the gate: shows it the events, asks it the questions, and calls its functions.

use std::sync::Arc;
use std::time::Duration;

use probatum_agent::Streamed;
use probatum_config::Function;
use probatum_core::{Answer, Cancel, RunState};
use probatum_gate::{Approval, Approver, Call, Observer, Review, Risk};
use probatum_store::Entry;
use probatum_tools::{Program, Return};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::params::InitializeParams;
use super::peer::{Peer, Reply};
use super::wire::{ApprovalRequest, Notice, ReviewRequest, ToolRequest};
use crate::session::Audience;

/// For one request.
#[derive(Clone)]
pub(super) struct Client {
    peer: Arc<Peer>,
    offer: Arc<InitializeParams>,
    cancel: Cancel,
}

impl Client {
    pub(super) fn new(peer: &Arc<Peer>, offer: Arc<InitializeParams>, cancel: &Cancel) -> Self {
        Self { peer: Arc::clone(peer), offer, cancel: cancel.clone() }
    }

    pub(super) fn cancel(&self) -> &Cancel {
        &self.cancel
    }

    pub(super) fn functions(&self) -> Vec<Function> {
        self.offer.tools.clone()
    }

    pub(super) fn as_program(&self) -> Arc<dyn Program> {
        Arc::new(self.clone())
    }

    pub(super) fn as_audience(&self) -> Audience {
        Audience {
            observer: Arc::new(self.clone()),
            approver: Box::new(self.clone()),
            cancel: self.cancel.clone(),
        }
    }

    pub(super) fn stream(&self, streamed: Streamed<'_>) {
        if let Streamed::Text(text) = streamed {
            self.peer.tell(json!(Notice::Text { text }));
        }
    }

    pub(super) fn warn(&self, message: &str) {
        self.peer.tell(json!(Notice::Warning { message }));
    }

    /// Anything but a valid answer leaves the question open, which pauses the run.
    fn question<T: DeserializeOwned>(&self, method: &str, params: impl Serialize) -> Option<T> {
        let cause = match self.peer.ask(method, params, &self.cancel, Duration::MAX) {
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

impl Observer for Client {
    fn event(&self, entry: &Entry, _: &RunState) {
        self.peer.tell(&entry.json);
    }
}

impl Approver for Client {
    fn is_present(&self) -> bool {
        self.offer.approves || self.offer.reviews
    }

    fn ask(&self, approval: &Approval<'_>, risk: &Risk) -> Option<Answer> {
        let request = ApprovalRequest {
            tool: approval.tool,
            target: approval.target,
            shown: approval.shown(),
            places: &risk.places,
            risk: &risk.danger,
            scope: &risk.scope,
        };
        self.offer.approves.then(|| self.question("approval", request))?
    }

    fn review(&self, changes: &[Review]) -> Option<bool> {
        self.offer.reviews.then(|| self.question("review", ReviewRequest { changes }))?
    }
}

impl Program for Client {
    fn call(
        &self,
        tool: &str,
        arguments: &Map<String, Value>,
        call: &Call<'_>,
        timeout: Duration,
    ) -> Return {
        let project = &call.run.policy().project.to_string_lossy();
        let request =
            ToolRequest { tool, arguments, run_id: call.run.id(), call_id: call.id, project };
        match self.peer.ask("tool", request, call.run.cancel(), timeout) {
            Reply::Result(Value::String(text)) => Return::Value(text),
            Reply::Result(Value::Null) => Return::Value(String::new()),
            Reply::Result(value) => Return::Value(value.to_string()),
            Reply::Error(error) => Return::Thrown(error),
            Reply::TimedOut => Return::TimedOut,
            Reply::Interrupted => Return::Interrupted,
            Reply::Withheld => Return::Withheld,
        }
    }
}
