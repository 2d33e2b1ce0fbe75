//! Lends the terminal to a wrapped command, as a shell does to its foreground job.

use std::fs::File;
use std::io;
use std::mem::MaybeUninit;

use rustix::process::{Pid, Signal, getpgrp, kill_current_process_group, kill_process_group};
use rustix::termios::{OptionalActions, Termios, tcgetattr, tcgetpgrp, tcsetattr, tcsetpgrp};

/// Dropping it takes the terminal back.
pub(super) struct Terminal {
    device: File,
    /// While it is lent, the modes that it had before.
    lent: Option<Termios>,
}

impl Terminal {
    pub(super) fn open() -> Option<Self> {
        Some(Self { device: device().ok()?, lent: None })
    }

    /// Returns whether the terminal is ours to lend, which it is not in the background.
    pub(super) fn offer(&mut self) -> bool {
        self.lent = tcgetattr(&self.device).ok().filter(|_| self.is_ours());
        self.lent.is_some()
    }

    /// Stops this process too, so that the user's shell sees the job stop, and then has both go on.
    pub(super) fn suspend_with(&mut self, command: Pid) {
        // After `fg`, the command may have stopped only for want of the terminal.
        if !self.is_ours() {
            self.take_back();
            let _ = kill_current_process_group(Signal::TSTP);
        }
        if self.offer() {
            give(&self.device, command);
        }
        let _ = kill_process_group(command, Signal::CONT);
    }

    fn is_ours(&self) -> bool {
        tcgetpgrp(&self.device) == Ok(getpgrp())
    }

    fn take_back(&mut self) {
        if let Some(modes) = self.lent.take() {
            give(&self.device, getpgrp());
            let _ = tcsetattr(&self.device, OptionalActions::Now, &modes);
        }
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.take_back();
    }
}

pub(super) fn device() -> io::Result<File> {
    File::open("/dev/tty")
}

/// Puts `group` in the foreground. From the background, that would stop us unless SIGTTOU is blocked.
#[expect(unsafe_code, reason = "neither std nor rustix sets the signal mask")]
pub(super) fn give(device: &File, group: Pid) {
    let (mut blocked, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: each set is filled before it is read.
    unsafe {
        libc::sigemptyset(blocked.as_mut_ptr());
        libc::sigaddset(blocked.as_mut_ptr(), libc::SIGTTOU);
        libc::pthread_sigmask(libc::SIG_BLOCK, blocked.as_ptr(), before.as_mut_ptr());
        let _ = tcsetpgrp(device, group);
        libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), std::ptr::null_mut());
    }
}
