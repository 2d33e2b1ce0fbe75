//! Works out what an intercepted call is about to do, and to which files.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use probatum_writelog::UpcomingChange;

use super::calling_thread::{Lookup, NameInDirectory, Thread, UninspectableThread};
use super::listener::Notification;
use super::syscalls::{PathArgument, Syscall};
use crate::platform::limits::Space;

/// A name that a call acts on.
pub(super) struct TargetName {
    pub location: NameInDirectory,
    /// The real path of the directory that holds it.
    pub directory: PathBuf,
}

impl TargetName {
    pub(super) fn path(&self) -> PathBuf {
        self.directory.join(&self.location.name)
    }

    pub(super) fn exists(&self) -> bool {
        self.location.reachable().symlink_metadata().is_ok()
    }
}

pub(super) enum PlannedAction {
    Touch(TargetName, UpcomingChange),
    /// Changes an owner, or removes an attribute. Undo covers neither.
    Attributes(TargetName),
    Read {
        target: TargetName,
        flags: u64,
    },
    Link {
        from: Option<TargetName>,
        to: Option<TargetName>,
    },
    Rename {
        ends: [TargetName; 2],
        swaps: bool,
    },
    /// Connects to this named Unix socket, or with `None` to any other address.
    Connect(Option<TargetName>),
    Signal(i32),
    /// Allocates, in one call, more disk space than a job may use.
    FillDisk,
    Execute,
}

/// Whether a path that is only read is worth following, by its text and the flags of its `open`.
pub(super) type ReadFilter<'a> = &'a dyn Fn(&Path, u64) -> bool;

impl PlannedAction {
    pub(super) fn of(notif: &Notification, is_followed: ReadFilter<'_>) -> Lookup<Self> {
        let request = Syscall::of(notif.call, notif.args).filter(|_| notif.is_native);
        Self::resolve(Thread(notif.thread), request.ok_or(UninspectableThread)?, is_followed)
    }

    fn resolve(thread: Thread, request: Syscall, is_followed: ReadFilter<'_>) -> Lookup<Self> {
        let located = |argument, text: Option<PathBuf>| {
            let Some(text) = text else { return Ok(None) };
            let Some(location) = thread.locate(argument, text)? else { return Ok(None) };
            Ok(location.directory_path()?.map(|directory| TargetName { location, directory }))
        };
        let target =
            |argument: PathArgument| located(argument, thread.read_path(argument.address)?);
        Ok(match request {
            Syscall::MakeDirectory(path) => {
                // Installers make each directory again for each file, so this case must be cheap.
                let text = thread.read_path(path.address)?.filter(|text| !thread.finds(text));
                located(path, text)?.map(|target| Self::Touch(target, UpcomingChange::Create))
            }
            Syscall::Touch(path, touch) => target(path)?.map(|target| Self::Touch(target, touch)),
            Syscall::Attributes(path) => target(path)?.map(Self::Attributes),
            Syscall::Read(path, flags) => {
                let text = thread.read_path(path.address)?.filter(|text| is_followed(text, flags));
                located(path, text)?.map(|target| Self::Read { target, flags })
            }
            Syscall::OpenHow(path, how) => {
                let flags = thread.read(how, 8)?.and_then(|bytes| bytes.try_into().ok());
                let Some(flags) = flags.map(u64::from_ne_bytes) else { return Ok(None) };
                Self::resolve(thread, Syscall::of_open(path, flags), is_followed)?
            }
            Syscall::Link { from, to } => Some(Self::Link { from: target(from)?, to: target(to)? }),
            Syscall::Rename { from, to, swaps } => {
                target(from)?.zip(target(to)?).map(|ends| Self::Rename { ends: ends.into(), swaps })
            }
            Syscall::Connect { address, length } => {
                let bytes = thread.read(address, length.min(size_of::<libc::sockaddr_un>()))?;
                let argument =
                    PathArgument { directory: libc::AT_FDCWD, address, follows_link: true };
                Some(Self::Connect(located(argument, bytes.as_deref().and_then(path_of_socket))?))
            }
            Syscall::Signal(process) => Some(Self::Signal(process)),
            Syscall::Allocate { file, bytes } => {
                let file = PathBuf::from(format!("/proc/{}/fd/{file}", thread.0));
                let needed =
                    bytes.saturating_sub(file.metadata().map_or(0, |it| it.blocks() * 512));
                let space = Space::at(&file).filter(|space| needed > space.free - space.reserve());
                space.map(|_| Self::FillDisk)
            }
            Syscall::Execute => Some(Self::Execute),
        })
    }
}

fn path_of_socket(address: &[u8]) -> Option<PathBuf> {
    let (family, path) = address.split_first_chunk()?;
    let path = path.split(|&byte| byte == 0).next().filter(|path| !path.is_empty())?;
    (u16::from_ne_bytes(*family) == libc::AF_UNIX as u16).then(|| OsStr::from_bytes(path).into())
}
