//! What a tracker can tell of the paths that its tree leaves out.

use std::collections::HashMap;
use std::fs::{self, DirEntry};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use probatum_writelog::{GitPart, LogScope};

use super::TreeTracker;
use super::coverage::{Coverage, CoverageLevel};
use super::scan::DEEPEST;
use super::scanned::ScannedDirectory;
use super::untouched_directories::UntouchedDirectories;
use crate::os::FileStamp;
use crate::{Workspace, parallel};

/// Finds the topmost ancestor of a path that the tree leaves out. It caches directories, since paths come in thousands.
pub(crate) struct TreeBoundary<'a> {
    coverage: &'a Coverage,
    /// For a directory that is left out, how many components its topmost such directory has.
    directories: HashMap<PathBuf, Result<CoverageLevel, usize>>,
}

impl TreeBoundary<'_> {
    /// How many components of `path` make up the topmost part that is left out, if any is.
    pub(crate) fn left_out_from(&mut self, path: &Path, is_dir: bool) -> Option<usize> {
        match self.reach(path, is_dir) {
            Ok(reach) => {
                let is_made_by_check = reach != CoverageLevel::Everything
                    && self.coverage.made_by_check(path).is_some();
                is_made_by_check.then(|| path.iter().count())
            }
            Err(depth) => Some(depth),
        }
    }

    fn reach(&mut self, path: &Path, is_dir: bool) -> Result<CoverageLevel, usize> {
        let Some(parent) = path.parent() else { return Ok(CoverageLevel::ByRules) };
        let above = self.directories.get(parent).copied().unwrap_or_else(|| {
            let reach = self.reach(parent, true);
            self.directories.insert(parent.to_owned(), reach);
            reach
        })?;
        let depth = path.iter().count();
        self.coverage.reach(above, path, is_dir).filter(|_| depth <= DEEPEST).ok_or(depth)
    }
}

/// Decides, from a path and the time of its last change, whether to report it.
type IsRelevant<'a> = &'a (dyn Fn(&Path, SystemTime) -> bool + Sync);

impl TreeTracker {
    pub(crate) fn boundary(&self) -> TreeBoundary<'_> {
        TreeBoundary { coverage: &self.coverage, directories: HashMap::new() }
    }

    /// The directories that hold build output, as the run's start and its checks have shown them.
    pub fn build_directories(&self) -> impl Iterator<Item = PathBuf> {
        self.coverage.build_directories()
    }

    /// Whether the last scan kept the content of `path`.
    pub fn has_kept(&self, path: &Path) -> bool {
        self.entry(path).is_some_and(|entry| entry.is_kept())
    }

    /// Starts to watch the large ignored directories, on another thread and only once.
    pub fn watch_ignored(&mut self, workspace: &Workspace) {
        if matches!(self.untouched_directories, UntouchedDirectories::NotStarted) {
            let built = Vec::from_iter(self.build_directories());
            let is_wanted = |path: &PathBuf| !built.contains(path) && workspace.dir.is_dir(path);
            let directories = self.left_out().into_iter().filter(is_wanted).collect();
            self.untouched_directories = UntouchedDirectories::start(workspace.root(), directories);
        }
    }

    /// Ignored directories that are known to hold no repository.
    pub fn free_of_repositories(&mut self, workspace: &Workspace) -> Vec<PathBuf> {
        let untouched = self.untouched_directories.untouched(workspace.root()).into_iter();
        untouched.filter(|it| !it.may_hold_repository).map(|it| it.path).collect()
    }

    /// The paths outside the tree that have changed after `since`, and for which `is_news` holds. A removal shows in the time of its directory. Build output,
    /// caches, git's objects and its bookkeeping follow from other files, and are passed over.
    pub fn find_outside(
        &mut self,
        scope: &LogScope,
        since: SystemTime,
        is_news: IsRelevant<'_>,
    ) -> Vec<PathBuf> {
        let untouched =
            self.untouched_directories.untouched(&scope.absolute(Path::new(""))).into_iter();
        let untouched = &Vec::from_iter(untouched.filter(|it| it.since < since).map(|it| it.path));
        let find = || {
            Vec::from_iter(scope.roots().enumerate().flat_map(|(index, root)| {
                let (path, tree) =
                    if index == 0 { (Path::new(""), self.latest.as_ref()) } else { (root, None) };
                ChangeSearch { scope, since, is_news, untouched }.directory(path, tree)
            }))
        };
        let is_much = self.is_large || !self.notes.left_out.is_empty();
        if is_much { parallel::spread(find) } else { find() }
    }
}

struct ChangeSearch<'a> {
    scope: &'a LogScope,
    since: SystemTime,
    is_news: IsRelevant<'a>,
    untouched: &'a [PathBuf],
}

impl ChangeSearch<'_> {
    fn directory(&self, path: &Path, tree: Option<&ScannedDirectory>) -> Vec<PathBuf> {
        let real = self.scope.absolute(path);
        let git = self.scope.git_path(path).map(|git| git.part);
        let is_passed_over = matches!(git, Some(GitPart::Objects | GitPart::Bookkeeping))
            || self.scope.rebuilt_directory(path).is_some()
            || self.untouched.iter().any(|untouched| untouched == path);
        if is_passed_over {
            return Vec::new();
        }
        let mut news = Vec::new();
        // Git makes and removes lock files all the time.
        if git.is_none_or(|part| part == GitPart::Refs)
            && real.symlink_metadata().is_ok_and(|found| self.has_news(path, found))
        {
            news.push(path.to_owned());
        }
        let node = |entry: &DirEntry| tree?.nodes.get(Path::new(&entry.file_name()));
        let mut directories = Vec::new();
        for entry in fs::read_dir(real).into_iter().flatten().flatten() {
            let below = path.join(entry.file_name());
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                directories.push((below, node(&entry).and_then(|node| node.folder.as_ref())));
            } else if node(&entry).is_none_or(|node| !node.covered)
                && entry.metadata().is_ok_and(|found| self.has_news(&below, found))
                && self.scope.git_path(&below).is_none_or(|git| git.part != GitPart::Bookkeeping)
            {
                news.push(below);
            }
        }
        let found =
            parallel::map(directories, || (), |(), (path, tree)| self.directory(&path, tree));
        news.extend(found.into_iter().flatten());
        news
    }

    fn has_news(&self, path: &Path, found: fs::Metadata) -> bool {
        let has_content = found.is_dir() || found.is_file() || found.is_symlink();
        let changed_at = FileStamp::of_std(found).changed_at();
        has_content && changed_at > self.since && (self.is_news)(path, changed_at)
    }
}
