//! A sample's directories, which are gone when it is over.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use probatum_core::{Cancel, TreeId};
use probatum_os::OpenOptionsExt;

use crate::manifest::Files;
use probatum_eval::private_directory;

/// No file of a case, and no driver's result, comes near this.
const LARGEST_FILE: u64 = 64 << 10;

pub(crate) struct SampleDirectories(PathBuf);

impl SampleDirectories {
    /// `parent` has every link resolved.
    pub(crate) fn new(parent: &Path, files: &Files) -> io::Result<Self> {
        let scratch = Self(private_directory("probatum-bench-", parent)?.keep());
        for (path, bytes) in files {
            let path = scratch.0.join(path);
            fs::create_dir_all(path.with_file_name(""))?;
            fs::write(path, bytes)?;
        }
        Ok(scratch)
    }

    pub(crate) fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for SampleDirectories {
    fn drop(&mut self) {
        probatum_eval::remove_copy(&self.0);
    }
}

/// The tree that the runtime would record for these files.
pub(crate) fn tree_of(files: &Files, parent: &Path) -> io::Result<TreeId> {
    let scratch = SampleDirectories::new(parent, files)?;
    probatum_eval::tree_of(scratch.path(), &Cancel::default())
}

/// Follows no link at `path`'s end, and waits for no pipe.
pub(crate) fn open_regular(path: &Path, access: &mut OpenOptions) -> io::Result<File> {
    let file = access.unfollowed().open(path)?;
    if file.metadata()?.is_file() { Ok(file) } else { Err(io::ErrorKind::InvalidInput.into()) }
}

/// Reads at most `LARGEST_FILE` bytes.
pub(crate) fn read_start(file: &File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(LARGEST_FILE).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub(crate) fn read_regular(path: &Path) -> io::Result<Vec<u8>> {
    read_start(&open_regular(path, File::options().read(true))?)
}
