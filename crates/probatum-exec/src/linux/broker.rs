//! Granted ports where there is no network namespace.
//!
//! Landlock limits a connection's port, but not its host. So the stage makes each of the command's TCP sockets for
//! it, tied to the loopback device. Without capabilities, the command cannot undo that.

use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::sync::mpsc::{self, Sender};
use std::thread;

use libc::{c_int, seccomp_notif, seccomp_notif_addfd, seccomp_notif_resp, sock_filter};
use rustix::event::{PollFd, PollFlags};
use socket2::{Domain, Socket, Type};

use crate::system::helper::poll_until;

pub(super) struct Broker(Sender<OwnedFd>);

impl Broker {
    /// Call this before the calling thread is restricted, so that the broker's is not.
    pub(super) fn start() -> io::Result<Self> {
        let (sender, requests) = mpsc::channel();
        thread::Builder::new().spawn(move || requests.recv().map(|requests| serve(&requests)))?;
        Ok(Self(sender))
    }

    /// From now on, `socket` calls for an internet family come to the broker, unless another filter refuses them.
    #[expect(unsafe_code, reason = "the seccomp library cannot install a filter with a listener")]
    pub(super) fn take_over(self) -> io::Result<()> {
        let mut filter = internet_sockets();
        let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
        let flags =
            libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
        // SAFETY: `program` and the filter that it points to outlive the call.
        let listener = unsafe {
            libc::syscall(
                libc::SYS_seccomp,
                libc::SECCOMP_SET_MODE_FILTER,
                flags,
                &raw const program,
            )
        };
        if listener < 0 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the call has just returned this descriptor, and nothing else refers to it.
        let listener = unsafe { OwnedFd::from_raw_fd(listener as c_int) };
        self.0.send(listener).map_err(io::Error::other)
    }
}

/// The other filters have checked the architecture.
fn internet_sockets() -> [sock_filter; 7] {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W};
    let step = |code: u32, k, jt, jf| sock_filter { code: code as u16, jt, jf, k };
    let load = |offset: usize| step(BPF_LD | BPF_W | BPF_ABS, offset as u32, 0, 0);
    let skip_if = |value, equal, otherwise| step(BPF_JMP | BPF_JEQ, value, equal, otherwise);
    [
        load(std::mem::offset_of!(libc::seccomp_data, nr)),
        skip_if(libc::SYS_socket as u32, 0, 4),
        // The first argument's low half, since seccompiler builds only for little-endian machines.
        load(std::mem::offset_of!(libc::seccomp_data, args)),
        skip_if(libc::AF_INET as u32, 1, 0),
        skip_if(libc::AF_INET6 as u32, 0, 1),
        step(BPF_RET, libc::SECCOMP_RET_USER_NOTIF, 0, 0),
        step(BPF_RET, libc::SECCOMP_RET_ALLOW, 0, 0),
    ]
}

/// If this ends, the command's `socket` calls fail.
fn serve(requests: &OwnedFd) -> io::Result<()> {
    loop {
        let mut fds = [PollFd::new(requests, PollFlags::IN)];
        poll_until(&mut fds, None)?;
        if fds[0].revents().contains(PollFlags::IN) {
            // This fails only if a signal has taken the request back.
            answer(requests).ok();
        } else if !fds[0].revents().is_empty() {
            return Ok(());
        }
    }
}

fn answer(requests: &OwnedFd) -> io::Result<()> {
    let data = libc::seccomp_data { nr: 0, arch: 0, instruction_pointer: 0, args: [0; 6] };
    let mut request = seccomp_notif { id: 0, pid: 0, flags: 0, data };
    Exchange::Receive(&mut request).through(requests)?;
    let [family, kind, ..] = request.data.args.map(|argument| argument as c_int);
    let has = |flag| kind & flag != 0;

    let given = loopback_socket(family, has(libc::SOCK_NONBLOCK)).and_then(|socket| {
        let gift = seccomp_notif_addfd {
            id: request.id,
            flags: libc::SECCOMP_ADDFD_FLAG_SEND as u32,
            srcfd: socket.as_raw_fd().cast_unsigned(),
            newfd: 0,
            newfd_flags: if has(libc::SOCK_CLOEXEC) { libc::O_CLOEXEC as u32 } else { 0 },
        };
        Exchange::Give(&gift).through(requests)
    });
    given.or_else(|error| {
        let error = -error.raw_os_error().unwrap_or(libc::ENETDOWN);
        let refusal = seccomp_notif_resp { id: request.id, val: 0, error, flags: 0 };
        Exchange::Refuse(&refusal).through(requests)
    })
}

fn loopback_socket(family: c_int, is_nonblocking: bool) -> io::Result<Socket> {
    let socket = Socket::new(Domain::from(family), Type::STREAM, None)?;
    socket.bind_device(Some(b"lo"))?;
    socket.set_nonblocking(is_nonblocking)?;
    Ok(socket)
}

enum Exchange<'a> {
    Receive(&'a mut seccomp_notif),
    Give(&'a seccomp_notif_addfd),
    Refuse(&'a seccomp_notif_resp),
}

impl Exchange<'_> {
    #[expect(unsafe_code, reason = "no library in use answers seccomp's notifications")]
    fn through(self, listener: &OwnedFd) -> io::Result<()> {
        let fd = listener.as_raw_fd();
        // SAFETY: each request goes with the structure that the kernel defines for it.
        let result = unsafe {
            match self {
                Self::Receive(it) => libc::ioctl(fd, libc::SECCOMP_IOCTL_NOTIF_RECV, it),
                Self::Give(it) => libc::ioctl(fd, libc::SECCOMP_IOCTL_NOTIF_ADDFD, it),
                Self::Refuse(it) => libc::ioctl(fd, libc::SECCOMP_IOCTL_NOTIF_SEND, it),
            }
        };
        if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
    }
}
