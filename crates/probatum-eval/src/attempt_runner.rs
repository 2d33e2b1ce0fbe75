//! The trait through which an evaluation has agents and commands run.

use std::path::Path;
use std::sync::Arc;

use probatum_core::scenario::Scenario;
use probatum_core::{Cancel, Check, RunId, Secrets};
use probatum_store::Store;

use crate::CostMeter;

/// Runs agents and commands for an evaluation. An error is a message for the user, and fails only one attempt or one
/// grade.
pub trait AttemptRunner: Sync {
    fn store(&self) -> &Store;

    fn secrets(&self) -> &Secrets;

    /// Has the agent work on `workspace`, and leaves nothing running. Each reply is billed to `meter` as it comes.
    fn attempt(
        &self,
        scenario: &Scenario,
        workspace: &Path,
        meter: &Arc<CostMeter>,
        cancel: &Cancel,
    ) -> Result<AttemptOutput, String>;

    /// Runs `command` in the sandbox, without the network. It can change `workspace` unless that `is_frozen`.
    fn run(
        &self,
        command: &Check,
        workspace: &Path,
        is_frozen: bool,
        cancel: &Cancel,
    ) -> Result<CommandOutput, String>;
}

pub struct AttemptOutput {
    pub run: RunId,
    /// A wrapped command's standard output, which stands for its answer, and its standard error.
    pub printed: Option<[CapturedText; 2]>,
}

pub struct CommandOutput {
    /// `None` if the command timed out.
    pub exit_code: Option<i32>,
    pub stdout: CapturedText,
    pub stderr: CapturedText,
}

pub struct CapturedText {
    pub text: String,
    pub is_whole: bool,
}

impl CapturedText {
    /// How much of a stream is graded.
    pub const MOST_BYTES: usize = 8 << 20;

    pub(crate) fn whole(text: String) -> Self {
        Self { text, is_whole: true }
    }
}
