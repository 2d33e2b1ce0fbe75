//! All that the protocol knows of whatever takes its calls.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use probatum_core::{Answer, CallId, Cancel, Image, Question, RunId, ToolSpec, TreeId};
use serde_json::{Map, Value};
use tokio::sync::oneshot;
use tokio::task::spawn_blocking;

use crate::Turn;

/// Its methods may block, but for [`Self::line_up`].
pub trait Reception: Send + Sync {
    fn tools(&self) -> Vec<ToolSpec>;

    /// Notes that a call has arrived. Those of one session begin in this order.
    fn line_up(&self, arguments: &Map<String, Value>) -> Turn;

    /// Returns the call's result, or a typed failure, within a host's time limit. `host` is what the caller calls itself.
    fn call(
        &self,
        host: &str,
        tool: &str,
        arguments: Map<String, Value>,
        turn: Turn,
        cancel: &Cancel,
        line: &Line,
    ) -> Reply;

    /// What the call asks, if it still waits for approval.
    fn pending(&self, session: RunId, call: CallId) -> Option<Pending>;

    /// Records what the person at the host has said, unless the call has come to ask something else meanwhile.
    fn answer(&self, pending: &Pending, answer: Answer) -> bool;

    /// Takes no more calls, and leaves every session in order for a later process. Jobs go on.
    fn close(&self);
}

/// The way by which a call's result gets back to its caller. A call goes on when that is cut.
#[derive(Clone, Default)]
pub struct Line(Arc<AtomicBool>);

impl Line {
    pub fn cut(&self) {
        self.0.store(true, Ordering::SeqCst);
    }

    pub(crate) fn is_cut(&self) -> bool {
        self.0.load(Ordering::SeqCst)
    }
}

#[derive(Debug, Default)]
pub struct Reply {
    pub result: Value,
    /// The one that the result names.
    pub image: Option<Image>,
    /// The files as they were last seen, when the call ended.
    pub tree: Option<TreeId>,
}

impl From<Value> for Reply {
    fn from(result: Value) -> Self {
        Self { result, image: None, tree: None }
    }
}

/// A call that waits for the owner.
pub struct Pending {
    pub session: RunId,
    pub call: CallId,
    pub question: Question,
    /// The whole command or diff.
    pub shown: String,
}

/// Closes `reception` once `stop` is raised. Connections must outlive this, since their end would cancel their calls,
/// and so stop those calls' jobs.
pub async fn closed(reception: Arc<dyn Reception>, stop: Cancel) {
    let (tell, told) = oneshot::channel();
    let _subscription = stop.subscribe(move || tell.send(()).unwrap_or_default());
    told.await.ok();
    spawn_blocking(move || reception.close()).await.ok();
}
