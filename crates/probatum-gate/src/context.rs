//! What a tool may see of a run. It cannot write events of its own, close the run or restore files: the run is private to
//! this crate, and the tools' crate does not depend on the one that defines it.

use std::ops::Deref;

use probatum_core::{Check, JobId, TreeId};
use probatum_run::Run;
use probatum_workspace::Change;

use crate::{Instructions, Intent, RunError, RunView};

#[derive(Clone)]
pub struct ToolContext(pub(crate) Run);

impl Deref for ToolContext {
    type Target = RunView;

    fn deref(&self) -> &RunView {
        &self.0
    }
}

impl ToolContext {
    /// The files as they are now.
    pub fn tree(&self) -> Result<TreeId, RunError> {
        self.0.trees().tree()
    }

    /// What the run has changed so far.
    pub fn changes(&self) -> Result<Vec<Change>, RunError> {
        self.0.trees().changes()
    }

    pub fn is_as_left_by(&self, change: &Change) -> bool {
        self.0.trees().is_as_left_by(change)
    }

    pub fn instructions(&self) -> Instructions {
        self.0.trees().instructions()
    }

    /// Says what would help, when a failed job's output looks like the sandbox's doing.
    pub fn explain(&self, job: JobId, output: &str) -> Option<String> {
        self.0.jobs().explain(job, output)
    }

    pub fn has_passed(&self, check: &Check, tree: TreeId) -> bool {
        self.0.verifier().has_passed(check, tree)
    }

    /// The intent of running the checks that `wanted` picks.
    pub fn checks_intent(&self, wanted: impl Fn(&Check) -> bool) -> Intent {
        let (commands, effects) = self.0.verifier().commands_and_effects(wanted);
        Intent { runs_checks: true, ..Intent::new(commands, effects) }
    }

    /// The intent of running the checks that a verdict on the present files lacks, or all that have a say in it.
    pub fn verdict_intent(&self, reruns_all: bool, is_an_answer: bool) -> Result<Intent, RunError> {
        let (verifier, tree) = (self.0.verifier(), self.0.trees().tree_for_checks()?);
        let answered = is_an_answer.then(|| self.is_chat());
        Ok(self.checks_intent(|check| {
            self.read(|state| {
                state.applies_if(answered.or(state.answered_in_chat), check.origin, tree)
            }) && (reruns_all || verifier.must_run(check, tree))
        }))
    }
}
