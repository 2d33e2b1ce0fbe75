//! Files on Unix.

use std::ffi::OsStr;
use std::fs::{self, DirBuilder, File, Metadata, OpenOptions, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rustix::fs::OFlags;

use crate::{Generation, Identity};

impl crate::OpenOptionsExt for OpenOptions {
    fn private(&mut self) -> &mut Self {
        self.mode(0o600)
    }

    fn unfollowed(&mut self) -> &mut Self {
        let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY;
        self.custom_flags(flags.bits().cast_signed())
    }

    fn growing(&mut self) -> &mut Self {
        self.append(true)
    }
}

impl Identity {
    pub fn of(file: &File) -> io::Result<Self> {
        file.metadata().map(|found| Self::in_metadata(&found))
    }

    /// A link at the end of `path` stands for itself.
    pub fn at(path: &Path) -> io::Result<Self> {
        path.symlink_metadata().map(|found| Self::in_metadata(&found))
    }

    /// Of what `path` leads to.
    pub fn behind(path: &Path) -> io::Result<Self> {
        path.metadata().map(|found| Self::in_metadata(&found))
    }

    fn in_metadata(found: &Metadata) -> Self {
        Self { device: found.dev(), inode: found.ino() }
    }
}

impl Generation {
    /// The inode and the time of its last change, which no program can set.
    pub fn of(found: &Metadata) -> Self {
        Self(found.ino(), i128::from(found.ctime()) << 64 | i128::from(found.ctime_nsec()))
    }
}

pub fn is_same_file(one: &Metadata, other: &Metadata) -> bool {
    Identity::in_metadata(one) == Identity::in_metadata(other)
}

/// Whether no hard link shares the file at `path`.
pub fn is_only_name(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.nlink() == 1)
}

/// `None` where files have no numbered owner.
pub fn owner(found: &Metadata) -> Option<u32> {
    Some(found.uid())
}

/// Zero where metadata does not tell it.
pub fn inode(found: &Metadata) -> u64 {
    found.ino()
}

/// How much an ordinary user can still write on the disk that holds `path`, where that can be told.
pub fn free_bytes(path: &Path) -> Option<u64> {
    let disk = rustix::fs::statvfs(path).ok()?;
    Some(disk.f_bavail.saturating_mul(disk.f_frsize))
}

pub fn mode(found: &Metadata) -> u32 {
    found.mode()
}

pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode))
}

/// Whether its mode gives anyone but its owner a right.
pub fn has_open_mode(found: &Metadata) -> bool {
    found.mode() & 0o077 != 0
}

/// With its parents. What exists is left as it is.
pub fn create_private_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// For a directory that something else creates. `None` where there are no modes.
pub fn private_dir_permissions() -> Option<Permissions> {
    Some(Permissions::from_mode(0o700))
}

pub fn symlink(target: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

pub fn set_modified(path: &Path, time: SystemTime) -> io::Result<()> {
    File::open(path)?.set_modified(time)
}

/// Makes the names in a directory durable.
pub fn sync_dir(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

/// An exclusive lock, under which other processes can still read the file.
pub fn lock_leaving_readable(file: &File) -> io::Result<()> {
    file.lock()
}

/// For a file that no other thread uses meanwhile. Its own position is unspecified afterwards.
pub fn read_exact_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    file.read_exact_at(buffer, offset)
}

/// For a file that no other thread uses meanwhile. Its own position is unspecified afterwards.
pub fn write_all_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    file.write_all_at(bytes, offset)
}

/// The inverse of [`OsStr::as_encoded_bytes`].
#[inline]
pub fn path_of(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// Where one file has several spellings, the one that `canonicalize` gives. `path` need not exist.
#[inline]
pub fn true_spelling(path: PathBuf) -> PathBuf {
    path
}

/// The temporary directory that is there whatever the environment says.
pub fn system_temp_dir() -> PathBuf {
    "/tmp".into()
}
