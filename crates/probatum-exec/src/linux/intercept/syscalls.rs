//! The intercepted system calls, and what their arguments mean. Writing to a descriptor is not among them, since the
//! file had to be opened first.

use libc::{AT_FDCWD, AT_SYMLINK_FOLLOW, AT_SYMLINK_NOFOLLOW, c_int, c_long};
use probatum_writelog::UpcomingChange;

use super::listener::Notification;

/// With none of these flags, an `open` only reads.
pub(super) const WRITING: c_int = libc::O_WRONLY | libc::O_RDWR | libc::O_CREAT | libc::O_TRUNC;

/// These have one number on every architecture, and the C library does not name them all.
const FCHMODAT2: c_long = 452;
const SETXATTRAT: c_long = 463;
const REMOVEXATTRAT: c_long = 466;
const FILE_SETATTR: c_long = 469;

/// The calls that the log needs only with [`WRITING`] among their flags, and which argument has those.
pub(super) const OPENS: &[(c_long, usize)] = &[
    (libc::SYS_openat, 2),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_open, 1),
];

/// A path as a call names it.
#[derive(Clone, Copy)]
pub(super) struct PathArgument {
    pub directory: c_int,
    /// The path's address in the caller's memory. Zero stands for the descriptor's own file.
    pub address: u64,
    pub follows_link: bool,
}

pub(super) enum Syscall {
    Touch(PathArgument, UpcomingChange),
    MakeDirectory(PathArgument),
    Attributes(PathArgument),
    /// An `open` with these flags.
    Read(PathArgument, u64),
    /// A signal to this process or group, as `kill` names it.
    Signal(c_int),
    /// `openat2`, whose flags lie at this address.
    OpenHow(PathArgument, u64),
    Rename {
        from: PathArgument,
        to: PathArgument,
        swaps: bool,
    },
    Link {
        from: PathArgument,
        to: PathArgument,
    },
    Connect {
        address: u64,
        length: usize,
    },
    Allocate {
        file: c_int,
        bytes: u64,
    },
    /// Changes no file, but shows that a shell has closed its last command's files.
    Execute,
}

type Decoder = fn([u64; 6]) -> Syscall;

const INTERCEPTED: &[(c_long, Decoder)] = &[
    (libc::SYS_openat2, |[at, path, how, ..]| Syscall::OpenHow(named(at, path), how)),
    (libc::SYS_truncate, |[path, ..]| Syscall::Touch(followed(CWD, path), UpcomingChange::Write)),
    (libc::SYS_mkdirat, |[at, path, ..]| Syscall::MakeDirectory(named(at, path))),
    (libc::SYS_mknodat, |[at, path, ..]| create(at, path)),
    (libc::SYS_symlinkat, |[_, at, path, ..]| create(at, path)),
    (libc::SYS_unlinkat, |[at, path, ..]| unlink(at, path)),
    (libc::SYS_linkat, |[from_at, from, to_at, to, flags, _]| Syscall::Link {
        from: PathArgument { follows_link: has(flags, AT_SYMLINK_FOLLOW), ..named(from_at, from) },
        to: named(to_at, to),
    }),
    (libc::SYS_renameat2, |[from_at, from, to_at, to, flags, _]| Syscall::Rename {
        from: named(from_at, from),
        to: named(to_at, to),
        swaps: has(flags, libc::RENAME_EXCHANGE.cast_signed()),
    }),
    #[cfg(not(target_arch = "riscv64"))]
    (libc::SYS_renameat, |[from_at, from, to_at, to, ..]| rename(from_at, from, to_at, to)),
    (libc::SYS_fchmod, |[file, mode, ..]| chmod(followed(file, 0), mode)),
    (libc::SYS_fchmodat, |[at, path, mode, ..]| chmod(followed(at, path), mode)),
    (FCHMODAT2, |[at, path, mode, flags, ..]| chmod(flagged(at, path, flags), mode)),
    // An access list is an attribute, and setting one changes the mode.
    (libc::SYS_setxattr, |[path, ..]| {
        Syscall::Touch(followed(CWD, path), UpcomingChange::Mode(None))
    }),
    (libc::SYS_lsetxattr, |[path, ..]| {
        Syscall::Touch(named(CWD, path), UpcomingChange::Mode(None))
    }),
    (libc::SYS_fsetxattr, |[file, ..]| {
        Syscall::Touch(followed(file, 0), UpcomingChange::Mode(None))
    }),
    (SETXATTRAT, |[at, path, flags, ..]| {
        Syscall::Touch(flagged(at, path, flags), UpcomingChange::Mode(None))
    }),
    (libc::SYS_utimensat, |[at, path, _, flags, ..]| {
        Syscall::Touch(flagged(at, path, flags), UpcomingChange::Times)
    }),
    (libc::SYS_fallocate, |[file, mode, _, bytes, ..]| Syscall::Allocate {
        file: file as c_int,
        bytes: if has(mode, libc::FALLOC_FL_PUNCH_HOLE) { 0 } else { bytes },
    }),
    (libc::SYS_execve, |_| Syscall::Execute),
];

/// Newer architectures have only the calls that take a directory.
#[cfg(target_arch = "x86_64")]
const INTERCEPTED_LEGACY: &[(c_long, Decoder)] = &[
    (libc::SYS_creat, |[path, ..]| Syscall::Touch(followed(CWD, path), UpcomingChange::Write)),
    (libc::SYS_mkdir, |[path, ..]| Syscall::MakeDirectory(named(CWD, path))),
    (libc::SYS_mknod, |[path, ..]| create(CWD, path)),
    (libc::SYS_symlink, |[_, path, ..]| create(CWD, path)),
    (libc::SYS_unlink, |[path, ..]| unlink(CWD, path)),
    (libc::SYS_rmdir, |[path, ..]| unlink(CWD, path)),
    (libc::SYS_link, |[from, to, ..]| Syscall::Link { from: named(CWD, from), to: named(CWD, to) }),
    (libc::SYS_rename, |[from, to, ..]| rename(CWD, from, CWD, to)),
    (libc::SYS_chmod, |[path, mode, ..]| chmod(followed(CWD, path), mode)),
    (libc::SYS_utime, |[path, ..]| Syscall::Touch(followed(CWD, path), UpcomingChange::Times)),
    (libc::SYS_utimes, |[path, ..]| Syscall::Touch(followed(CWD, path), UpcomingChange::Times)),
    (libc::SYS_futimesat, |[at, path, ..]| {
        Syscall::Touch(followed(at, path), UpcomingChange::Times)
    }),
];
#[cfg(not(target_arch = "x86_64"))]
const INTERCEPTED_LEGACY: &[(c_long, Decoder)] = &[];

/// Only the access check needs these calls.
const ATTRIBUTES: &[(c_long, Decoder)] = &[
    (libc::SYS_fchown, |[file, ..]| Syscall::Attributes(followed(file, 0))),
    (libc::SYS_fchownat, |[at, path, _, _, flags, _]| {
        Syscall::Attributes(flagged(at, path, flags))
    }),
    (libc::SYS_removexattr, |[path, ..]| Syscall::Attributes(followed(CWD, path))),
    (libc::SYS_lremovexattr, |[path, ..]| Syscall::Attributes(named(CWD, path))),
    (libc::SYS_fremovexattr, |[file, ..]| Syscall::Attributes(followed(file, 0))),
    (REMOVEXATTRAT, |[at, path, flags, ..]| Syscall::Attributes(flagged(at, path, flags))),
    (FILE_SETATTR, |[at, path, _, _, flags, _]| Syscall::Attributes(flagged(at, path, flags))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_chown, |[path, ..]| Syscall::Attributes(followed(CWD, path))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_lchown, |[path, ..]| Syscall::Attributes(named(CWD, path))),
];

/// The first argument of each is a process or a thread.
pub(super) const SIGNALS: [c_long; 6] = [
    libc::SYS_kill,
    libc::SYS_tkill,
    libc::SYS_tgkill,
    libc::SYS_rt_sigqueueinfo,
    libc::SYS_rt_tgsigqueueinfo,
    libc::SYS_pidfd_open,
];

const CWD: u64 = AT_FDCWD as u64;

pub(super) fn always_intercepted() -> impl Iterator<Item = c_long> {
    INTERCEPTED.iter().chain(INTERCEPTED_LEGACY).map(|(call, _)| *call)
}

pub(super) fn intercepted_for_attributes() -> impl Iterator<Item = c_long> {
    ATTRIBUTES.iter().map(|(call, _)| *call)
}

/// Whether the write log has any use for the call.
pub(super) fn is_logged(notif: &Notification) -> bool {
    use Syscall::{Allocate, Attributes, Read, Signal};
    let request = Syscall::of(notif.call, notif.args).filter(|_| notif.is_native);
    !matches!(request, Some(Read(..) | Attributes(_) | Signal(_) | Allocate { .. }))
}

impl Syscall {
    pub(super) fn of(call: c_long, args: [u64; 6]) -> Option<Self> {
        if call == libc::SYS_connect {
            return Some(Self::Connect { address: args[1], length: args[2] as u32 as usize });
        }
        if SIGNALS.contains(&call) {
            return Some(Self::Signal(args[0] as c_int));
        }
        if let Some(&(_, flags)) = OPENS.iter().find(|(open, _)| *open == call) {
            let at = if call == libc::SYS_openat { args[0] } else { CWD };
            return Some(Self::of_open(named(at, args[flags - 1]), args[flags]));
        }
        let mut decoders = INTERCEPTED.iter().chain(INTERCEPTED_LEGACY).chain(ATTRIBUTES);
        let (_, decode) = decoders.find(|(held, _)| *held == call)?;
        Some(decode(args))
    }

    pub(super) fn of_open(path: PathArgument, flags: u64) -> Self {
        let is_exclusive = has(flags, libc::O_CREAT) && has(flags, libc::O_EXCL);
        let writes = has(flags, WRITING & !libc::O_CREAT) && !is_exclusive;
        let follows_link = !is_exclusive && !has(flags, libc::O_NOFOLLOW);
        let touch = if writes { UpcomingChange::Write } else { UpcomingChange::Create };
        let path = PathArgument { follows_link, ..path };
        if has(flags, WRITING) { Self::Touch(path, touch) } else { Self::Read(path, flags) }
    }
}

pub(super) fn has(flags: u64, any_of: c_int) -> bool {
    flags as c_int & any_of != 0
}

fn named(directory: u64, address: u64) -> PathArgument {
    PathArgument { directory: directory as c_int, address, follows_link: false }
}

fn followed(directory: u64, address: u64) -> PathArgument {
    PathArgument { follows_link: true, ..named(directory, address) }
}

fn flagged(directory: u64, address: u64, flags: u64) -> PathArgument {
    PathArgument { follows_link: !has(flags, AT_SYMLINK_NOFOLLOW), ..named(directory, address) }
}

fn create(directory: u64, address: u64) -> Syscall {
    Syscall::Touch(named(directory, address), UpcomingChange::Create)
}

fn unlink(directory: u64, address: u64) -> Syscall {
    Syscall::Touch(named(directory, address), UpcomingChange::Unlink)
}

#[cfg(not(target_arch = "riscv64"))]
fn rename(from_at: u64, from: u64, to_at: u64, to: u64) -> Syscall {
    Syscall::Rename { from: named(from_at, from), to: named(to_at, to), swaps: false }
}

fn chmod(path: PathArgument, mode: u64) -> Syscall {
    Syscall::Touch(path, UpcomingChange::Mode(Some(mode as u32 & 0o7777)))
}
