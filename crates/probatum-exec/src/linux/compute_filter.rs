//! The seccomp filter of a compute process, which may use only its memory, the clock and its open descriptors.

use std::io;

use rustix::process::{Signal, set_parent_process_death_signal};
use seccompiler::{BpfProgram, Error, SeccompAction, SeccompFilter, apply_filter};

const ALLOWED: [i64; 15] = [
    libc::SYS_read,
    libc::SYS_write,
    libc::SYS_writev,
    libc::SYS_brk,
    libc::SYS_mmap,
    libc::SYS_mremap,
    libc::SYS_munmap,
    libc::SYS_madvise,
    libc::SYS_futex,
    libc::SYS_clock_gettime,
    libc::SYS_gettimeofday,
    libc::SYS_getrandom,
    libc::SYS_rt_sigaction,
    libc::SYS_rt_sigreturn,
    libc::SYS_exit_group,
];

pub(crate) fn isolate() -> io::Result<()> {
    set_parent_process_death_signal(Some(Signal::KILL))?;
    refuse_the_rest().map_err(io::Error::other)
}

fn refuse_the_rest() -> Result<(), Error> {
    let filter = SeccompFilter::new(
        ALLOWED.map(|call| (call, Vec::new())).into(),
        SeccompAction::Errno(libc::EPERM.cast_unsigned()),
        SeccompAction::Allow,
        std::env::consts::ARCH.try_into()?,
    )?;
    apply_filter(&BpfProgram::try_from(filter)?)
}
