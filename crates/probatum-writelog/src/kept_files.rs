//! Keeps a file's content: by a hard link, which costs no space, or else by a copy.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use cap_std::ambient_authority;
use cap_std::fs::Dir;
use probatum_os::OpenOptionsExt;

use crate::log_directory::is_one_file;
use crate::{FileKind, LogDirectory, Stamp, WriteLogSpec};

/// A copy up to this size is made without checking for free space.
const LARGEST_UNCHECKED: u64 = 1 << 20;

pub(crate) struct KeptFiles {
    directory: LogDirectory,
    opened: Dir,
    /// Handles on the scope's roots. Through them, no link that a command swaps in can lead to a file outside.
    roots: Vec<(PathBuf, Dir)>,
}

/// The name of a link to this state of a file. While the link exists, no other file can have its inode's number.
pub(crate) fn link_name(stamp: Stamp) -> String {
    format!("{:x}-{:x}-{:x}", stamp.inode, stamp.modified, stamp.bytes)
}

impl KeptFiles {
    pub(crate) fn open(terms: &WriteLogSpec) -> io::Result<Self> {
        let open = |path: &Path| Dir::open_ambient_dir(path, ambient_authority());
        // A git directory that an earlier command removed has nothing left to keep.
        let roots =
            terms.scope.roots().filter_map(|root| Some((root.to_owned(), open(root).ok()?)));
        let directory = terms.directory.clone();
        Ok(Self { opened: open(directory.path())?, directory, roots: roots.collect() })
    }

    fn anchor<'a>(&self, real: &'a Path) -> io::Result<(&Dir, &'a Path)> {
        let mut roots = self.roots.iter();
        let found = roots.find_map(|(root, dir)| Some((dir, real.strip_prefix(root).ok()?)));
        found.ok_or_else(|| io::ErrorKind::NotFound.into())
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.opened.exists(name)
    }

    /// A failure is ignored, since the file is removed with its log anyway.
    pub(crate) fn remove(&self, name: &str) {
        self.opened.remove_file(name).ok();
    }

    pub(crate) fn link(&self, real: &Path, name: &str) -> io::Result<()> {
        let (dir, path) = self.anchor(real)?;
        match dir.hard_link(path, &self.opened, name) {
            Err(error) if !is_one_file(real, &self.directory.path().join(name)) => Err(error),
            _ => Ok(()),
        }
    }

    /// Replaces each link to `real` by a copy, since the file is about to be written in place.
    pub(crate) fn detach(&self, real: &Path, stamp: Stamp) -> io::Result<()> {
        for folder in self.directory.folders() {
            let link = folder.join(link_name(stamp));
            if is_one_file(real, &link) {
                let name = link.strip_prefix(self.directory.path()).unwrap_or(&link);
                self.copy(real, stamp, &name.to_string_lossy())?;
            }
        }
        Ok(())
    }

    /// Replaces `real` by a copy that has no other name.
    pub(crate) fn unshare(&self, real: &Path) -> io::Result<()> {
        if probatum_os::is_only_name(real) {
            return Ok(());
        }
        let (dir, path) = self.anchor(real)?;
        let copy = path.with_file_name(".probatum-copy");
        dir.remove_file(&copy).ok();
        dir.copy(path, dir, &copy).and_then(|_| dir.rename(&copy, dir, path))
    }

    /// Copies atomically, so that no partial file ever has the name. The copy of a symbolic link is a file that holds its
    /// target. A copy has the time of its original, as a link does.
    pub(crate) fn copy(&self, real: &Path, stamp: Stamp, name: &str) -> io::Result<()> {
        let (dir, source) = self.anchor(real)?;
        // The run later stores the content, which takes as much room again.
        let has_room = stamp.bytes <= LARGEST_UNCHECKED
            || probatum_os::free_bytes(self.directory.path())
                .is_none_or(|free| free / 2 >= stamp.bytes);
        if !has_room {
            return Err(io::ErrorKind::StorageFull.into());
        }
        let path = self.directory.path().join(name);
        let partial = path.with_extension(format!("{}.partial", std::process::id()));
        let written = || {
            let mut file =
                File::options().write(true).create(true).truncate(true).private().open(&partial)?;
            if stamp.kind == FileKind::Link {
                file.write_all(dir.read_link_contents(source)?.as_os_str().as_encoded_bytes())?;
            } else {
                io::copy(&mut dir.open(source)?.into_std(), &mut file)?;
            }
            let modified = std::time::Duration::from_nanos(stamp.modified.unsigned_abs());
            file.set_modified(std::time::UNIX_EPOCH + modified)?;
            fs::rename(&partial, &path)
        };
        written().inspect_err(|_| drop(fs::remove_file(&partial)))
    }
}
