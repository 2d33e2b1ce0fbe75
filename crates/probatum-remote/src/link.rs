//! What a server and a runner say to each other. The server only asks, and the runner only answers.

mod socket;

use std::sync::Arc;
use std::time::Duration;

use probatum_core::{ApprovalAnswer, CallId, CallKey, RunId};
use probatum_mcp::{CallerScope, ClientId, FileInTransit, HostCall, PendingApproval, Refusal};
use probatum_runtime::CallResult;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::console_api::ConsoleRequest;

pub use socket::{JsonSocket, accept_key, fits};

pub const LINK_PATH: &str = "/runner";
/// Those that this build speaks, oldest first. [`Hello`] and [`WelcomeOrRefusal`] are the same in all.
pub const VERSIONS: [u32; 1] = [2];
/// For a file to get from one runner to another.
pub const TRANSFER_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Serialize, Deserialize)]
pub struct Hello {
    pub versions: Vec<u32>,
    /// The program's own version, for the owner to read.
    pub probatum: String,
    pub projects: Vec<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WelcomeOrRefusal {
    Welcome {
        version: u32,
        client_id: ClientId,
        /// For a runner that came with an enrolment code.
        credential: Option<String>,
    },
    Refused(String),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToRunner {
    Order {
        number: u64,
        order: Arc<RunnerRequest>,
    },
    Cancel(u64),
    /// The runner is not to dial again.
    Dismissed(String),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToServer {
    Answer {
        number: u64,
        answer: Result<Value, Refusal>,
    },
    /// A call that is under way has a file for another runner.
    #[serde(rename = "shipment")]
    Transfer {
        number: u64,
        #[serde(rename = "shipment")]
        transfer: FileInTransit,
    },
    /// It is shutting down, so nobody need wait for it.
    Leaving,
}

/// Each names the type of its answer.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunnerRequest {
    /// [`Reply`](probatum_mcp::Reply)
    Call(HostCall),
    /// An optional [`PendingApproval`]
    Question {
        scope: CallerScope,
        session: RunId,
        call: CallId,
    },
    /// Whether it was recorded
    Settle {
        scope: CallerScope,
        pending: PendingApproval,
        answer: ApprovalAnswer,
    },
    /// [`FileChunk`]
    #[serde(rename = "unload")]
    ReadChunk {
        #[serde(rename = "parcel")]
        transfer_id: CallKey,
        offset: usize,
    },
    /// [`TransferProgress`]
    Deliver {
        scope: CallerScope,
        #[serde(rename = "shipment")]
        transfer: FileInTransit,
        piece: FileChunk,
    },
    Receipt {
        #[serde(rename = "parcel")]
        transfer_id: CallKey,
        result: CallResult,
    },
    /// A list of [`RunRow`](crate::console_api::RunRow)
    Runs(crate::console_api::RunQuery),
    Console {
        run: RunId,
        request: ConsoleRequest,
    },
}

impl RunnerRequest {
    /// Whether sending it again is the same as sending it once.
    pub fn is_repeatable(&self) -> bool {
        !matches!(
            self,
            Self::Console { request: ConsoleRequest::Restore { .. } | ConsoleRequest::Stop, .. }
        )
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct FileChunk {
    pub(crate) offset: usize,
    #[serde(with = "hex")]
    pub(crate) bytes: Vec<u8>,
}

impl FileChunk {
    pub fn completes(&self, transfer: &FileInTransit) -> bool {
        self.offset.saturating_add(self.bytes.len()) >= transfer.bytes
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TransferProgress {
    /// The piece at this offset.
    Wants(usize),
    Done(CallResult),
}
