//! The files that a commit of everything would hold.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use probatum_core::Place;

use crate::Workspace;
use crate::git::{self, GitCheckout};

pub struct CommittableFile {
    pub place: Place,
    pub bytes: u64,
    /// Git tracks other files of the project, but not this one.
    pub is_untracked: bool,
}

impl Workspace {
    /// The regular files that are not ignored, and then those that are tracked all the same.
    pub fn survey(&self) -> impl Iterator<Item = CommittableFile> {
        let mut unseen = git::top(self.root()).map(tracked_at).unwrap_or_default();
        unseen.retain(|path| path.starts_with(self.root()));
        let is_in_git = !unseen.is_empty();
        let mut walk = self.walk_unignored(self.root()).skip(1).fuse();
        let paths = std::iter::from_fn(move || {
            let Some(entry) = walk.next() else { return Some((unseen.pop_first()?, true)) };
            if entry.file_type().is_dir() {
                unseen.extend(tracked_at(entry.path()));
            }
            let is_tracked = unseen.remove(entry.path());
            Some((entry.into_path(), is_tracked))
        });
        paths.filter_map(move |(path, is_tracked)| {
            let place = self.place_of(path);
            let file = self.metadata(&place).ok().filter(|found| found.is_file())?;
            let is_untracked = is_in_git && !is_tracked;
            Some(CommittableFile { place, bytes: file.len(), is_untracked })
        })
    }
}

fn tracked_at(top: &Path) -> BTreeSet<PathBuf> {
    GitCheckout::at(top).iter().flat_map(GitCheckout::tracked).map(|path| top.join(path)).collect()
}
