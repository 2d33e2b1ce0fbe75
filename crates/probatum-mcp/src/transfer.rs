//! Carries a file to another session: directly on this machine, and through the server to another.

use std::sync::Arc;
use std::time::Duration;

use probatum_core::{CallKey, Caller, Cancel, Digest, RunId};
use probatum_runtime::CallResult;
use probatum_tools::{FileTransfer, TransferArtifact};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::session_cache::SessionAccess;
use crate::{CallerScope, Refusal, SessionService};

/// Two sessions that send to each other at once must not wait for each other for long.
const WAIT_FOR_DESTINATION: Duration = Duration::from_secs(10);

/// A file on its way to a session.
#[derive(Clone, Serialize, Deserialize)]
pub struct FileInTransit {
    /// The key of the call that takes it in.
    #[serde(rename = "parcel")]
    pub transfer_id: CallKey,
    pub session: RunId,
    pub bytes: usize,
    /// That call's arguments, with the hash of the bytes.
    #[serde(rename = "waybill")]
    pub destination: Value,
}

/// Reaches the sessions on other runners.
pub trait RemoteSessions: Send + Sync {
    fn send(
        &self,
        transfer: FileInTransit,
        bytes: Vec<u8>,
        cancel: &Cancel,
    ) -> Result<CallResult, Refusal>;
}

impl SessionService {
    pub fn deliver(
        &self,
        scope: &CallerScope,
        transfer: FileInTransit,
        bytes: Vec<u8>,
        cancel: &Cancel,
    ) -> Result<CallResult, Refusal> {
        let FileInTransit { transfer_id, session, destination, .. } = transfer;
        let access = SessionAccess { session, scope, timeout: WAIT_FOR_DESTINATION, cancel };
        self.cache.with(access, |run| {
            let tools = TransferArtifact::delivery(bytes);
            run.call(Caller::Host, tools, TransferArtifact::NAME, destination, Some(transfer_id))
        })
    }
}

/// The transfers of the call that has this `key`.
pub(crate) struct SessionTransfers {
    pub service: SessionService,
    pub scope: CallerScope,
    pub key: CallKey,
    pub remote: Option<Arc<dyn RemoteSessions>>,
}

impl FileTransfer for SessionTransfers {
    fn deliver(
        &self,
        session: &str,
        destination: Value,
        bytes: Vec<u8>,
        cancel: &Cancel,
    ) -> CallResult {
        let Self { service, scope, key, remote } = self;
        let transfer_id = CallKey(Digest::of(json!([key, session, destination]).to_string()));
        let deliver = |session| {
            let transfer = FileInTransit { transfer_id, session, bytes: bytes.len(), destination };
            match remote.as_ref().filter(|_| service.cache.home(session, scope).is_err()) {
                Some(remote) => remote.send(transfer, bytes, cancel),
                None => service.deliver(scope, transfer, bytes, cancel),
            }
        };
        let session = session.parse().map_err(|_| Refusal::unknown_session());
        session.and_then(deliver).unwrap_or_else(|refusal| refusal.into_reply().result)
    }
}
