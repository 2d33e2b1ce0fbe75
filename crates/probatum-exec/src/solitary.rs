//! A copy of this binary that can only compute, and talk to the thread that started it.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};

use rustix::process::{Resource, Rlimit, Signal, setrlimit};

use crate::helper::{Binary, close_inherited};
use crate::platform;

/// Dropping it kills the process.
pub struct Solitary {
    child: Child,
}

impl Solitary {
    /// Starts this binary with `role` as its one argument. The channel is its stdin and its stdout.
    pub fn start(role: &str) -> io::Result<(Self, UnixStream)> {
        let (binary, (channel, theirs)) = (Binary::current()?, UnixStream::pair()?);
        let child = Command::new(binary.path())
            .arg0("probatum")
            .arg(role)
            .env_clear()
            .current_dir("/")
            .process_group(0)
            .stdin(OwnedFd::from(theirs.try_clone()?))
            .stdout(OwnedFd::from(theirs))
            .stderr(Stdio::null())
            .spawn()?;
        Ok((Self { child }, channel))
    }

    /// The copy calls this first. Its starter may have died by then, which its first write will show.
    pub fn enter(processor_secs: u64) -> io::Result<()> {
        close_inherited(&[])?;
        platform::become_helper(c"probatum-script")?;
        let limit = |soft, hard| Rlimit { current: Some(soft), maximum: Some(hard) };
        setrlimit(Resource::Core, limit(0, 0))?;
        setrlimit(Resource::Cpu, limit(processor_secs, processor_secs + 1))?;
        platform::isolate()
    }

    /// Ends the process, and says whether it had used up its time on the processor.
    pub fn ran_out_of_time(mut self) -> bool {
        let _ = self.child.kill();
        self.child.wait().is_ok_and(|status| status.signal() == Some(Signal::XCPU.as_raw()))
    }
}

impl Drop for Solitary {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
