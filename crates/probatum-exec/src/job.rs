//! The caller's handle on a job.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use probatum_core::Cancel;
use rustix::event::{PollFd, PollFlags};
use serde::{Deserialize, Serialize};

use crate::helper::{has_passed, poll_until};
use crate::job_dir::{CLOSE_INPUT, HEARTBEAT, JobDir, STOP, connect};
use crate::{Log, Stream};

/// How long a command may take to accept one piece of input.
const INPUT_PATIENCE: Duration = Duration::from_secs(5);
/// Far longer than a supervisor needs, unless it is frozen or the kernel will not let a process die.
const STOP_PATIENCE: Duration = Duration::from_secs(30);
/// There, `poll` does not wake when a named pipe is closed.
const MACOS_LOOK: Duration = Duration::from_millis(20);

/// A command, from start to exit. Dropping the handle leaves the command running.
#[derive(Debug, Clone)]
pub struct Job {
    dir: JobDir,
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
    pub ending: Ending,
    pub duration_ms: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// As in a shell: 128 + n after signal n, 127 for a missing program, 126 for one that cannot run.
    Exited(i32),
    TimedOut,
    Stopped,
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

    /// For a job that is over, a moment after which it has changed nothing, by the clock that stamps files.
    pub fn ended_at(&self) -> Option<SystemTime> {
        let written = |path: &Path| path.metadata().and_then(|found| found.modified()).ok();
        written(&self.dir.exit()).or_else(|| Some(written(&self.dir.0)? + 3 * HEARTBEAT))
    }

    /// Writes to the command's stdin, and then closes it if asked. Gives up after five seconds.
    pub fn input(&self, data: &[u8], close: bool) -> Result<(), JobError> {
        if !self.dir.is_supervised() {
            return Err(JobError::Ended);
        }
        let mut pipe = connect(&self.dir.stdin())?.ok_or(JobError::InputClosed)?;
        let deadline = Some(Instant::now() + INPUT_PATIENCE);
        let mut accepted = 0;
        while accepted < data.len() {
            if has_passed(deadline) {
                return Err(JobError::InputFull { accepted });
            }
            match pipe.write(&data[accepted..]) {
                Ok(count) => accepted += count,
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    poll_until(&mut [PollFd::new(&pipe, PollFlags::OUT)], deadline)?;
                }
                Err(_) => return Err(JobError::InputClosed),
            }
        }
        if close {
            // Both fail only if the job has just ended, which closes its input too.
            let _ = self.dir.request(CLOSE_INPUT);
            probatum_fault::point("job.closing");
            // Last, since without the pipe a repeat after a crash would take the input for closed.
            let _ = fs::remove_file(self.dir.stdin());
        }
        Ok(())
    }

    /// Ends the whole process tree, and returns once it has ended.
    pub fn stop(&self) -> JobStatus {
        if self.dir.request(STOP).is_ok() {
            wait(&[self], WaitFor::All, STOP_PATIENCE, &Cancel::default());
        }
        self.status()
    }

    pub fn log(&self, stream: Stream) -> Log {
        Log::new(self.dir.clone(), stream)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WaitFor {
    All,
    Any,
}

/// Returns when the jobs have ended, `patience` has run out or `cancel` is raised. Stops nothing.
pub fn wait(jobs: &[&Job], until: WaitFor, patience: Duration, cancel: &Cancel) {
    // A wait that fails ends early, and the caller reads each job's status as after any other.
    let _ = try_wait(jobs, until, Instant::now().checked_add(patience), cancel);
}

fn try_wait(
    jobs: &[&Job],
    until: WaitFor,
    deadline: Option<Instant>,
    cancel: &Cancel,
) -> io::Result<()> {
    let (cancelled, mut waker) = io::pipe()?;
    let _subscription = cancel.subscribe(move || drop(waker.write(&[0])));
    while cancel.raised().is_none() && !has_passed(deadline) {
        let controls = jobs.iter().filter_map(|job| connect(&job.dir.control()).transpose());
        let running: Vec<File> = controls.collect::<io::Result<_>>()?;
        if running.is_empty() || (until == WaitFor::Any && running.len() < jobs.len()) {
            break;
        }
        // The writing end of a pipe reports an error, unasked, once its reader is gone.
        let mut fds: Vec<_> =
            running.iter().map(|fd| PollFd::new(fd, PollFlags::empty())).collect();
        fds.push(PollFd::new(&cancelled, PollFlags::IN));
        let look_again = cfg!(target_os = "macos").then(|| Instant::now() + MACOS_LOOK);
        poll_until(&mut fds, deadline.into_iter().chain(look_again).min())?;
    }
    Ok(())
}
