//! Which paths a log covers, and which of them need no keeping.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};

use probatum_core::worktree_git_dir;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::{FileKind, GitPart, GitPath, Stamp};

const TOOL_CACHES: [&str; 4] = ["__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"];

/// Whether a directory of this name holds what a tool makes again by itself.
pub fn is_tool_cache(name: &OsStr) -> bool {
    TOOL_CACHES.iter().any(|cache| name == *cache)
}

/// Whether `path` is part of an installed package, which people do not edit by hand.
pub fn is_installed(path: &Path) -> bool {
    path.iter().any(|name| name == "node_modules" || name == "site-packages")
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LogScope {
    /// The project, and then the git directories that lie outside it. Each is a real path.
    roots: Vec<OsString>,
    /// Directories of build output, relative to the project.
    rebuilt: Vec<OsString>,
}

impl LogScope {
    pub fn new(
        project: &Path,
        git_roots: impl IntoIterator<Item = PathBuf>,
        rebuilt: impl IntoIterator<Item = PathBuf>,
    ) -> Self {
        Self {
            roots: [project.to_owned()].into_iter().chain(git_roots).map(Into::into).collect(),
            rebuilt: rebuilt.into_iter().map(Into::into).collect(),
        }
    }

    pub fn roots(&self) -> impl Iterator<Item = &Path> {
        self.roots.iter().map(Path::new)
    }

    fn project(&self) -> &Path {
        Path::new(&self.roots[0])
    }

    /// What the log calls a real, absolute path, if it covers that.
    pub fn name_of<'a>(&self, real: &'a Path) -> Option<&'a Path> {
        match real.strip_prefix(self.project()) {
            Ok(inside) => Some(inside).filter(|inside| !inside.as_os_str().is_empty()),
            Err(_) => self.roots().any(|root| real.starts_with(root)).then_some(real),
        }
    }

    pub fn absolute(&self, path: &Path) -> PathBuf {
        self.project().join(path)
    }

    /// The directory of build output or the cache that holds `path`.
    pub fn rebuilt_directory<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        let is_rebuilt = |above: &&Path| {
            above.file_name().is_some_and(is_tool_cache)
                || self.rebuilt.iter().any(|directory| directory == above.as_os_str())
        };
        path.ancestors().filter(is_rebuilt).last()
    }

    pub fn git_path(&self, path: &Path) -> Option<GitPath> {
        let top = if path.is_absolute() {
            // A worktree's run has only parts of its repository as roots.
            let root = self.roots().skip(1).find(|root| path.starts_with(root))?;
            let is_part = worktree_git_dir::SHARED.iter().any(|part| root.ends_with(part));
            root.iter().count() - usize::from(is_part)
        } else {
            path.iter().position(|name| name == ".git")? + 1
        };
        Some(GitPath::below(path, top))
    }

    pub fn is_git_object(&self, path: &Path) -> bool {
        self.git_path(path).is_some_and(|git| git.part == GitPart::Objects)
    }

    /// Tells what is at each path that it is given. Nothing is reached through a link that has replaced a directory.
    pub fn stamper(&self) -> impl FnMut(&Path) -> io::Result<Option<Stamp>> {
        let mut directories = HashSet::new();
        move |path| {
            let above = path.ancestors().skip(1).take_while(|above| above.file_name().is_some());
            let unchecked = Vec::from_iter(above.take_while(|above| !directories.contains(*above)));
            for above in unchecked.into_iter().rev() {
                if self.stamp(above)?.is_none_or(|found| found.kind != FileKind::Directory) {
                    return Ok(None);
                }
                directories.insert(above.to_owned());
            }
            self.stamp(path)
        }
    }

    /// What is at a path that is known to lead through no link.
    pub(crate) fn stamp(&self, path: &Path) -> io::Result<Option<Stamp>> {
        use io::ErrorKind::{InvalidFilename, NotADirectory, NotFound};
        match self.absolute(path).symlink_metadata() {
            Ok(found) => Ok(Stamp::of(&found).map(|stamp| self.normalised(path, stamp))),
            Err(it) if matches!(it.kind(), NotFound | NotADirectory | InvalidFilename) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Drops a git object's time from its stamp, since git updates that whenever it reuses the object.
    fn normalised(&self, path: &Path, stamp: Stamp) -> Stamp {
        if self.is_git_object(path) { Stamp { modified: 0, ..stamp } } else { stamp }
    }

    /// All that can be listed, but for build output and caches.
    pub fn walk(&self) -> impl Iterator<Item = (PathBuf, Stamp)> {
        let is_wanted = |entry: &walkdir::DirEntry| {
            let name = self.name_of(entry.path()).filter(|_| entry.file_type().is_dir());
            name.is_none_or(|name| self.rebuilt_directory(name).is_none())
        };
        let entries = self.roots().flat_map(move |root| {
            WalkDir::new(root).min_depth(1).into_iter().filter_entry(is_wanted).flatten()
        });
        entries.filter_map(|entry| {
            let (path, stamp) = (self.name_of(entry.path())?, Stamp::of(&entry.metadata().ok()?)?);
            Some((path.to_owned(), self.normalised(path, stamp)))
        })
    }
}
