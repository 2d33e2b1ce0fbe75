//! What a tool may see of a run. It cannot write events of its own, close the run or restore files: the run is private to
//! this crate, and the tools' crate does not depend on the one that defines it.

use std::ops::Deref;

use probatum_core::{Check, Grants, JobId, Place, TreeId};
use probatum_run::Run;
use probatum_workspace::{Change, FileError};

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

    /// What a failed job seems to have lacked, as far as a person could grant it.
    pub fn missing_grants(&self, job: JobId, output: &str) -> Grants {
        self.0.jobs().missing_grants(job, output)
    }

    pub fn can_hold_to_reading(&self, command: &probatum_core::Command) -> bool {
        self.0.jobs().can_hold_to_reading(command)
    }

    pub fn user_proxy(&self) -> probatum_core::UserProxy {
        self.0.jobs().user_proxy()
    }

    /// Where a path to read leads. It may be one that a command has printed or would take, as in `$TMPDIR`.
    pub fn locate_to_read(&self, path: &str) -> Result<Place, FileError> {
        self.workspace().locate(self.0.jobs().locate_for_commands(path.as_ref()))
    }

    /// Gives `look` a test of whether a listing or a search may show a place.
    pub fn with_readable<T>(&self, look: impl FnOnce(&dyn Fn(&Place) -> bool) -> T) -> T {
        look(&self.0.jobs().readable())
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
