//! What a tracker can tell of the paths that its tree leaves out.

use std::collections::HashMap;
use std::fs::{self, DirEntry};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use cap_std::fs::Metadata;
use probatum_writelog::{GitPart, Scope};

use super::Tracker;
use super::coverage::{Coverage, Reach};
use super::folder::Folder;
use super::scan::DEEPEST;
use crate::os::Stamp;
use crate::parallel;

/// Tells where paths leave the tree. It remembers each directory, since they come by the thousand.
pub(crate) struct Boundary<'a> {
    coverage: &'a Coverage,
    /// For a directory that is left out, how many components its topmost such directory has.
    directories: HashMap<PathBuf, Result<Reach, usize>>,
}

impl Boundary<'_> {
    /// How many components of `path` make up the topmost part that is left out, if any is.
    pub(crate) fn left_out_from(&mut self, path: &Path, is_dir: bool) -> Option<usize> {
        match self.reach(path, is_dir) {
            Ok(reach) => {
                let is_a_checks =
                    reach != Reach::Everything && self.coverage.made_by_check(path).is_some();
                is_a_checks.then(|| path.iter().count())
            }
            Err(depth) => Some(depth),
        }
    }

    fn reach(&mut self, path: &Path, is_dir: bool) -> Result<Reach, usize> {
        let Some(parent) = path.parent() else { return Ok(Reach::ByRules) };
        let above = self.directories.get(parent).copied().unwrap_or_else(|| {
            let reach = self.reach(parent, true);
            self.directories.insert(parent.to_owned(), reach);
            reach
        })?;
        let depth = path.iter().count();
        self.coverage.reach(above, path, is_dir).filter(|_| depth <= DEEPEST).ok_or(depth)
    }
}

/// Is asked of a path, with when it last changed.
type IsNews<'a> = &'a (dyn Fn(&Path, SystemTime) -> bool + Sync);

impl Tracker {
    pub(crate) fn boundary(&self) -> Boundary<'_> {
        Boundary { coverage: &self.coverage, directories: HashMap::new() }
    }

    /// The directories that hold build output, as the run's start and its checks have shown them.
    pub fn build_directories(&self) -> impl Iterator<Item = PathBuf> {
        self.coverage.build_directories()
    }

    /// Whether the last scan kept the content of `path`.
    pub fn has_kept(&self, path: &Path) -> bool {
        self.entry(path).is_some_and(|entry| entry.is_kept())
    }

    /// A path outside the tree for which `is_news` holds. A removal shows in the time of its directory. Build output,
    /// caches, git's objects and its bookkeeping follow from other files, and are passed over.
    pub fn find_outside(&self, scope: &Scope, is_news: IsNews<'_>) -> Option<PathBuf> {
        let find = || {
            scope.roots().enumerate().find_map(|(index, root)| {
                let (path, tree) =
                    if index == 0 { (Path::new(""), self.latest.as_ref()) } else { (root, None) };
                Search { scope, is_news }.directory(path, tree)
            })
        };
        if self.is_large || !self.notes.left_out.is_empty() {
            parallel::spread(find)
        } else {
            find()
        }
    }
}

struct Search<'a> {
    scope: &'a Scope,
    is_news: IsNews<'a>,
}

impl Search<'_> {
    fn directory(&self, path: &Path, tree: Option<&Folder>) -> Option<PathBuf> {
        let real = self.scope.absolute(path);
        let git = self.scope.git_path(path).map(|git| git.part);
        let is_passed_over = matches!(git, Some(GitPart::Objects | GitPart::Bookkeeping))
            || self.scope.rebuilt_directory(path).is_some();
        if is_passed_over {
            return None;
        }
        // Git makes and removes lock files all the time.
        if git.is_none_or(|part| part == GitPart::Refs)
            && self.has_news(path, real.symlink_metadata().ok()?)
        {
            return Some(path.to_owned());
        }
        let node = |entry: &DirEntry| tree?.nodes.get(Path::new(&entry.file_name()));
        let mut directories = Vec::new();
        for entry in fs::read_dir(real).ok()?.flatten() {
            let below = path.join(entry.file_name());
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                directories.push((below, node(&entry).and_then(|node| node.folder.as_ref())));
            } else if node(&entry).is_none_or(|node| !node.covered)
                && entry.metadata().is_ok_and(|found| self.has_news(&below, found))
                && self.scope.git_path(&below).is_none_or(|git| git.part != GitPart::Bookkeeping)
            {
                return Some(below);
            }
        }
        let found =
            parallel::map(directories, || (), |(), (path, tree)| self.directory(&path, tree));
        found.into_iter().flatten().next()
    }

    fn has_news(&self, path: &Path, found: fs::Metadata) -> bool {
        let has_content = found.is_dir() || found.is_file() || found.is_symlink();
        let changed_at = Stamp::of(&Metadata::from_just_metadata(found)).changed_at();
        has_content && (self.is_news)(path, changed_at)
    }
}
