use std::error::Error;
use std::io;

use probatum_core::Digest;
use probatum_eval::EvalError;

#[derive(Debug, thiserror::Error)]
pub enum ClusterError {
    /// What the user has asked for cannot work, and asking again will not help.
    #[error("{0}")]
    Refused(String),
    #[error("the Temporal server at {address} cannot be used: {cause}")]
    Server { address: String, cause: String },
    #[error("the store {url} cannot be used: {cause}")]
    Store { url: String, cause: String },
    #[error("the store has no object {0}; give the evaluation and every worker the same --store")]
    Missing(Digest),
    #[error("the store's object {0} does not match its hash")]
    Altered(Digest),
    #[error("the evaluation has stopped, since {0}; give the same command again to go on")]
    Halted(String),
    #[error("the workers go on with the evaluation; give the same command again to attach to it")]
    Left,
    #[error("{0}. The evaluation is not ended; give the same command again to attach to it")]
    CutOff(Box<Self>),
    #[error(transparent)]
    Eval(#[from] EvalError),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl ClusterError {
    pub(crate) fn while_waiting(self) -> Self {
        Self::CutOff(Box::new(self))
    }
}

/// A network library's own message is seldom the one that helps.
pub(crate) fn root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}

impl From<ClusterError> for probatum_runtime::Failure {
    fn from(error: ClusterError) -> Self {
        match error {
            ClusterError::Eval(error) => error.into(),
            ClusterError::Refused(cause) => Self::Usage(cause),
            error => Self::Runtime(error.to_string()),
        }
    }
}
