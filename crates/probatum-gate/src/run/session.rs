//! A run that no process drives: each call finds it as the last one left it, in whichever process that was.

use probatum_workspace::{Change, Tracker};

use super::Run;
use crate::RunError;

impl Run {
    /// Lets other processes own the run. Nothing may be done with it until [`Self::reclaim`].
    pub fn release(&self) {
        self.journal.release();
    }

    /// Owns the run again, and takes in what has happened to it meanwhile.
    pub fn reclaim(&self) -> Result<(), RunError> {
        let coverage = self.read(|state| state.timeline.coverage);
        self.journal.reclaim()?;
        if self.read(|state| state.timeline.coverage) != coverage
            && let Some(tracker) =
                self.read(|state| Tracker::recall(&self.workspace, state, self.content()))?
        {
            *self.tracker.lock() = tracker;
        }
        Ok(self.jobs.make_temp()?)
    }

    /// Resumes the run if it has ended, or if its terms are not the recorded ones.
    pub(crate) fn reopen(&self) -> Result<(), RunError> {
        let charter = self.charter()?;
        let is_open =
            self.read(|state| state.ending.is_none() && state.charter.as_ref() == Some(&*charter));
        if is_open { Ok(()) } else { self.resume(None) }
    }

    /// Whether the file is still as `change` left it, by the last look at the project.
    pub fn bears_out(&self, change: &Change) -> bool {
        let now = self.tracker.lock().entry(&change.path).filter(|entry| !entry.is_directory());
        now.map(|entry| entry.sha256) == change.after.map(|entry| entry.sha256)
    }
}
