//! Why a call never reached a session's gate.

use probatum_core::ErrorKind;
use probatum_gate::RunError;
use probatum_runtime::CallResult;
use probatum_store::StoreError;
use serde::{Deserialize, Serialize};

use crate::HostReply;

#[derive(Debug, Serialize, Deserialize)]
pub struct Refusal(pub ErrorKind, pub String);

impl Refusal {
    pub fn new(kind: ErrorKind, message: impl ToString) -> Self {
        Self(kind, message.to_string())
    }

    /// The same for a session that does not exist and for one that is not this server's to offer.
    pub fn unknown_session() -> Self {
        Self::new(
            ErrorKind::UnknownSession,
            "there is no such session here; pass the `session_id` that work_on_project returned, or start a session with it",
        )
    }

    pub fn busy() -> Self {
        let message = "nothing was done: another call is still at work in this session; try again";
        Self::new(ErrorKind::SessionBusy, message)
    }

    pub fn too_many_calls() -> Self {
        let message = "nothing was done: too many calls are under way; try again";
        Self::new(ErrorKind::SessionBusy, message)
    }

    pub fn into_reply(self) -> HostReply {
        HostReply { is_refusal: true, ..CallResult::failed(self.0, self.1).into() }
    }
}

impl From<RunError> for Refusal {
    fn from(error: RunError) -> Self {
        match error {
            RunError::Store(StoreError::InUse(_)) => Self::busy(),
            RunError::Store(StoreError::UnknownRun(_)) => Self::unknown_session(),
            RunError::Interrupted => Self::new(ErrorKind::Interrupted, error),
            error => Self::new(ErrorKind::Io, error),
        }
    }
}

impl From<StoreError> for Refusal {
    fn from(error: StoreError) -> Self {
        RunError::from(error).into()
    }
}
