//! Modes, owners, links and times on Unix.

use std::io;
use std::path::Path;

use cap_std::fs::{
    Dir, File, Metadata, MetadataExt, OpenOptions, OpenOptionsExt, Permissions, PermissionsExt,
};
use rustix::fs::OFlags;

use super::{Attributes, FileStamp, path_of};

pub(super) const HAS_CHANGE_TIME: bool = true;
/// Whether a file must be open for writing to have its time set.
pub(super) const TOUCH_WRITES: bool = false;

pub(super) fn unfollowed(options: &mut OpenOptions) -> &mut OpenOptions {
    let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY;
    options.custom_flags(flags.bits().cast_signed())
}

pub(crate) fn symlink(dir: &Dir, target: &[u8], link: &Path) -> io::Result<()> {
    dir.symlink_contents(path_of(target), link)
}

pub(crate) fn set_mode(dir: &Dir, path: &Path, mode: u32) -> io::Result<()> {
    dir.set_permissions(path, Permissions::from_mode(mode))
}

pub(crate) fn is_on_disk(dir: &Dir) -> bool {
    const TMPFS: i64 = 0x0102_1994;
    rustix::fs::fstatfs(dir).is_ok_and(|found| i128::from(found.f_type) != TMPFS.into())
}

impl Attributes {
    pub(crate) fn of(metadata: &Metadata) -> Self {
        Self {
            mode: metadata.mode() & 0o7777,
            has_other_names: metadata.nlink() > 1,
            owner: (metadata.uid(), metadata.gid()),
        }
    }

    pub(crate) fn give_to(self, file: &File) -> io::Result<()> {
        // Only root can give a file away. Anyone else's edit makes it theirs, as in an editor.
        std::os::unix::fs::fchown(file, Some(self.owner.0), Some(self.owner.1)).ok();
        file.set_permissions(Permissions::from_mode(self.mode))
    }
}

impl FileStamp {
    pub(crate) fn of(metadata: &Metadata) -> Self {
        Self {
            changed: (metadata.ctime(), metadata.ctime_nsec()),
            modified: (metadata.mtime(), metadata.mtime_nsec()),
            inode: metadata.ino(),
            size: metadata.len(),
        }
    }
}
