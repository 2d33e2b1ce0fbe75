//! Version 0.1.0 swapped other files into the project for the guard's trials, and a kill could leave them there.

use probatum_core::Event;
use probatum_workspace::RestorePlan;

use super::Restorer;
use crate::RunError;

impl Restorer<'_> {
    /// Puts the project's own files back. One that someone has edited since stays.
    pub(crate) fn reverse_unfinished_swap(&self) -> Result<(), RunError> {
        let Some(plan) = self.run.read(|state| state.timeline.trial) else { return Ok(()) };
        self.jobs.stop_jobs();
        let mut back =
            RestorePlan::load(plan, self.run.content())?.reversed(&self.run.workspace)?;
        back.apply(&self.run.workspace, self.logs.archive(), None)
            .map_err(RunError::PartlyRestored)?;
        self.ledger.record_durably(Event::TrialFinished { displaced: None })
    }
}
