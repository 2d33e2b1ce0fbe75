//! Writes a file beside its place, so that a rename can put it there whole.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use cap_std::fs::{Dir, OpenOptions};
use probatum_core::Digest;

use crate::os::{self, Attributes};

/// The staged name is derived from the path, so that recovery after a crash can remove the file.
fn name_for(path: &Path) -> PathBuf {
    let tag = Digest::of(path.as_os_str().as_encoded_bytes());
    path.with_file_name(format!(".probatum-{tag:.16}.tmp"))
}

/// Removes what was staged for `path`, if anything was.
pub(crate) fn clear(dir: &Dir, path: &Path) {
    dir.remove_file(name_for(path)).ok();
}

pub(crate) fn clear_directory(dir: &Dir, path: &Path) {
    dir.remove_dir_all(name_for(path)).ok();
}

/// Stages a file, or a link to `bytes`. Without `attributes` a file takes the defaults.
pub(crate) fn stage(
    dir: &Dir,
    path: &Path,
    bytes: &[u8],
    is_link: bool,
    attributes: Option<Attributes>,
) -> io::Result<()> {
    if is_link {
        clear(dir, path);
        return os::symlink(dir, bytes, &name_for(path));
    }
    let mut file = stage_empty(dir, path, attributes)?;
    file.write_all(bytes)?;
    file.sync_all()
}

/// Stages a file for the caller to fill.
pub(crate) fn stage_empty(
    dir: &Dir,
    path: &Path,
    attributes: Option<Attributes>,
) -> io::Result<File> {
    clear(dir, path);
    let file = dir.open_with(name_for(path), OpenOptions::new().write(true).create_new(true))?;
    attributes.map(|attributes| attributes.give_to(&file)).transpose()?;
    Ok(file.into_std())
}

/// Stages another name for the file `source` in `from`.
pub(crate) fn stage_hard_link(dir: &Dir, path: &Path, from: &Dir, source: &Path) -> io::Result<()> {
    clear(dir, path);
    from.hard_link(source, dir, name_for(path))
}

pub(crate) fn commit(dir: &Dir, path: &Path) -> io::Result<()> {
    dir.rename(name_for(path), dir, path)
}
