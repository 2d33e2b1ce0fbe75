//! A copy of this binary that can only compute, and talk to the thread that started it.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Child;

use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};

use crate::platform;
use crate::system::helper::{OpenExecutable, close_inherited};

const MOST_MEMORY: u64 = 1 << 30;

/// The parent's end of the connection to the process.
pub type Channel = UnixStream;

/// Dropping it kills the process.
pub struct ComputeProcess {
    child: Child,
}

impl ComputeProcess {
    /// Starts this binary with `role` as its one argument. The channel is its stdin and its stdout.
    pub fn start(role: &str) -> io::Result<(Self, Channel)> {
        let (binary, (channel, theirs)) = (OpenExecutable::current()?, UnixStream::pair()?);
        let mut command = binary.command(role, theirs.try_clone()?);
        let child =
            command.current_dir("/").process_group(0).stdout(OwnedFd::from(theirs)).spawn()?;
        Ok((Self { child }, channel))
    }

    /// The new process calls this first, to confine itself. Its parent may have died by then, which its first write
    /// will show.
    pub fn enter(processor_secs: u64) -> io::Result<()> {
        close_inherited(&[])?;
        platform::become_helper(c"probatum-script")?;
        lower(Resource::Core, 0, 0)?;
        lower(Resource::Data, MOST_MEMORY, MOST_MEMORY)?;
        lower(Resource::Cpu, processor_secs, processor_secs + 1)?;
        platform::isolate()
    }

    /// Ends the process, and says whether it had used up its time on the processor.
    pub fn ran_out_of_time(mut self) -> bool {
        let _ = self.child.kill();
        self.child.wait().is_ok_and(|status| status.signal() == Some(Signal::XCPU.as_raw()))
    }
}

impl Drop for ComputeProcess {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A limit that the user has set lower already stays so.
fn lower(resource: Resource, soft: u64, hard: u64) -> io::Result<()> {
    let most = getrlimit(resource).maximum.unwrap_or(u64::MAX);
    let limit = Rlimit { current: Some(soft.min(most)), maximum: Some(hard.min(most)) };
    Ok(setrlimit(resource, limit)?)
}
