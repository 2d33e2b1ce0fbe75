//! What a server and a runner say to each other. The server only asks, and the runner only answers.

mod wire;

use std::sync::Arc;
use std::time::Duration;

use probatum_core::{Answer, CallId, CallKey, RunId};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
pub use wire::{Wire, accept_key, fits};

use crate::oversight::Matter;
use crate::{ClientId, Pending, Refusal, Scope};

pub const LINK_PATH: &str = "/runner";
/// Those that this build speaks, oldest first. [`Hello`] and [`Greeting`] are the same in all.
pub const VERSIONS: [u32; 1] = [1];
/// For a file to get from one runner to another.
pub const SHIPPING_PATIENCE: Duration = Duration::from_secs(600);

#[derive(Serialize, Deserialize)]
pub struct Hello {
    pub versions: Vec<u32>,
    /// The program's own version, for the owner to read.
    pub probatum: String,
    pub projects: Vec<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Greeting {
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
pub enum Down {
    Order {
        number: u64,
        order: Arc<Order>,
    },
    Cancel(u64),
    /// The runner is not to dial again.
    Dismissed(String),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Up {
    Answer {
        number: u64,
        answer: Result<Value, Refusal>,
    },
    /// A call that is under way has a file for another runner.
    Shipment {
        number: u64,
        shipment: Shipment,
    },
    /// It is shutting down, so nobody need wait for it.
    Leaving,
}

/// Each names the type of its answer.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    /// [`crate::Reply`]
    Call(Errand),
    /// An optional [`Pending`]
    Question {
        scope: Scope,
        session: RunId,
        call: CallId,
    },
    /// Whether it was recorded
    Settle {
        scope: Scope,
        pending: Pending,
        answer: Answer,
    },
    /// [`Piece`]
    Unload {
        parcel: CallKey,
        offset: usize,
    },
    /// [`Progress`]
    Deliver {
        scope: Scope,
        shipment: Shipment,
        piece: Piece,
    },
    Receipt {
        parcel: CallKey,
        result: Value,
    },
    /// A list of [`crate::oversight::RunRow`]
    Runs,
    Oversee {
        run: RunId,
        matter: Matter,
    },
}

impl Order {
    /// Whether sending it again is the same as sending it once.
    pub fn is_repeatable(&self) -> bool {
        !matches!(self, Self::Oversee { matter: Matter::Restore { .. } | Matter::Stop, .. })
    }
}

/// A host's call.
#[derive(Clone, Serialize, Deserialize)]
pub struct Errand {
    /// What the host calls itself.
    pub host: String,
    pub tool: String,
    pub arguments: Map<String, Value>,
    pub scope: Scope,
    pub key: Option<CallKey>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Shipment {
    /// The key of the call that takes it in.
    pub parcel: CallKey,
    pub session: RunId,
    pub bytes: usize,
    /// That call's arguments, with the hash of the bytes.
    pub waybill: Value,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Piece {
    pub(crate) offset: usize,
    #[serde(with = "hex")]
    pub(crate) bytes: Vec<u8>,
}

impl Piece {
    pub fn completes(&self, shipment: &Shipment) -> bool {
        self.offset.saturating_add(self.bytes.len()) >= shipment.bytes
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Progress {
    /// The piece at this offset.
    Wants(usize),
    Done(Value),
}
