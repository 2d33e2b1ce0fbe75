//! File operations through the project's directory handles, on any platform.

#[cfg_attr(unix, path = "os/unix.rs")]
#[cfg_attr(windows, path = "os/windows.rs")]
mod system;

use std::path::{MAIN_SEPARATOR, Path};
use std::time::{Duration, SystemTime};
use std::{fs, io};

use cap_std::fs::{Dir, File, Metadata, OpenOptions};
pub(crate) use probatum_os::path_of;
use serde::{Deserialize, Serialize};

pub(crate) use self::system::{is_on_disk, set_mode, symlink};

pub(crate) const SEPARATOR: u8 = MAIN_SEPARATOR as u8;

/// Opens a regular file and nothing else, even if a link or a pipe has just taken its place.
pub(crate) fn open_regular(dir: &Dir, path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    open_sized(dir, path, options).map(|(file, _)| file)
}

pub(crate) fn open_to_read(dir: &Dir, path: &Path) -> io::Result<File> {
    open_regular(dir, path, OpenOptions::new().read(true))
}

pub(crate) fn link_target(dir: &Dir, path: &Path) -> io::Result<Vec<u8>> {
    Ok(dir.read_link_contents(path)?.into_os_string().into_encoded_bytes())
}

/// The bytes of a regular file that has at most `most`. Anything else is not opened.
pub(crate) fn read_up_to(path: &Path, most: u64) -> Option<Vec<u8>> {
    path.metadata().ok().filter(|file| file.is_file() && file.len() <= most)?;
    fs::read(path).ok()
}

pub(crate) fn open_sized(
    dir: &Dir,
    path: &Path,
    options: &mut OpenOptions,
) -> io::Result<(File, u64)> {
    let file = dir.open_with(path, system::unfollowed(options))?;
    let found = file.metadata()?;
    found
        .is_file()
        .then(|| (file, found.len()))
        .ok_or_else(|| io::Error::other("not a regular file"))
}

/// The rest of a path that was made by adding to `start`. It is far quicker than [`Path::strip_prefix`].
pub(crate) fn below<'a>(path: &'a Path, start: &Path) -> &'a Path {
    let rest =
        path.as_os_str().as_encoded_bytes().get(start.as_os_str().len()..).unwrap_or_default();
    path_of(rest.strip_prefix(&[SEPARATOR]).unwrap_or(rest))
}

/// What a replacement must take over from the file that it replaces.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Attributes {
    pub mode: u32,
    pub has_other_names: bool,
    owner: (u32, u32),
}

impl Attributes {
    pub(crate) fn with_mode(self, mode: u32) -> Self {
        Self { mode, ..self }
    }
}

/// A file's `stat` data, which changes whenever the file does. Unlike the modification time, the change time cannot be
/// set back.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct FileStamp {
    changed: (i64, i64),
    modified: (i64, i64),
    inode: u64,
    size: u64,
}

impl FileStamp {
    pub(crate) fn of_std(metadata: fs::Metadata) -> Self {
        Self::of(&Metadata::from_just_metadata(metadata))
    }

    /// Whether any write after `moment` must give another stamp.
    pub(crate) fn is_settled_at(self, moment: SystemTime) -> bool {
        system::HAS_CHANGE_TIME && is_before(self.changed, moment)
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
    open_regular(dir, path, OpenOptions::new().read(true).write(system::TOUCH_WRITES))?
        .into_std()
        .set_modified(SystemTime::now())
}

/// Where an open file lies, on a system that tells.
pub(crate) fn path_of_open(file: &File) -> Option<std::path::PathBuf> {
    #[cfg(target_os = "linux")]
    return fs::read_link(format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(file))).ok();
    #[cfg(not(target_os = "linux"))]
    Some(file).and(None)
}
