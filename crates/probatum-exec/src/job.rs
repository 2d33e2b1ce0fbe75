//! The caller's handle on a job.

use std::io;
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use probatum_core::Cancel;
use serde::{Deserialize, Serialize};

use crate::job_dir::{HEARTBEAT, JobDir};
use crate::system::control::try_wait;
use crate::{LimitReached, Log, Stream};

/// Far longer than a supervisor needs to stop a job, unless it is frozen or the kernel will not let a process die.
const STOP_TIMEOUT: Duration = Duration::from_secs(30);

/// A command, from start to exit. Dropping the handle leaves the command running.
#[derive(Debug, Clone)]
pub struct Job {
    pub(crate) dir: JobDir,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum JobStatus {
    Running,
    Ended(Exit),
    /// The supervisor died without recording an exit.
    Lost,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exit {
    pub ending: JobEnding,
    pub duration_ms: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JobEnding {
    /// As in a shell: 128 + n after signal n, 127 for a missing program, 126 for one that cannot run.
    Exited(i32),
    TimedOut,
    Stopped,
    OverLimit(LimitReached),
}

#[derive(Debug, thiserror::Error)]
pub enum JobError {
    #[error("the job has ended")]
    Ended,
    #[error("the job takes no input: it was not started as interactive, or its input is closed")]
    InputClosed,
    #[error("the command is not reading its input: {accepted} bytes were queued and the rest not")]
    InputFull { accepted: usize },
    #[error("invalid regular expression: {0}")]
    InvalidPattern(#[from] regex::Error),
    #[error("cannot use the job's files: {0}")]
    Io(#[from] io::Error),
}

impl Job {
    /// The job that was started in `dir`, by this process or another.
    pub fn attach(dir: &Path) -> Self {
        Self { dir: JobDir(dir.to_owned()) }
    }

    /// Sets space aside for the exit status of the job that will be started at `dir`, so that a disk which fills
    /// up meanwhile does not leave its effect unknown.
    pub fn reserve(dir: &Path) -> io::Result<()> {
        JobDir::reserve(dir)
    }

    pub fn status(&self) -> JobStatus {
        if self.dir.is_supervised() {
            return JobStatus::Running;
        }
        self.dir.read_exit().map_or(JobStatus::Lost, JobStatus::Ended)
    }

    /// For an ended job, a time after which it changed nothing, by the clock that stamps files.
    pub fn ended_at(&self) -> Option<SystemTime> {
        let written = |path: &Path| path.metadata().and_then(|found| found.modified()).ok();
        written(&self.dir.exit()).or_else(|| Some(written(&self.dir.0)? + 3 * HEARTBEAT))
    }

    /// Writes to the command's stdin, and then closes it if asked. Gives up after five seconds.
    pub fn input(&self, data: &[u8], close: bool) -> Result<(), JobError> {
        if !self.dir.is_supervised() {
            return Err(JobError::Ended);
        }
        self.dir.feed(data, close)
    }

    /// Ends the whole process tree, and returns once it has ended.
    pub fn stop(&self) -> JobStatus {
        if self.dir.request_stop().is_ok() {
            wait(&[self], WaitFor::All, STOP_TIMEOUT, &Cancel::default());
        }
        self.status()
    }

    pub fn log(&self, stream: Stream) -> Log {
        Log { dir: self.dir.clone(), stream }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WaitFor {
    All,
    Any,
}

/// Returns when the jobs have ended, `timeout` has passed or `cancel` is raised. Stops nothing.
pub fn wait(jobs: &[&Job], until: WaitFor, timeout: Duration, cancel: &Cancel) {
    // A wait that fails ends early, and the caller reads each job's status as after any other.
    let _ = try_wait(jobs, until, Instant::now().checked_add(timeout), cancel);
}
