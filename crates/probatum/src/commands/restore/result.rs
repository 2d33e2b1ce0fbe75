//! An undo or a redo, as a program is told of it.

use std::path::PathBuf;

use probatum_core::{CallId, RunId, Sanitised};
use probatum_workspace::LeftAlone;
use schemars::JsonSchema;
use serde::Serialize;

use crate::commands::diff::FileChange;

#[derive(Serialize, JsonSchema)]
pub(crate) struct RestoreResult {
    pub(super) run_id: RunId,
    /// False after a dry run, and where a conflict kept anything from changing.
    pub(super) applied: bool,
    pub(super) files: Vec<FileChange>,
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
    pub not_kept: Vec<PathBuf>,
    pub ignored: Vec<PathBuf>,
    pub git_history: bool,
    pub external: Vec<ExternalCall>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct ExternalCall {
    pub call_id: CallId,
    pub tool: Sanitised,
    pub target: Sanitised,
}
