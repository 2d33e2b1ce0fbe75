//! What a sandbox was seen to enforce.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The result of probing the sandbox, as `doctor` and the record state it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Isolation {
    pub backend: Backend,
    pub protections: BTreeMap<Protection, Enforcement>,
    /// Absent in a record of version 0.1.0, which kept the tree alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub writes: Option<WriteTracking>,
}

/// How what a command replaces outside the tree is kept for undo.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum WriteTracking {
    /// Each write is stopped until the file is kept.
    Intercepted,
    /// Every file is kept before the command starts, and all that changes while it runs counts as its doing.
    KeptBeforehand,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Backend {
    Bubblewrap,
    Landlock,
    Seatbelt,
    /// No backend passed its probe.
    None,
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Bubblewrap => "bubblewrap",
            Self::Landlock => "landlock",
            Self::Seatbelt => "seatbelt",
            Self::None => "none",
        })
    }
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Protection {
    ConfinedWrites,
    HiddenState,
    NoNetwork,
    NoHostSockets,
    NoCapabilities,
    NoHostProcesses,
    ProtectedProjectFiles,
    PrivateLoopback,
}

impl Protection {
    /// The promise, in words for a person.
    pub fn describe(self) -> &'static str {
        match self {
            Self::ConfinedWrites => "writes stay in the project, its caches and what is granted",
            Self::HiddenState => {
                "the state directory, credentials and most of your home directory cannot be read"
            }
            Self::NoNetwork => "no network unless granted",
            Self::NoHostSockets => "the host's Unix sockets cannot be reached",
            Self::NoCapabilities => "no capabilities, even as root",
            Self::NoHostProcesses => "other processes cannot be signalled or read",
            Self::ProtectedProjectFiles => {
                "git hooks, git config and probatum.yaml are read-only; denied files are hidden"
            }
            Self::PrivateLoopback => "a run's commands share a loopback of their own",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Enforcement {
    Enforced,
    Partial,
    Missing,
}
