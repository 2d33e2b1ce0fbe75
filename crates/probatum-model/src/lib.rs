//! Model providers behind one blocking trait and one message type. Nothing here knows what a tool means.

mod api_error;
mod cloud;
mod credentials;
mod endpoint;
mod error;
#[doc(hidden)]
pub mod fuzzing;
mod history_repair;
mod known_providers;
mod message;
mod model_table;
mod options;
mod pricing;
mod printed_markup;
mod remote;
mod request_body;
mod scripted;
mod served_window;
mod setup;
mod tool_schema;
mod transport;
mod trial;
mod wire;

use std::time::Duration;

use probatum_core::{Cancel, ToolSpec, Usage};

pub use credentials::parts_of_header;
pub use error::{ModelError, SetupError};
pub use known_providers::{KNOWN_PROVIDERS, KnownProvider, SCRIPTED};
pub use message::{Arguments, Message, ToolCall, Turn, Unfinished};
pub use scripted::scripted;
pub use setup::{Env, connect, describe};
pub use tool_schema::make_portable;
pub use trial::{Trial, try_model};

/// In tokens, for a model that nothing tells of. A provider's overflow error corrects it where it is too large.
const USUAL_CONTEXT_WINDOW: u64 = 200_000;

pub trait Model: Send + Sync {
    fn info(&self) -> &ModelInfo;

    /// Whether replies are expected to have a cost. This may load the price table.
    fn is_priced(&self) -> bool;

    /// The window that a local server gives the model, where the config names none. The server is asked once.
    fn served_window(&self, _cancel: &Cancel) -> Option<u64> {
        None
    }

    /// What the config's token command last printed.
    fn printed_token(&self) -> Option<String> {
        None
    }

    /// Blocks until the model has finished one turn.
    fn reply(
        &self,
        request: Request<'_>,
        max_retries: u32,
        cancel: &Cancel,
        progress: &mut dyn FnMut(ReplyProgress<'_>),
    ) -> Result<Reply, ModelError>;
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ModelInfo {
    pub provider: String,
    pub model: String,
    /// The base URL, without credentials or query.
    pub endpoint: Option<String>,
    /// The variable whose value is sent as the key.
    pub key_variable: Option<String>,
    pub context_window: u64,
    pub simulated: bool,
    /// Where requests differ from what the settings say, for the user to be told.
    pub notes: Vec<String>,
}

/// Every call in `messages` must be followed by its result.
#[derive(Debug, Clone, Copy)]
pub struct Request<'a> {
    pub system: &'a str,
    pub tools: &'a [ToolSpec],
    pub messages: &'a [Message],
    /// How many of the model's turns are no longer among the messages.
    pub dropped_turns: usize,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Reply {
    pub turn: Turn,
    pub usage: Option<Usage>,
    /// `None` is unknown, never zero.
    pub cost_usd: Option<f64>,
    /// The turn hit the token limit.
    pub truncated: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum ReplyProgress<'a> {
    Text(&'a str),
    Reasoning(&'a str),
    /// The text so far is discarded. `attempt` is the one that failed, from 1, and `spent` is what it reported.
    Retry {
        attempt: u32,
        wait: Duration,
        reason: String,
        spent: Option<Usage>,
        spent_usd: Option<f64>,
    },
    /// The last attempt was billed, though `reply` is about to return an error.
    Abandoned {
        spent: Usage,
        spent_usd: Option<f64>,
    },
}
