//! A temporary directory that is removed on drop. One that a killed process left is removed when the next is made.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use probatum_os::owner;
use tempfile::TempDir;

use crate::copy_fixture;

const PREFIX: &str = "probatum-eval-";
const LOCK: &str = "in-use";

pub struct ScratchDirectory {
    path: PathBuf,
    _lock: File,
}

impl ScratchDirectory {
    pub fn new(temp_root: &Path) -> io::Result<Self> {
        let directory = private_directory(PREFIX, temp_root)?;
        // The lock file is named only once it is locked, or another process could take the directory for abandoned.
        let lock = tempfile::NamedTempFile::new_in(&directory)?;
        lock.as_file().lock()?;
        let lock = lock.persist(directory.path().join(LOCK))?;
        remove_abandoned(temp_root, owner(&lock.metadata()?));
        Ok(Self { path: directory.keep(), _lock: lock })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for ScratchDirectory {
    fn drop(&mut self) {
        copy_fixture::remove(&self.path);
    }
}

/// A new directory in `parent`, which other users cannot enter.
pub fn private_directory(prefix: &str, parent: &Path) -> io::Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    if let Some(private) = probatum_os::private_dir_permissions() {
        builder.permissions(private);
    }
    builder.prefix(prefix).tempdir_in(parent)
}

fn remove_abandoned(temp_root: &Path, user: Option<u32>) {
    for entry in fs::read_dir(temp_root).into_iter().flatten().flatten() {
        let is_abandoned = entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry.metadata().is_ok_and(|found| found.is_dir() && owner(&found) == user)
            && File::open(entry.path().join(LOCK)).is_ok_and(|lock| lock.try_lock().is_ok());
        if is_abandoned {
            copy_fixture::remove(&entry.path());
        }
    }
}
