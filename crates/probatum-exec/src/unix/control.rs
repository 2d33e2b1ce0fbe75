//! The named pipes in a job's directory. The job counts as running while `control` has a reader: the supervisor or the
//! sandbox's init.

use std::ffi::CString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::{Duration, Instant};

use probatum_core::Cancel;
use rustix::event::{PollFd, PollFlags};

use crate::job_dir::JobDir;
use crate::system::helper::{has_passed, poll_until};
use crate::{Job, JobError, WaitFor};

/// What a byte on the control pipe asks of the supervisor.
pub(crate) const STOP: u8 = b's';
pub(crate) const CLOSE_INPUT: u8 = b'c';

/// How long a command may take to accept one piece of input.
const INPUT_TIMEOUT: Duration = Duration::from_secs(5);
/// On macOS, `poll` does not wake when a named pipe is closed.
const MACOS_POLL_INTERVAL: Duration = Duration::from_millis(20);

impl JobDir {
    /// Returns the supervisor's end of the control pipe.
    pub(crate) fn make_pipes(&self, interactive: bool) -> io::Result<File> {
        make_pipe(&self.control())?;
        if interactive {
            make_pipe(&self.stdin())?;
        }
        File::options().read(true).write(true).open(self.control())
    }

    pub(crate) fn is_supervised(&self) -> bool {
        // An error such as too many open files says nothing of the job, so it is not taken for an end.
        !matches!(connect(&self.control()), Ok(None))
    }

    fn request(&self, request: u8) -> io::Result<()> {
        connect(&self.control())?.map_or(Ok(()), |mut control| control.write_all(&[request]))
    }

    pub(crate) fn request_stop(&self) -> io::Result<()> {
        self.request(STOP)
    }

    pub(crate) fn feed(&self, data: &[u8], close: bool) -> Result<(), JobError> {
        let mut pipe = connect(&self.stdin())?.ok_or(JobError::InputClosed)?;
        let deadline = Some(Instant::now() + INPUT_TIMEOUT);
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
            let _ = self.request(CLOSE_INPUT);
            probatum_fault::point("job.closing");
            // Last, since without the pipe a repeat after a crash would take the input for closed.
            let _ = fs::remove_file(self.stdin());
        }
        Ok(())
    }

    /// Leaves only plain files, which can be copied and searched without blocking.
    pub(crate) fn remove_pipes(&self) {
        let _ = fs::remove_file(self.stdin());
        let _ = fs::remove_file(self.control());
    }
}

pub(crate) fn try_wait(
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
        let next_poll = cfg!(target_os = "macos").then(|| Instant::now() + MACOS_POLL_INTERVAL);
        poll_until(&mut fds, deadline.into_iter().chain(next_poll).min())?;
    }
    Ok(())
}

/// Opens a named pipe for writing without ever blocking. `None` means that nobody reads it.
fn connect(pipe: &Path) -> io::Result<Option<File>> {
    match File::options().write(true).custom_flags(libc::O_NONBLOCK).open(pipe) {
        Ok(file) => Ok(Some(file)),
        Err(error) if matches!(error.raw_os_error(), Some(libc::ENXIO | libc::ENOENT)) => Ok(None),
        Err(error) => Err(error),
    }
}

#[expect(unsafe_code, reason = "neither std nor rustix makes a named pipe on every Unix")]
fn make_pipe(path: &Path) -> io::Result<()> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    // SAFETY: `path` is a C string that outlives the call.
    match unsafe { libc::mkfifo(path.as_ptr(), 0o600) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
