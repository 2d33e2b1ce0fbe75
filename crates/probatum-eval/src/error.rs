use std::io;
use std::path::PathBuf;

use probatum_runtime::Failure;

#[derive(Debug, thiserror::Error)]
pub enum EvalError {
    #[error("the fixture {} cannot be prepared: {cause}", path.display())]
    Fixture { path: PathBuf, cause: String },
    #[error("this very evaluation is running in another process")]
    Running,
    #[error("interrupted; give the same command again to go on")]
    Interrupted,
    #[error("one report is of a simulated model and the other is not, so they cannot be compared")]
    Mixed,
    #[error("the two reports have no scenario in common")]
    Disjoint,
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl From<EvalError> for Failure {
    fn from(error: EvalError) -> Self {
        match error {
            EvalError::Io(error) => error.into(),
            error => Self::usage(error),
        }
    }
}
