//! Files on Windows, where access lists take the place of modes and owners. Those are inherited, and never read.

use std::fs::{self, File, Metadata, OpenOptions, Permissions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::windows::fs::{MetadataExt, OpenOptionsExt, symlink_dir, symlink_file};
use std::os::windows::io::AsRawHandle;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use winapi_util::file::information;
use windows_sys::Win32::Storage::FileSystem::{
    FILE_FLAG_BACKUP_SEMANTICS, FILE_FLAG_OPEN_REPARSE_POINT, FILE_READ_ATTRIBUTES,
    FILE_WRITE_ATTRIBUTES, LockFile,
};

use crate::{Generation, Identity};

impl crate::OpenOptionsExt for OpenOptions {
    fn private(&mut self) -> &mut Self {
        self
    }

    fn unfollowed(&mut self) -> &mut Self {
        self.custom_flags(FILE_FLAG_OPEN_REPARSE_POINT)
    }

    fn growing(&mut self) -> &mut Self {
        self.read(true).write(true)
    }
}

impl Identity {
    pub fn of(file: &File) -> io::Result<Self> {
        let found = information(file)?;
        Ok(Self { device: found.volume_serial_number(), inode: found.file_index() })
    }

    pub fn at(path: &Path) -> io::Result<Self> {
        Self::of(&open_entry(path, FILE_READ_ATTRIBUTES, FILE_FLAG_OPEN_REPARSE_POINT)?)
    }

    pub fn behind(path: &Path) -> io::Result<Self> {
        Self::of(&open_entry(path, FILE_READ_ATTRIBUTES, 0)?)
    }
}

impl Generation {
    /// A program can set both times.
    pub fn of(found: &Metadata) -> Self {
        Self(found.creation_time(), found.last_write_time().into())
    }
}

/// Opens a file or a directory, but not its content.
fn open_entry(path: &Path, access: u32, flags: u32) -> io::Result<File> {
    File::options().access_mode(access).custom_flags(FILE_FLAG_BACKUP_SEMANTICS | flags).open(path)
}

/// Metadata holds no file id, so two files of one size that were made and written in the same ticks pass for one.
pub fn is_same_file(one: &Metadata, other: &Metadata) -> bool {
    (Generation::of(one), one.len()) == (Generation::of(other), other.len())
}

pub fn is_only_name(path: &Path) -> bool {
    let entry = open_entry(path, FILE_READ_ATTRIBUTES, FILE_FLAG_OPEN_REPARSE_POINT);
    entry.and_then(information).is_ok_and(|found| found.number_of_links() == 1)
}

pub fn owner(_: &Metadata) -> Option<u32> {
    None
}

pub fn inode(_: &Metadata) -> u64 {
    0
}

pub fn free_bytes(_: &Path) -> Option<u64> {
    None
}

/// All that it tells is whether a file is read-only. On a directory that attribute means something else.
pub fn mode(found: &Metadata) -> u32 {
    match (found.is_dir(), found.permissions().readonly()) {
        (true, _) => 0o755,
        (false, true) => 0o444,
        (false, false) => 0o644,
    }
}

pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    let mut permissions = path.metadata()?.permissions();
    permissions.set_readonly(mode & 0o200 == 0);
    fs::set_permissions(path, permissions)
}

pub fn has_open_mode(_: &Metadata) -> bool {
    false
}

pub fn create_private_dir(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path)
}

pub fn private_dir_permissions() -> Option<Permissions> {
    None
}

/// It takes Developer Mode or an administrator. A link to nothing becomes one to a file.
pub fn symlink(target: &Path, link: &Path) -> io::Result<()> {
    if link.with_file_name("").join(target).is_dir() {
        symlink_dir(target, link)
    } else {
        symlink_file(target, link)
    }
}

pub fn set_modified(path: &Path, time: SystemTime) -> io::Result<()> {
    open_entry(path, FILE_WRITE_ATTRIBUTES, 0)?.set_modified(time)
}

pub fn sync_dir(path: &Path) -> io::Result<()> {
    File::options().write(true).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(path)?.sync_all()
}

/// A lock keeps others from reading the bytes that it covers, so this one covers a byte far past the end.
#[expect(unsafe_code, reason = "std locks only whole files")]
pub fn lock_leaving_readable(file: &File) -> io::Result<()> {
    // SAFETY: the handle is open for as long as `file` is borrowed, and no pointer is passed.
    match unsafe { LockFile(file.as_raw_handle(), 0, 1 << 30, 1, 0) } {
        0 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

pub fn read_exact_at(mut file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    file.seek(SeekFrom::Start(offset))?;
    file.read_exact(buffer)
}

pub fn write_all_at(mut file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    file.seek(SeekFrom::Start(offset))?;
    file.write_all(bytes)
}

/// Bytes that are not UTF-8 give a path that no file can have.
pub fn path_of(bytes: &[u8]) -> &Path {
    Path::new(str::from_utf8(bytes).unwrap_or("<not Unicode>"))
}

/// Another case, a short name and a drive without `\\?\` all lead to the same file. A link at the end stays.
pub fn true_spelling(path: PathBuf) -> PathBuf {
    let respelt = path.ancestors().filter(|start| !start.is_symlink()).find_map(|start| {
        let mut real = start.canonicalize().ok()?;
        real.extend(path.strip_prefix(start).ok()?);
        Some(real)
    });
    respelt.unwrap_or(path)
}

pub fn system_temp_dir() -> PathBuf {
    let in_profile = std::env::home_dir().map(|home| home.join(r"AppData\Local\Temp"));
    true_spelling(in_profile.unwrap_or_else(std::env::temp_dir))
}
