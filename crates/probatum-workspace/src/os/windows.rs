//! Modes, links and times on Windows. A mode there says only whether a file is read-only.

use std::io;
use std::path::Path;

use cap_std::fs::{Dir, File, Metadata, MetadataExt, OpenOptions, OpenOptionsExt, Permissions};
use windows_sys::Win32::Storage::FileSystem::FILE_FLAG_OPEN_REPARSE_POINT;

use super::{Attributes, FileStamp, path_of};

/// A listing gives only times that a program can set back, so no stamp is ever settled.
pub(super) const HAS_CHANGE_TIME: bool = false;
pub(super) const TOUCH_WRITES: bool = true;

const TICKS_IN_A_SECOND: i64 = 10_000_000;
const SECONDS_FROM_1601_TO_1970: i64 = 11_644_473_600;

pub(super) fn unfollowed(options: &mut OpenOptions) -> &mut OpenOptions {
    options.custom_flags(FILE_FLAG_OPEN_REPARSE_POINT)
}

pub(crate) fn symlink(dir: &Dir, target: &[u8], link: &Path) -> io::Result<()> {
    let target = path_of(target);
    if dir.is_dir(link.with_file_name("").join(target)) {
        dir.symlink_dir(target, link)
    } else {
        dir.symlink_file(target, link)
    }
}

pub(crate) fn set_mode(dir: &Dir, path: &Path, mode: u32) -> io::Result<()> {
    dir.set_permissions(path, permissions(&dir.metadata(path)?, mode))
}

fn permissions(metadata: &Metadata, mode: u32) -> Permissions {
    let mut permissions = metadata.permissions();
    permissions.set_readonly(mode & 0o200 == 0);
    permissions
}

/// It is not known, so no stamp is kept from one run to the next.
pub(crate) fn is_on_disk(_: &Dir) -> bool {
    false
}

impl Attributes {
    /// A listing tells neither the owner nor the number of names.
    pub(crate) fn of(metadata: &Metadata) -> Self {
        let mode = match (metadata.is_dir(), metadata.permissions().readonly()) {
            (true, _) => 0o755,
            (false, true) => 0o444,
            (false, false) => 0o644,
        };
        Self { mode, has_other_names: false, owner: (0, 0) }
    }

    pub(crate) fn give_to(self, file: &File) -> io::Result<()> {
        file.set_permissions(permissions(&file.metadata()?, self.mode))
    }
}

impl FileStamp {
    /// The time of creation stands in for the inode.
    pub(crate) fn of(metadata: &Metadata) -> Self {
        let ticks = metadata.last_write_time().cast_signed();
        let modified = (
            ticks / TICKS_IN_A_SECOND - SECONDS_FROM_1601_TO_1970,
            ticks % TICKS_IN_A_SECOND * 100,
        );
        Self { changed: modified, modified, inode: metadata.creation_time(), size: metadata.len() }
    }
}
