//! An error that ends a command, and its exit code.

use std::io;

use probatum_checks::CannotStart;
use probatum_config::ConfigError;
use probatum_gate::RunError;
use probatum_model::SetupError;
use probatum_net::NetError;
use probatum_store::StoreError;
use probatum_verify::Refusal;

#[derive(Debug)]
pub enum Failure {
    /// The user can mend it, and nothing has happened yet.
    Usage(String),
    Config(Box<ConfigError>),
    Runtime(String),
    /// Whoever read the output has stopped, as `head` does.
    OutputClosed,
}

impl Failure {
    /// As in `sysexits.h`.
    pub const USAGE: u8 = 64;

    pub fn exit_code(&self) -> u8 {
        match self {
            Self::Usage(_) | Self::Config(_) => Self::USAGE,
            Self::Runtime(_) => 1,
            Self::OutputClosed => 0,
        }
    }

    pub fn usage(message: impl ToString) -> Self {
        Self::Usage(message.to_string())
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Usage(message) | Self::Runtime(message) => f.write_str(message),
            Self::Config(error) => error.fmt(f),
            Self::OutputClosed => f.write_str("the output was closed"),
        }
    }
}

impl From<ConfigError> for Failure {
    fn from(error: ConfigError) -> Self {
        Self::Config(Box::new(error))
    }
}

impl From<SetupError> for Failure {
    fn from(error: SetupError) -> Self {
        Self::usage(error)
    }
}

impl From<CannotStart> for Failure {
    fn from(error: CannotStart) -> Self {
        Self::usage(error)
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        use StoreError::{
            AmbiguousRun, Directory, InUse, NoRuns, OpenSession, Unfinished, UnknownRun,
        };
        match error {
            Directory { .. }
            | UnknownRun(_)
            | AmbiguousRun(_)
            | NoRuns
            | InUse(_)
            | OpenSession(_)
            | Unfinished(_) => Self::usage(error),
            _ => Self::Runtime(error.to_string()),
        }
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self::Runtime(format!("the run's record makes no proof: {refusal}"))
    }
}

impl From<RunError> for Failure {
    fn from(error: RunError) -> Self {
        use RunError::{
            MidTrial, NoSuchCall, NoSuchTest, NothingToApprove, NothingToReconcile, NothingToRedo,
            SeveralToApprove, Store,
        };
        match error {
            Store(error) => error.into(),
            MidTrial(_)
            | RunError::NoWorktree(_)
            | RunError::OnlyJudged(_)
            | NoSuchTest { .. }
            | NoSuchCall(..)
            | NothingToApprove(_)
            | NothingToReconcile(..)
            | SeveralToApprove(_)
            | NothingToRedo(_) => Self::usage(error),
            _ => Self::Runtime(error.to_string()),
        }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::BrokenPipe {
            Self::OutputClosed
        } else {
            Self::Runtime(error.to_string())
        }
    }
}

impl From<NetError> for Failure {
    fn from(error: NetError) -> Self {
        Self::Runtime(error.to_string())
    }
}
