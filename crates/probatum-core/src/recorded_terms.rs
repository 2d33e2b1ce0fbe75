//! What a run is held to and who drives it, as the record has that.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Body, CheckTerms, Digest, Isolation, Limits, Mode, Network, Profile, RecordedGrants, Sanitised,
    StoredImage, VerdictRules, WorktreeTerms,
};

/// The terms of a run. Only a resume changes them, and never the task, the checks or the outputs.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RecordedTerms {
    pub version: String,
    /// The system and the processor, as in `linux-x86_64`.
    pub platform: String,
    pub project: Sanitised,
    /// A hash of the directory's path, device and inode. Another directory at the same path has another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub project_identity: Option<Digest>,
    /// Where the project is a copy, in a managed worktree.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worktree: Option<WorktreeTerms>,
    pub prompt: Body,
    /// What the user sends with the prompt or, on a resume, with the message.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<StoredImage>,
    pub config: Body,
    #[serde(flatten)]
    pub driver: Driver,
    pub mode: Mode,
    pub network: Network,
    pub read_only: bool,
    pub profile: Profile,
    pub limits: Limits,
    pub sandbox: Isolation,
    pub grants: RecordedGrants,
    pub checks: Vec<CheckTerms>,
    pub outputs: Vec<String>,
    pub require_test: bool,
    #[serde(default)]
    pub verdict_rules: VerdictRules,
    /// The user's own patterns for guarded files.
    pub guard: Vec<Sanitised>,
    pub waivers: Vec<Waiver>,
    /// The MCP servers that [`Waiver::UnconfinedServer`] is for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unconfined_servers: Vec<String>,
}

/// The model behind a run, the wrapped command, or the MCP host.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Driver {
    pub provider: Sanitised,
    pub model: Sanitised,
    pub endpoint: Option<Sanitised>,
    pub simulated: bool,
    #[serde(flatten)]
    pub kind: DriverKind,
    /// It is an attempt of an evaluation, on a copy that is gone afterwards.
    pub disposable: bool,
}

/// What decides a run's next call.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(from = "StoredDriverKind", into = "StoredDriverKind")]
pub enum DriverKind {
    Model,
    Command,
    Host,
    /// Nothing does: `check` judges a change that is already there.
    Check,
    /// Another agent does, and its hooks say when a turn begins and ends.
    Hook,
}

impl DriverKind {
    /// Whether only the result of the work was observed, and none of its steps.
    pub fn is_result_only(self) -> bool {
        matches!(self, Self::Command | Self::Check | Self::Hook)
    }

    /// Whether nothing can be sent back to whoever made the change.
    pub fn has_nobody_to_repair(self) -> bool {
        matches!(self, Self::Command | Self::Check)
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct StoredDriverKind {
    /// Something else did the work, so only its result was observed, and none of its steps.
    result_only: bool,
    /// An MCP host makes the calls, so the run is a session, and no process drives it between them.
    hosted: bool,
    /// How such a result came to be judged, if not by `wrap`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    through: Option<ResultSource>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum ResultSource {
    Check,
    Hook,
}

impl From<StoredDriverKind> for DriverKind {
    fn from(stored: StoredDriverKind) -> Self {
        match stored {
            StoredDriverKind { hosted: true, .. } => Self::Host,
            StoredDriverKind { through: Some(ResultSource::Check), .. } => Self::Check,
            StoredDriverKind { through: Some(ResultSource::Hook), .. } => Self::Hook,
            StoredDriverKind { result_only: true, .. } => Self::Command,
            _ => Self::Model,
        }
    }
}

impl From<DriverKind> for StoredDriverKind {
    fn from(kind: DriverKind) -> Self {
        let through = match kind {
            DriverKind::Check => Some(ResultSource::Check),
            DriverKind::Hook => Some(ResultSource::Hook),
            DriverKind::Model | DriverKind::Command | DriverKind::Host => None,
        };
        Self { result_only: kind.is_result_only(), hosted: kind == DriverKind::Host, through }
    }
}

/// A guarantee that the user gave up.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Waiver {
    NoCheck,
    NoSandbox,
    AllowKnownFailures,
    AllowTestChanges,
    AllowSuspiciousCode,
    /// Nothing kept a wrapped command from the state directory, so it could have signed its own proof.
    KeyExposed,
    /// A stdio MCP server ran with the user's own rights, whatever effects it declared.
    UnconfinedServer,
}
