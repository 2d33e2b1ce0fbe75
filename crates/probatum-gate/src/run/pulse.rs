//! Marks how long work went on that no job holds, so that after a crash its changes can be told from later ones.

use std::fs::{self, File};
use std::io;
use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, SystemTime};

use probatum_core::Author;
use probatum_workspace::Scan;

use super::Run;
use crate::RunError;

const BEAT: Duration = Duration::from_millis(250);

impl Run {
    /// Does `work`, which must end when this process does. If it fails, its changes are still the run's.
    pub fn with_pulse<T>(&self, work: impl FnOnce() -> io::Result<T>) -> Result<T, RunError> {
        let pulse = File::create(self.pulse_file())?;
        let (_working, finished) = mpsc::channel::<()>();
        thread::spawn(move || {
            while pulse.set_modified(SystemTime::now()).is_ok()
                && finished.recv_timeout(BEAT) == Err(RecvTimeoutError::Timeout)
            {}
        });
        work().or_else(|error| {
            self.observe_as(Author::Run, Scan::Quick)?;
            Err(error.into())
        })
    }

    /// By when such work had ended, with room for beats that came late.
    pub(super) fn pulse_ended(&self) -> Option<SystemTime> {
        Some(fs::metadata(self.pulse_file()).ok()?.modified().ok()? + 4 * BEAT)
    }

    fn pulse_file(&self) -> PathBuf {
        self.journal.store.run_directory(self.id()).join("pulse")
    }
}
