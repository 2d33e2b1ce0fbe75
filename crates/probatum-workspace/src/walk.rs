//! A walk that looks for paths, in a stable order and through no link.

use std::path::Path;

use walkdir::{DirEntry, WalkDir};

use crate::ignores::{Ignores, is_tagged_as_cache};
use crate::path_index::is_git_or_cache;
use crate::{Workspace, git};

impl Workspace {
    /// `start` and what lies below it, without caches and what is ignored now.
    pub(crate) fn walk_unignored(&self, start: &Path) -> impl Iterator<Item = DirEntry> + use<> {
        let top = git::top(start).unwrap_or(self.root());
        let mut ignores = Ignores::inherited(start, top, None).unwrap_or_default();
        let start = start.to_owned();
        let walk = WalkDir::new(&start)
            .sort_by(|one, other| one.path().as_os_str().cmp(other.path().as_os_str()));
        let is_kept = move |entry: &DirEntry| {
            let (path, is_dir) = (entry.path(), entry.file_type().is_dir());
            let below = crate::os::below(path, &start);
            let is_skipped = || {
                is_git_or_cache(path)
                    || ignores.ignore(below, is_dir)
                    || is_dir && is_tagged_as_cache(path)
            };
            let is_kept = entry.depth() == 0 || !is_skipped();
            if is_kept && is_dir {
                ignores.learn(&start, below);
            }
            is_kept
        };
        walk.into_iter().filter_entry(is_kept).flatten()
    }
}

/// The topmost paths at or below `top` that are `wanted`, outside installed packages. Each is relative to `root`.
pub fn topmost_below(
    root: &Path,
    top: &Path,
    wanted: &dyn Fn(&Path) -> bool,
) -> Vec<std::path::PathBuf> {
    let (mut found, mut open) = (Vec::new(), vec![top.to_owned()]);
    while let Some(path) = open.pop() {
        if wanted(&path) {
            found.push(path);
        } else if !probatum_writelog::is_installed(&path) && !root.join(&path).is_symlink() {
            let entries = std::fs::read_dir(root.join(&path)).into_iter().flatten().flatten();
            open.extend(entries.map(|entry| path.join(entry.file_name())));
        }
    }
    found
}
