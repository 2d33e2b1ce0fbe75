//! Receives and answers seccomp's notifications.

use std::collections::VecDeque;
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::panic::resume_unwind;
use std::thread;

use libc::{c_long, seccomp_notif, seccomp_notif_addfd, seccomp_notif_resp};
use rustix::event::{PollFd, PollFlags};

use super::filter::NATIVE;
use crate::system::helper::{is_ready, poll_until};

/// A call that waits for its answer.
#[derive(Clone, Copy)]
pub(super) struct Notification {
    id: u64,
    pub thread: u32,
    /// False if the call's number belongs to another architecture.
    pub is_native: bool,
    pub call: c_long,
    pub args: [u64; 6],
}

pub(super) struct Listener(OwnedFd);

enum Ioctl<'a> {
    /// Has the kernel switch straight between the caller and this thread, which saves most of a call's cost.
    WakeUpAtOnce,
    Receive(&'a mut seccomp_notif),
    Give(&'a seccomp_notif_addfd),
    Reply(&'a seccomp_notif_resp),
}

impl Listener {
    pub(super) fn new(listener: OwnedFd) -> Self {
        let listener = Self(listener);
        // This fails before Linux 6.6, where calls are then only slower.
        listener.request(Ioctl::WakeUpAtOnce).ok();
        listener
    }

    pub(super) fn poll_fd(&self) -> PollFd<'_> {
        PollFd::new(&self.0, PollFlags::IN)
    }

    /// `None` if a signal has interrupted the call.
    pub(super) fn receive(&self) -> Option<Notification> {
        let data = libc::seccomp_data { nr: 0, arch: 0, instruction_pointer: 0, args: [0; 6] };
        let mut received = seccomp_notif { id: 0, pid: 0, flags: 0, data };
        self.request(Ioctl::Receive(&mut received)).ok()?;
        let seccomp_notif { id, pid, data, .. } = received;
        let is_native = data.arch == NATIVE;
        Some(Notification { id, thread: pid, is_native, call: data.nr.into(), args: data.args })
    }

    /// Does `work` on another thread, and goes on receiving meanwhile.
    pub(super) fn receiving_into<T: Send>(
        &self,
        waiting: &mut VecDeque<Notification>,
        work: impl FnOnce() -> T + Send,
    ) -> io::Result<T> {
        let (done, working) = io::pipe()?;
        thread::scope(|scope| {
            let worker = thread::Builder::new().spawn_scoped(scope, move || {
                let _working = working;
                work()
            })?;
            loop {
                let mut fds = [self.poll_fd(), PollFd::new(&done, PollFlags::IN)];
                poll_until(&mut fds, None)?;
                if fds[0].revents().contains(PollFlags::IN) {
                    waiting.extend(self.receive());
                } else if fds.iter().any(is_ready) {
                    return Ok(worker.join().unwrap_or_else(|panic| resume_unwind(panic)));
                }
            }
        })
    }

    pub(super) fn try_clone(&self) -> io::Result<Self> {
        self.0.try_clone().map(Self)
    }

    /// Lets the call go ahead, or has it fail. Its thread may have been killed since.
    pub(super) fn reply(&self, call: &Notification, outcome: io::Result<()>) {
        self.respond(call, outcome, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32);
    }

    /// Gives the call the outcome of what was done in its place.
    pub(super) fn finish(&self, call: &Notification, outcome: io::Result<()>) {
        self.respond(call, outcome, 0);
    }

    fn respond(&self, call: &Notification, outcome: io::Result<()>, on_success: u32) {
        let (error, flags) = match outcome {
            Ok(()) => (0, on_success),
            Err(error) => (-error_number(&error), 0),
        };
        self.request(Ioctl::Reply(&seccomp_notif_resp { id: call.id, val: 0, error, flags })).ok();
    }

    /// Has the call return a copy of `file`.
    pub(super) fn give(&self, call: &Notification, file: impl AsFd, flags: u32) -> io::Result<()> {
        self.request(Ioctl::Give(&seccomp_notif_addfd {
            id: call.id,
            flags: libc::SECCOMP_ADDFD_FLAG_SEND as u32,
            srcfd: file.as_fd().as_raw_fd().cast_unsigned(),
            newfd: 0,
            newfd_flags: flags,
        }))
    }

    #[expect(unsafe_code, reason = "no library in use answers seccomp's notifications")]
    fn request(&self, request: Ioctl<'_>) -> io::Result<()> {
        const SYNC_WAKE_UP: libc::c_ulong = 1;
        let fd = self.0.as_raw_fd();
        // SAFETY: each request goes with the argument that the kernel defines for it.
        let result = unsafe {
            match request {
                Ioctl::WakeUpAtOnce => {
                    libc::ioctl(fd, libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, SYNC_WAKE_UP)
                }
                Ioctl::Receive(it) => libc::ioctl(fd, libc::SECCOMP_IOCTL_NOTIF_RECV, it),
                Ioctl::Give(it) => libc::ioctl(fd, libc::SECCOMP_IOCTL_NOTIF_ADDFD, it),
                Ioctl::Reply(it) => libc::ioctl(fd, libc::SECCOMP_IOCTL_NOTIF_SEND, it),
            }
        };
        if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
    }
}

fn error_number(error: &io::Error) -> i32 {
    error.raw_os_error().unwrap_or(match error.kind() {
        io::ErrorKind::StorageFull => libc::ENOSPC,
        io::ErrorKind::PermissionDenied => libc::EACCES,
        _ => libc::EIO,
    })
}
