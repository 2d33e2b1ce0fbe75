//! Why a call fails.

use std::collections::BTreeSet;
use std::io;

use probatum_core::ErrorKind;
use probatum_workspace::FileError;

use crate::RunError;

#[derive(Debug)]
pub enum ToolError {
    /// The call fails, and the caller is told why.
    Failed(ErrorKind, String),
    /// As `Failed`, because of the masks of these secrets.
    Masked(String, BTreeSet<String>),
    /// The record cannot be kept, so the run cannot go on.
    Fatal(RunError),
}

impl ToolError {
    pub fn new(kind: ErrorKind, message: impl ToString) -> Self {
        Self::Failed(kind, message.to_string())
    }

    pub fn invalid(message: impl ToString) -> Self {
        Self::new(ErrorKind::InvalidArguments, message)
    }
}

impl From<FileError> for ToolError {
    fn from(error: FileError) -> Self {
        match &error {
            FileError::Masked(_, fault) => Self::Masked(error.to_string(), fault.origins.clone()),
            _ => Self::new(error.kind(), error),
        }
    }
}

impl From<io::Error> for ToolError {
    fn from(error: io::Error) -> Self {
        Self::new(ErrorKind::Io, error)
    }
}

impl From<RunError> for ToolError {
    fn from(error: RunError) -> Self {
        Self::Fatal(error)
    }
}
