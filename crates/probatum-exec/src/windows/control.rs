//! The files through which a caller steers a job. It runs for as long as its supervisor has `control` locked, and is
//! asked to stop or to close its input by a file of that name.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::thread;
use std::time::{Duration, Instant};

use probatum_core::Cancel;

use crate::job_dir::{JobDir, create_private};
use crate::{Job, JobError, WaitFor};

/// How often each side looks for what the other has done.
pub(super) const POLL_INTERVAL: Duration = Duration::from_millis(20);

const STOP: &str = "stop";
const CLOSE_INPUT: &str = "close";

impl JobDir {
    /// The job counts as running until the result is dropped, or this process dies.
    pub(super) fn claim(&self) -> io::Result<File> {
        let control = create_private(&self.control())?;
        control.lock().map(|()| control)
    }

    pub(crate) fn is_supervised(&self) -> bool {
        // Any other error says nothing of the job, so it is not taken for an end.
        match File::open(self.control()) {
            Ok(control) => control.try_lock_shared().is_err(),
            Err(error) => error.kind() != ErrorKind::NotFound,
        }
    }

    pub(crate) fn request_stop(&self) -> io::Result<()> {
        if self.is_supervised() { fs::write(self.0.join(STOP), "") } else { Ok(()) }
    }

    pub(super) fn is_asked_to_stop(&self) -> bool {
        self.0.join(STOP).exists()
    }

    /// The input waits in a file, so the command need not be reading.
    pub(crate) fn feed(&self, data: &[u8], close: bool) -> Result<(), JobError> {
        if self.is_input_closed() || !self.stdin().exists() {
            return Err(JobError::InputClosed);
        }
        File::options().append(true).open(self.stdin())?.write_all(data)?;
        if close {
            fs::write(self.0.join(CLOSE_INPUT), "")?;
        }
        Ok(())
    }

    pub(super) fn is_input_closed(&self) -> bool {
        self.0.join(CLOSE_INPUT).exists()
    }
}

pub(crate) fn try_wait(
    jobs: &[&Job],
    until: WaitFor,
    deadline: Option<Instant>,
    cancel: &Cancel,
) -> io::Result<()> {
    while cancel.raised().is_none() && deadline.is_none_or(|deadline| Instant::now() < deadline) {
        let running = jobs.iter().filter(|job| job.dir.is_supervised()).count();
        if running == 0 || (until == WaitFor::Any && running < jobs.len()) {
            break;
        }
        thread::sleep(POLL_INTERVAL);
    }
    Ok(())
}
