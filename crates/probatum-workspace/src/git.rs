//! Reads what git knows of a checkout, without running git: a repository's config can name programs.

use std::fs;
use std::path::{Path, PathBuf};

use gix_index::decode::Options;
use gix_index::entry::Mode;
use gix_index::hash::Kind;

use crate::os;

const LARGEST_INDEX: usize = 1 << 30;

pub(crate) struct Checkout {
    git_dir: PathBuf,
}

/// The top of the nearest checkout that holds `path`.
pub(crate) fn top(path: &Path) -> Option<&Path> {
    path.ancestors().find(|above| Checkout::at(above).is_some())
}

impl Checkout {
    /// The checkout whose top is `directory`.
    pub(crate) fn at(directory: &Path) -> Option<Self> {
        let dot_git = directory.join(".git");
        let git_dir = match read_text(&dot_git) {
            Some(pointer) => directory.join(pointer.strip_prefix("gitdir:")?.trim()),
            None => dot_git,
        };
        git_dir.join("HEAD").is_file().then_some(Self { git_dir })
    }

    /// The files in the index, relative to the top.
    pub(crate) fn tracked(&self) -> Vec<PathBuf> {
        let is_file = |mode| ![Mode::COMMIT, Mode::DIR].contains(&mode);
        paths_in(&self.git_dir.join("index"), is_file).unwrap_or_default()
    }

    /// The repository's private ignore rules, which all of its worktrees share.
    pub(crate) fn excludes(&self) -> Option<String> {
        let common = read_text(&self.git_dir.join("commondir")).unwrap_or_default();
        read_text(&self.git_dir.join(common.trim()).join("info/exclude"))
    }
}

/// The submodules in an index, unless it cannot be read.
pub(crate) fn submodules(index: &Path) -> Option<Vec<PathBuf>> {
    // Git goes by the type bits alone.
    paths_in(index, |mode| mode.contains(Mode::COMMIT))
}

fn paths_in(index: &Path, wanted: impl Fn(Mode) -> bool) -> Option<Vec<PathBuf>> {
    let options = Options { alloc_limit_bytes: Some(LARGEST_INDEX), ..Options::default() };
    // The index does not say which hash it uses, but its checksum fits only one.
    let read = |hash| gix_index::File::at(index, hash, false, options).ok();
    let index = index.is_file().then(|| read(Kind::Sha1).or_else(|| read(Kind::Sha256)))??;
    let entries = index.entries().iter().filter(|entry| wanted(entry.mode));
    Some(entries.map(|entry| os::path_of(entry.path(&index)).to_owned()).collect())
}

/// A regular file's text. Anything else is not opened.
pub(crate) fn read_text(path: &Path) -> Option<String> {
    let is_fit =
        path.metadata().is_ok_and(|file| file.is_file() && file.len() <= crate::LARGEST_FILE);
    let bytes = is_fit.then(|| fs::read(path).ok()).flatten()?;
    Some(crate::project::decode(&bytes).into_owned())
}
