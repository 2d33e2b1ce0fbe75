//! What the engine's process and its parent say to each other.

use serde::{Deserialize, Serialize};

/// The answer to [`EngineMessage::Ready`].
#[derive(Serialize, Deserialize)]
pub(super) struct ScriptToRun {
    pub source: String,
    pub tools: Vec<String>,
}

/// A script's values travel as JSON text, so that one which does not parse spoils nothing else.
#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum EngineMessage {
    Ready,
    /// Its answer is the call's result.
    Call {
        tool: String,
        arguments: String,
        line: Option<usize>,
    },
    Log {
        text: String,
    },
    Returned {
        value: Option<String>,
    },
    Threw {
        message: String,
        line: Option<usize>,
    },
    OutOfMemory,
}
