//! Ownership of a process tree.

use std::io::{self, Read};
use std::mem::MaybeUninit;
use std::os::unix::net::UnixStream;
use std::process::Child;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags};
use rustix::io::Errno;
use rustix::process::{
    Pid, Signal, WaitId, WaitIdOptions, WaitOptions, getpid, kill_process, kill_process_group,
    wait, waitid, waitpid,
};
use signal_hook::SigId;
use signal_hook::consts::SIGCHLD;

use crate::platform;
use crate::system::helper::{has_passed, is_ready, poll_until};

/// How long a command has to tidy up after SIGTERM, as git does with its lock files.
pub(crate) const GRACE: Duration = Duration::from_secs(1);
const KILLED: i32 = 128 + 9;

/// How long to chase processes that fork faster than they are found, or cannot be signalled.
const KILL_TIMEOUT: Duration = Duration::from_secs(5);

/// Every descendant of this process. Dropping it kills them all.
///
/// Orphans become our children, however they detached themselves, so killing children until none
/// is left reaches the whole tree. A child's id cannot be reused before we reap it.
pub(crate) struct ProcessTree {
    pub(crate) root: Pid,
    child_signals: UnixStream,
    _registration: SignalRegistration,
}

/// Unregisters the SIGCHLD handler on drop, since one process starts many trees in turn.
struct SignalRegistration(SigId);

impl Drop for SignalRegistration {
    fn drop(&mut self) {
        signal_hook::low_level::unregister(self.0);
    }
}

impl ProcessTree {
    /// `spawn` starts the root, in a process group of its own.
    pub(crate) fn spawn(spawn: impl FnOnce() -> io::Result<Child>) -> io::Result<Self> {
        platform::adopt_orphans()?;
        let (child_signals, notifier) = UnixStream::pair()?;
        child_signals.set_nonblocking(true)?;
        let _registration =
            SignalRegistration(signal_hook::low_level::pipe::register(SIGCHLD, notifier)?);
        unblock_signals();
        Ok(Self { root: Pid::from_child(&spawn()?), child_signals, _registration })
    }

    /// Becomes ready when [`Self::reap`] has something to do.
    pub(crate) fn poll_fd(&self) -> PollFd<'_> {
        PollFd::new(&self.child_signals, PollFlags::IN)
    }

    /// Collects the children that have ended. If the root is one, returns its exit code.
    pub(crate) fn reap(&self) -> Option<i32> {
        let _ = (&self.child_signals).read(&mut [0; 256]);
        while let Ok(Some((pid, status))) = wait(WaitOptions::NOHANG) {
            if pid == self.root {
                return status.exit_status().or(status.terminating_signal().map(|n| 128 + n));
            }
        }
        None
    }

    pub(crate) fn empties_within(&self, timeout: Duration) -> io::Result<bool> {
        let deadline = Some(Instant::now() + timeout);
        while has_living_children() {
            if has_passed(deadline) {
                return Ok(false);
            }
            poll_until(&mut [self.poll_fd()], deadline)?;
            self.reap();
        }
        Ok(true)
    }

    /// Returns the root's exit code, and calls `on_wake` whenever else something may have happened to it. On `parent`,
    /// a byte asks for the root to end, and a close means that the parent died.
    pub(crate) fn watch(
        &self,
        mut parent: &UnixStream,
        on_wake: impl Fn() -> io::Result<()>,
    ) -> io::Result<i32> {
        let mut deadline = None;
        while !has_passed(deadline) {
            let mut fds = [PollFd::new(&parent, PollFlags::IN), self.poll_fd()];
            poll_until(&mut fds, deadline)?;
            if let Some(code) = self.reap() {
                return Ok(code);
            }
            on_wake()?;
            if is_ready(&fds[0]) {
                if parent.read(&mut [0])? == 0 {
                    break;
                }
                let _ = kill_process_group(self.root, Signal::TERM);
                deadline = Some(Instant::now() + GRACE);
            }
        }
        Ok(KILLED)
    }

    /// Whether a signal has stopped the root since this was last asked.
    pub(crate) fn was_suspended(&self) -> bool {
        let options = WaitIdOptions::STOPPED | WaitIdOptions::NOHANG;
        matches!(waitid(WaitId::Pid(self.root), options), Ok(Some(_)))
    }
}

impl Drop for ProcessTree {
    fn drop(&mut self) {
        // The kernel empties a namespace when its init exits, but only after closing the init's files, which
        // tells the job's waiters that it is over. Group 1 stands for all the others in the namespace.
        if getpid().is_init() {
            let _ = kill_process_group(Pid::INIT, Signal::KILL);
            while matches!(wait(WaitOptions::empty()), Ok(_) | Err(Errno::INTR)) {}
            return;
        }
        let _ = kill_process_group(self.root, Signal::KILL);
        let deadline = Instant::now() + KILL_TIMEOUT;
        while has_living_children() && Instant::now() < deadline {
            let mut children = platform::children();
            children.retain(|&child| kill_process(child, Signal::KILL).is_ok());
            for child in children {
                let _ = waitpid(Some(child), WaitOptions::empty());
            }
        }
    }
}

/// A signal mask is inherited from whatever started us, and could hide every child's exit.
#[expect(unsafe_code, reason = "neither std nor rustix sets the signal mask")]
fn unblock_signals() {
    let mut none = MaybeUninit::uninit();
    // SAFETY: the first call fills the set that the second reads.
    unsafe {
        libc::sigemptyset(none.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, none.as_ptr(), std::ptr::null_mut());
    }
}

pub(crate) fn has_living_children() -> bool {
    loop {
        match wait(WaitOptions::NOHANG) {
            Ok(Some(_)) => {}
            Ok(None) => return true,
            Err(_) => return false,
        }
    }
}
