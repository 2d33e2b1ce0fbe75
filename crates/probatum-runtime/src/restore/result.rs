//! An undo or a redo, as a program is told of it.

use std::path::PathBuf;

use probatum_core::{CallId, RunId, Sanitised};
use probatum_workspace::LeftAlone;
use schemars::JsonSchema;
use serde::Serialize;

use crate::FileChange;

#[derive(Serialize, JsonSchema)]
pub struct RestoreResult {
    pub(super) run_id: RunId,
    /// False after a dry run, and where a conflict kept anything from changing.
    pub(super) applied: bool,
    pub(super) files: Vec<FileChange>,
    /// The ignored paths that change. A dependency or build directory is one entry.
    pub(super) changed_ignored: Vec<String>,
    /// What changes in git, in words.
    pub(super) changed_git: Vec<String>,
    pub(super) conflicts: Vec<Conflict>,
    pub(super) not_covered: NotCovered,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Conflict {
    pub path: PathBuf,
    pub reason: LeftAlone,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct NotCovered {
    /// What the run changed and nothing can bring back.
    pub not_kept: Vec<PathBuf>,
    /// The build output and the caches that the run wrote.
    pub ignored: Vec<PathBuf>,
    /// Version 0.1.0 ran the run's commands, and kept nothing of git.
    pub git_history: bool,
    /// The remote branches that the run pushed to.
    pub pushed: Vec<String>,
    pub external: Vec<ExternalCall>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct ExternalCall {
    pub call_id: CallId,
    pub tool: Sanitised,
    pub target: Sanitised,
}
