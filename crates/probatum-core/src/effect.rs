//! What a call declares that it will do.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::fmt;
use std::path::{Path, PathBuf};
use std::str::Utf8Chunk;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{Destination, Digest, Grant};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Effect {
    Read(Place),
    Write(Place),
    Start {
        command: Command,
        cwd: Place,
        network: bool,
    },
    /// Runs a command that the sandbox lets read the project, and nothing more.
    Inspect {
        command: Command,
        cwd: Place,
    },
    /// Ends the planning, if the person accepts the plan.
    AcceptPlan,
    /// Text for a running job, which may well take it as commands.
    Feed(String),
    /// Ends a job, or runs a check that the user declared.
    Supervise,
    /// Runs the command that the user named to `wrap`, with all of the user's own reach.
    Wrap,
    /// Gets a page from this host.
    Fetch(Destination),
    /// A command gets this beyond the usual sandbox.
    Use(Grant),
    /// What the user's config says that a tool of their own does.
    Declared {
        tool: String,
        kind: EffectKind,
    },
}

/// The kind of an [`Effect`], as the record names it.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum EffectKind {
    Read,
    Write,
    Process,
    Network,
    /// It sends data out, or cannot be undone.
    External,
}

impl EffectKind {
    /// Whether it may change the project.
    pub fn mutates(self) -> bool {
        !matches!(self, Self::Read | Self::Network)
    }
}

impl Effect {
    pub fn kinds(&self) -> &[EffectKind] {
        match self {
            Self::Read(_) | Self::Inspect { .. } => &[EffectKind::Read],
            Self::AcceptPlan => &[],
            Self::Write(_) => &[EffectKind::Write],
            Self::Start { network: true, .. } | Self::Wrap => {
                &[EffectKind::Process, EffectKind::Network]
            }
            Self::Start { .. } | Self::Feed(_) | Self::Supervise => &[EffectKind::Process],
            Self::Fetch(_) | Self::Use(Grant::Host(_) | Grant::Port(_)) => &[EffectKind::Network],
            Self::Use(Grant::Readable(_)) => &[EffectKind::Read],
            Self::Use(Grant::Writable(_)) => &[EffectKind::External],
            Self::Declared { kind, .. } => std::slice::from_ref(kind),
        }
    }

    pub fn mutates(&self) -> bool {
        self.kinds().iter().any(|kind| kind.mutates())
    }

    /// Whether it lets a command reach further than usual, which no rule for the command can allow.
    pub(crate) fn widens_the_sandbox(&self) -> bool {
        matches!(self, Self::Start { network: true, .. } | Self::Use(_))
    }

    /// What approving this effect for the whole run covers: every edit in the project, or this very command, host or tool.
    pub fn scope(&self) -> Option<Digest> {
        let scope = match self {
            Self::Read(_) | Self::Inspect { .. } | Self::Supervise | Self::Wrap => return None,
            Self::AcceptPlan => return None,
            Self::Write(Place::Inside(_)) => json!(["edits"]),
            Self::Write(outside) => json!(["write", outside.to_string()]),
            Self::Start { command, cwd, network } => {
                json!(["start", command.to_string(), cwd.to_string(), network])
            }
            Self::Feed(data) => json!(["feed", data]),
            Self::Fetch(destination) => json!(["fetch", destination.host()]),
            Self::Use(grant) => json!(["use", grant.to_string()]),
            Self::Declared { tool, .. } => json!(["tool", tool]),
        };
        Some(Digest::of(scope.to_string()))
    }
}

/// A path with every link resolved.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    /// Relative to the project, and empty for its root.
    Inside(PathBuf),
    /// Absolute.
    Outside(PathBuf),
}

impl Place {
    pub fn path(&self) -> &Path {
        let (Self::Inside(path) | Self::Outside(path)) = self;
        path
    }

    pub fn join(&self, below: impl AsRef<Path>) -> Self {
        let path = self.path().components().chain(below.as_ref().components()).collect();
        match self {
            Self::Inside(_) => Self::Inside(path),
            Self::Outside(_) => Self::Outside(path),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = self.path();
        if path.as_os_str().is_empty() { f.pad(".") } else { f.pad(&typeable(path.as_os_str())) }
    }
}

/// A name as a caller can give it back. Each byte that is not UTF-8 becomes an escape such as `\xE9`.
pub fn typeable(name: &OsStr) -> Cow<'_, str> {
    let escaped = |chunk: Utf8Chunk<'_>| {
        let bytes = chunk.invalid().iter().map(|byte| format!("\\x{byte:02X}"));
        chunk.valid().to_owned() + &String::from_iter(bytes)
    };
    let escape_all = || name.as_encoded_bytes().utf8_chunks().map(escaped).collect();
    name.to_str().map_or_else(escape_all, Cow::Borrowed)
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Command {
    /// A script for bash.
    Shell(String),
    /// A program and its arguments.
    Argv(Vec<String>),
}

impl fmt::Display for Command {
    /// Writes the command as a person would type it.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Shell(script) => f.pad(script),
            Self::Argv(argv) => {
                let words =
                    shlex::Quoter::new().allow_nul(true).join(argv.iter().map(String::as_str));
                f.pad(&words.map_err(|_| fmt::Error)?)
            }
        }
    }
}
