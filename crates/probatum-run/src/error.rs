//! Why a run cannot go on, or cannot be acted on as asked.

use std::io;

use probatum_core::{CallId, RunId};
use probatum_store::StoreError;
use probatum_workspace::FileError;

#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("an interrupted edit cannot be settled: {0}")]
    Unsettled(FileError),
    #[error(
        "the files are only partly restored ({0}); mend that, and give the command again to complete it"
    )]
    PartlyRestored(io::Error),
    #[error("the changes are only partly applied ({0}); give the command again to complete it")]
    PartlyApplied(io::Error),
    #[error("run {0} had no worktree, so its changes are in the project already")]
    NoWorktree(RunId),
    #[error("run {0} only judged a change, and made none; `probatum runs` lists the others")]
    OnlyJudged(RunId),
    #[error("interrupted while another run was changing the project")]
    Interrupted,
    #[error("run {0} waits for no approval; `probatum show {0}` says where it stands")]
    NothingToApprove(RunId),
    #[error("several calls wait; name one with --call:{0}")]
    SeveralToApprove(String),
    #[error("{1} of run {0} has no unknown effect; `probatum resume {0}` finds and lists any")]
    NothingToReconcile(RunId, CallId),
    #[error("run {0} has not made a call {1}; `probatum show {0}` lists its calls")]
    NoSuchCall(RunId, CallId),
    #[error("the guard objects to no one test called `{name}`; it objects to {contested}")]
    NoSuchTest { name: String, contested: String },
    #[error(
        "run {0} was killed while version 0.1.0 had swapped its files; resume or undo it, which puts them back"
    )]
    MidTrial(RunId),
    #[error("run {0} has no undo to take back")]
    NothingToRedo(RunId),
}
