//! The parts of file handling that are particular to Unix.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use cap_std::fs::{
    Dir, File, Metadata, MetadataExt, OpenOptions, OpenOptionsExt, Permissions, PermissionsExt,
};
use rustix::fs::OFlags;
use serde::{Deserialize, Serialize};

/// Opens a regular file and nothing else, even if a link or a pipe has just taken its place.
pub(crate) fn open_regular(dir: &Dir, path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    open_sized(dir, path, options).map(|(file, _)| file)
}

pub(crate) fn open_sized(
    dir: &Dir,
    path: &Path,
    options: &mut OpenOptions,
) -> io::Result<(File, u64)> {
    let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY;
    let file = dir.open_with(path, options.custom_flags(flags.bits().cast_signed()))?;
    let found = file.metadata()?;
    if found.is_file() {
        Ok((file, found.len()))
    } else {
        Err(io::Error::other("not a regular file"))
    }
}

/// The rest of a path that was made by adding to `start`. It is far quicker than [`Path::strip_prefix`].
pub(crate) fn below<'a>(path: &'a Path, start: &Path) -> &'a Path {
    let rest = path.as_os_str().as_bytes().get(start.as_os_str().len()..).unwrap_or_default();
    path_of(rest.strip_prefix(b"/").unwrap_or(rest))
}

pub(crate) fn path_of(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

pub(crate) fn symlink(dir: &Dir, target: &[u8], link: &Path) -> io::Result<()> {
    dir.symlink_contents(path_of(target), link)
}

pub(crate) fn set_mode(dir: &Dir, path: &Path, mode: u32) -> io::Result<()> {
    dir.set_permissions(path, Permissions::from_mode(mode))
}

/// What a replacement must take over from the file that it replaces.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Attributes {
    pub mode: u32,
    pub has_other_names: bool,
    owner: (u32, u32),
}

impl Attributes {
    pub(crate) fn of(metadata: &Metadata) -> Self {
        Self {
            mode: metadata.mode() & 0o7777,
            has_other_names: metadata.nlink() > 1,
            owner: (metadata.uid(), metadata.gid()),
        }
    }

    pub(crate) fn with_mode(self, mode: u32) -> Self {
        Self { mode, ..self }
    }

    pub(crate) fn give_to(self, file: &File) -> io::Result<()> {
        // Only root can give a file away. Anyone else's edit makes it theirs, as in an editor.
        std::os::unix::fs::fchown(file, Some(self.owner.0), Some(self.owner.1)).ok();
        file.set_permissions(Permissions::from_mode(self.mode))
    }
}

/// Changes whenever a file does. Unlike the modification time, the change time cannot be set back.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stamp {
    changed: (i64, i64),
    modified: (i64, i64),
    inode: u64,
    size: u64,
}

impl Stamp {
    pub(crate) fn of(metadata: &Metadata) -> Self {
        Self {
            changed: (metadata.ctime(), metadata.ctime_nsec()),
            modified: (metadata.mtime(), metadata.mtime_nsec()),
            inode: metadata.ino(),
            size: metadata.len(),
        }
    }

    /// Whether any write after `moment` must give another stamp.
    pub(crate) fn is_settled_at(self, moment: SystemTime) -> bool {
        is_before(self.changed, moment)
    }

    /// Whether the modification time says that the file was last written before `moment`.
    pub(crate) fn claims_to_predate(self, moment: SystemTime) -> bool {
        is_before(self.modified, moment)
    }

    pub(crate) fn changed_at(self) -> SystemTime {
        time_of(self.changed)
    }
}

#[cfg(target_os = "linux")]
pub(crate) fn flush_file_system(dir: &Dir) -> io::Result<()> {
    // `dir` may be open only as a path.
    Ok(rustix::fs::syncfs(dir.open(".")?)?)
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn flush_file_system(_: &Dir) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(crate) fn is_on_disk(dir: &Dir) -> bool {
    const TMPFS: i64 = 0x0102_1994;
    rustix::fs::fstatfs(dir).is_ok_and(|found| i128::from(found.f_type) != TMPFS.into())
}

/// File times move in ticks, so two moments within one tick have no order.
fn is_before(time: (i64, i64), moment: SystemTime) -> bool {
    let tick = if time.1 == 0 { Duration::from_secs(2) } else { Duration::from_millis(50) };
    moment.duration_since(time_of(time)).is_ok_and(|gap| gap > tick)
}

fn time_of((seconds, nanos): (i64, i64)) -> SystemTime {
    let elapsed = Duration::new(seconds.try_into().unwrap_or(0), nanos.try_into().unwrap_or(0));
    SystemTime::UNIX_EPOCH + elapsed
}

/// Sets a regular file's modification time to now.
pub(crate) fn touch(dir: &Dir, path: &Path) -> io::Result<()> {
    open_regular(dir, path, OpenOptions::new().read(true))?
        .into_std()
        .set_modified(SystemTime::now())
}
