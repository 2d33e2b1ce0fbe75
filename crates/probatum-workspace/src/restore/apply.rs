//! Carries a restoration out. Every step first looks at what is there, so after a crash all of it can simply be done
//! again.

use std::io::{self, ErrorKind};
use std::path::Path;

use cap_std::fs::OpenOptions;
use probatum_core::{Content, Digest};

use super::{Reason, Restoration, Step, is_directory};
use crate::os::{self, Attributes};
use crate::project::read_whole;
use crate::{Entry, Kind, Workspace, staging};

/// Compiled from sources that are going, it would keep their directory alive, and importable.
pub(super) const BYTECODE: &str = "__pycache__";

impl Restoration {
    /// A path that someone else changes meanwhile moves to [`Self::left_alone`].
    pub fn apply(&mut self, workspace: &Workspace, content: &dyn Content) -> io::Result<()> {
        let at = |path: &Path, error: io::Error| {
            io::Error::new(error.kind(), format!("{}: {error}", path.display()))
        };
        for (path, step) in self.steps.iter().rev() {
            workspace.clear_way(path, *step).map_err(|error| at(path, error))?;
            probatum_fault::point("restore.cleared");
        }
        for (path, step) in &self.steps {
            if !workspace.put_back(path, *step, content).map_err(|error| at(path, error))? {
                self.left_alone.insert(path.clone(), Reason::ChangedSince);
            }
            probatum_fault::point("restore.put_back");
        }
        self.steps.retain(|path, _| !self.left_alone.contains_key(path));
        // Last, since a mode can close a directory to its owner.
        for (path, [_, wanted]) in self.steps.iter().rev() {
            if let Some(directory) = wanted.filter(Entry::is_directory) {
                os::set_mode(&workspace.dir, path, directory.mode)
                    .map_err(|error| at(path, error))?;
            }
        }
        Ok(())
    }
}

impl Workspace {
    /// What is at `path` itself. Nothing is reached through a link.
    pub(super) fn entry_at(&self, path: &Path) -> io::Result<Option<Entry>> {
        if !self.has_parent(path) {
            return Ok(None);
        }
        let metadata = match self.dir.symlink_metadata(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            other => other?,
        };
        let mode = Attributes::of(&metadata).mode;
        let (kind, bytes) = match metadata.file_type() {
            found if found.is_dir() => return Ok(Some(Entry::bare_directory(mode))),
            found if found.is_symlink() => (
                Kind::Link,
                Some(self.dir.read_link_contents(path)?.into_os_string().into_encoded_bytes()),
            ),
            found if found.is_file() => {
                let file = os::open_regular(&self.dir, path, OpenOptions::new().read(true));
                (Kind::File, file.and_then(|file| read_whole(&file)).ok().flatten())
            }
            _ => (Kind::Unreadable, None),
        };
        let (kind, bytes) = bytes.map_or((Kind::Unreadable, Vec::new()), |bytes| (kind, bytes));
        Ok(Some(Entry { kind, sha256: Digest::of(&bytes), bytes: bytes.len() as u64, mode }))
    }

    fn has_parent(&self, path: &Path) -> bool {
        let mut above = path.ancestors().skip(1).filter(|above| !above.as_os_str().is_empty());
        above.all(|above| self.dir.symlink_metadata(above).is_ok_and(|found| found.is_dir()))
    }

    /// Removes what has to go before, or in place of, what is wanted.
    fn clear_way(&self, path: &Path, [expected, wanted]: Step) -> io::Result<()> {
        staging::clear(&self.dir, path);
        let must_go = expected.is_some()
            && (wanted.is_none() || is_directory(expected) != is_directory(wanted));
        if !must_go || self.entry_at(path)? != expected {
            return Ok(());
        }
        if !is_directory(expected) {
            return self.in_parent(path, || self.dir.remove_file(path));
        }
        if self.dir.read_dir(path)?.flatten().all(|entry| entry.file_name() == BYTECODE) {
            self.dir.remove_dir_all(path.join(BYTECODE)).ok();
        }
        match self.in_parent(path, || self.dir.remove_dir(path)) {
            // It stays for the sake of the other files in it.
            Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => Ok(()),
            other => other,
        }
    }

    /// Returns false if someone else's work is in the way.
    fn put_back(
        &self,
        path: &Path,
        [expected, wanted]: Step,
        content: &dyn Content,
    ) -> io::Result<bool> {
        let found = self.entry_at(path)?;
        let Some(wanted) = wanted else { return Ok(found.is_none() || is_directory(found)) };
        if found == Some(wanted) || is_directory(found) && wanted.is_directory() {
            return Ok(true);
        }
        let was_cleared = is_directory(expected) != wanted.is_directory();
        if found != expected.filter(|_| !was_cleared) || !self.has_parent(path) {
            return Ok(false);
        }
        if wanted.is_directory() {
            self.in_parent(path, || self.dir.create_dir(path))?;
        } else {
            let owner =
                self.dir.symlink_metadata(path).or_else(|_| self.dir.metadata(parent_of(path)))?;
            let (attributes, bytes) =
                (Attributes::of(&owner).with_mode(wanted.mode), content.get(wanted.sha256)?);
            self.in_parent(path, || {
                staging::stage(&self.dir, path, &bytes, wanted.kind == Kind::Link, Some(attributes))
                    .inspect(|()| probatum_fault::point("restore.staged"))
                    .and_then(|()| staging::commit(&self.dir, path))
                    .inspect_err(|_| staging::clear(&self.dir, path))
            })?;
        }
        Ok(true)
    }

    /// Changes an entry of a directory, even of one that its owner has made read-only.
    fn in_parent(&self, path: &Path, change: impl Fn() -> io::Result<()>) -> io::Result<()> {
        match change() {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                let parent = parent_of(path);
                let mode = Attributes::of(&self.dir.metadata(parent)?).mode;
                os::set_mode(&self.dir, parent, mode | 0o700)?;
                change().and(os::set_mode(&self.dir, parent, mode))
            }
            other => other,
        }
    }
}

fn parent_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
