//! The seccomp filter that intercepts calls. The seccomp library cannot make one with a listener.

use std::io;
use std::mem::offset_of;
use std::os::fd::{FromRawFd, OwnedFd};

use libc::{
    BPF_ABS, BPF_JEQ, BPF_JMP, BPF_JSET, BPF_LD, BPF_RET, BPF_W, SECCOMP_RET_ALLOW,
    SECCOMP_RET_ERRNO, SECCOMP_RET_USER_NOTIF, c_int, c_long, seccomp_data,
};
use seccompiler::{BpfProgram, apply_filter, sock_filter};

use super::syscalls::{OPENS, SIGNALS, WRITING, always_intercepted, intercepted_for_attributes};
use crate::platform::seccomp::chain;

/// `AUDIT_ARCH_*`: the machine's number in ELF, marked as 64 bits wide and little-endian.
pub(super) const NATIVE: u32 = 0xc000_0000
    | match () {
        () if cfg!(target_arch = "x86_64") => 62,
        () if cfg!(target_arch = "aarch64") => 183,
        () => 243,
    };

#[derive(Default)]
pub(in crate::platform) struct SyscallSet {
    pub writes: bool,
    /// Also every call that opens a file or changes its attributes.
    pub access_check: bool,
    /// Also the opening of a directory.
    pub listings: bool,
    pub signals: bool,
    /// A connection can have another process write for the command.
    pub connections: bool,
    pub sockets: bool,
    /// `bind` and `listen`.
    pub servers: bool,
}

/// Installs the filter on the calling thread and all that it starts. `refusals` take precedence.
#[expect(unsafe_code, reason = "the seccomp library cannot install a filter with a listener")]
pub(in crate::platform) fn listen(
    refusals: BpfProgram,
    calls: SyscallSet,
) -> io::Result<Option<OwnedFd>> {
    if !calls.writes && !calls.sockets {
        return apply_filter(&refusals).map(|()| None).map_err(io::Error::other);
    }
    let mut filter = chain(refusals, program(&calls));
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr().cast() };
    let flags =
        libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    // SAFETY: `program` and the filter that it points to outlive the call, and a step is laid out as the kernel's.
    let listener = unsafe {
        libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program)
    };
    if listener < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the call has just returned this descriptor, and nothing else refers to it.
    Ok(Some(unsafe { OwnedFd::from_raw_fd(listener as c_int) }))
}

fn program(calls: &SyscallSet) -> BpfProgram {
    let step = |code: u32, k, jt, jf| sock_filter { code: code as u16, jt, jf, k };
    let load = |offset: usize| step(BPF_LD | BPF_W | BPF_ABS, offset as u32, 0, 0);
    // An argument's low half, since the other filters are built only for little-endian machines.
    let argument = |index: usize| load(offset_of!(seccomp_data, args) + 8 * index);
    // A test skips `if_so` steps if it holds, and otherwise `if_not`.
    let equals = |value: u32, if_so, if_not| step(BPF_JMP | BPF_JEQ, value, if_so, if_not);
    let has_any = |bits: c_int, if_so, if_not| step(BPF_JMP | BPF_JSET, bits as u32, if_so, if_not);
    let hold = || step(BPF_RET, SECCOMP_RET_USER_NOTIF, 0, 0);
    let allow = || step(BPF_RET, SECCOMP_RET_ALLOW, 0, 0);

    let mut filter = vec![
        load(offset_of!(seccomp_data, arch)),
        equals(NATIVE, 1, 0),
        hold(),
        load(offset_of!(seccomp_data, nr)),
    ];
    let mut on = |call: c_long, steps: &[sock_filter]| {
        filter.push(equals(call as u32, 0, steps.len() as u8));
        filter.extend_from_slice(steps);
    };
    if calls.access_check {
        // An `O_PATH` descriptor can read nothing. These steps come first, since the first that match a call decide.
        for &(call, flags) in OPENS {
            on(call, &[argument(flags), has_any(libc::O_PATH, 1, 0), hold(), allow()]);
        }
        intercepted_for_attributes().for_each(|call| on(call, &[hold()]));
    }
    if calls.signals {
        // Go sends this one to its own threads all the time, and no process dies of it.
        on(libc::SYS_tgkill, &[argument(2), equals(libc::SIGURG as u32, 1, 0), hold(), allow()]);
        SIGNALS.into_iter().for_each(|call| on(call, &[hold()]));
    }
    if calls.writes {
        let held = if calls.listings { WRITING | libc::O_DIRECTORY } else { WRITING };
        for &(call, flags) in OPENS {
            on(call, &[argument(flags), has_any(held, 0, 1), hold(), allow()]);
        }
        always_intercepted().for_each(|call| on(call, &[hold()]));
        // io_uring opens and removes files without a system call for each. Programs do without it when they get
        // `ENOSYS`.
        let unsupported = step(BPF_RET, SECCOMP_RET_ERRNO | libc::ENOSYS as u32, 0, 0);
        on(libc::SYS_io_uring_setup, &[unsupported]);
    }
    if calls.connections {
        on(libc::SYS_connect, &[hold()]);
    }
    if calls.servers {
        [libc::SYS_bind, libc::SYS_listen].into_iter().for_each(|call| on(call, &[hold()]));
    }
    if calls.sockets {
        let [v4, v6] = [libc::AF_INET, libc::AF_INET6].map(c_int::cast_unsigned);
        on(libc::SYS_socket, &[argument(0), equals(v4, 1, 0), equals(v6, 0, 1), hold(), allow()]);
    }
    filter.push(allow());
    filter
}
