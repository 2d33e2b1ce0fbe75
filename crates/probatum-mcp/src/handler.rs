//! All that the protocol knows of whatever takes its calls.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use probatum_core::{
    ApprovalAnswer, ApprovalQuestion, CallId, CallKey, Cancel, Image, MediaType, RunId, ToolSpec,
};
use probatum_runtime::CallResult;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tokio::sync::oneshot;

use crate::{CallerScope, QueuePlace};

/// Its methods may block, but for [`Self::line_up`].
pub trait CallHandler: Send + Sync {
    fn tools(&self) -> Vec<ToolSpec>;

    /// Notes that a call has arrived. Those of one session begin in this order.
    fn line_up(&self, arguments: &Map<String, Value>) -> QueuePlace;

    /// Returns the call's result, or a typed failure, within a host's time limit. `host` is what the caller calls itself.
    fn call(
        &self,
        host: &str,
        tool: &str,
        arguments: Map<String, Value>,
        turn: QueuePlace,
        cancel: &Cancel,
        channel: &ReplyChannel,
    ) -> HostReply;

    /// What the call asks, if it still waits for approval.
    fn pending(&self, session: RunId, call: CallId) -> Option<PendingApproval>;

    /// Records what the person at the host has said, unless the call has come to ask something else meanwhile.
    fn answer(&self, pending: &PendingApproval, answer: ApprovalAnswer) -> bool;
}

/// The way by which a call's result gets back to its caller. A call goes on when that is cut.
#[derive(Clone, Default)]
pub struct ReplyChannel(Arc<AtomicBool>);

impl ReplyChannel {
    pub fn cut(&self) {
        self.0.store(true, Ordering::SeqCst);
    }

    pub fn is_cut(&self) -> bool {
        self.0.load(Ordering::SeqCst)
    }
}

impl PartialEq for ReplyChannel {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct HostReply {
    pub result: CallResult,
    /// The one that the result names, in Base64.
    pub(crate) image: Option<(MediaType, String)>,
    /// It is not the call's own result, which a later try may yet get.
    pub is_refusal: bool,
}

impl HostReply {
    pub(crate) fn with_image(self, image: Option<Image>) -> Self {
        Self { image: image.map(|image| (image.media_type, STANDARD.encode(image.data))), ..self }
    }
}

impl From<CallResult> for HostReply {
    fn from(result: CallResult) -> Self {
        Self { result, ..Self::default() }
    }
}

/// A call that waits for the owner.
#[derive(Clone, Serialize, Deserialize)]
pub struct PendingApproval {
    pub session: RunId,
    pub call: CallId,
    pub question: ApprovalQuestion,
    /// The whole command or diff.
    pub shown: String,
}

pub async fn raised(cancel: &Cancel) {
    let (tell, told) = oneshot::channel();
    let _subscription = cancel.subscribe(move || tell.send(()).unwrap_or_default());
    told.await.ok();
}

/// A host's call.
#[derive(Clone, Serialize, Deserialize)]
pub struct HostCall {
    /// What the host calls itself.
    pub host: String,
    pub tool: String,
    pub arguments: Map<String, Value>,
    pub scope: CallerScope,
    pub key: Option<CallKey>,
}
