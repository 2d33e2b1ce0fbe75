//! Why a request, or a call to an MCP server, has failed.

use std::error::Error;
use std::io;
use std::net::IpAddr;
use std::time::Duration;

use probatum_core::ErrorKind;

#[derive(Debug, thiserror::Error)]
pub enum NetError {
    #[error("{0} is not a public address")]
    Private(IpAddr),
    #[error("no answer came within {0:?}")]
    TimedOut(Duration),
    #[error("the answer is over {} MiB", .0 >> 20)]
    TooLarge(usize),
    #[error("it was interrupted")]
    Interrupted,
    #[error("{0}")]
    Failed(String),
}

impl NetError {
    /// Keeps only the root cause, since the outer errors say only which layers it went through.
    pub(crate) fn caused_by(error: &(dyn Error + 'static)) -> Self {
        let root = std::iter::successors(Some(error), |&error| error.source()).last();
        Self::Failed(root.unwrap_or(error).to_string())
    }

    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Private(_) => ErrorKind::PrivateAddress,
            Self::TimedOut(_) => ErrorKind::Timeout,
            Self::TooLarge(_) => ErrorKind::TooLarge,
            Self::Interrupted => ErrorKind::Interrupted,
            Self::Failed(_) => ErrorKind::RemoteFailed,
        }
    }
}

impl From<io::Error> for NetError {
    fn from(error: io::Error) -> Self {
        Self::caused_by(&error)
    }
}

impl From<reqwest::Error> for NetError {
    fn from(error: reqwest::Error) -> Self {
        Self::caused_by(&error.without_url())
    }
}
