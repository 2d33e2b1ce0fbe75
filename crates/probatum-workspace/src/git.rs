//! Reads what git knows of a checkout, without running git: a repository's config can name programs.

pub(crate) mod keep_objects;
pub(crate) mod refs;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use gix_index::decode::Options;
use gix_index::entry::{Flags, Mode};
use gix_index::hash::{Kind, ObjectId};
use probatum_core::{Digest, Hasher, git_pointer};

use crate::{Workspace, os};

const LARGEST_INDEX: usize = 1 << 30;

pub(crate) struct GitCheckout {
    git_dir: PathBuf,
}

/// The top of the nearest checkout that holds `path`.
pub(crate) fn top(path: &Path) -> Option<&Path> {
    path.ancestors().find(|above| GitCheckout::at(above).is_some())
}

impl Workspace {
    /// The branch, and what git is in the middle of, in a few words.
    pub fn git_state(&self) -> Option<String> {
        const UNDER_WAY: [(&str, &str); 5] = [
            ("MERGE_HEAD", "merge"),
            ("rebase-merge", "rebase"),
            ("rebase-apply", "rebase"),
            ("CHERRY_PICK_HEAD", "cherry-pick"),
            ("BISECT_LOG", "bisect"),
        ];
        let GitCheckout { git_dir } = GitCheckout::at(top(self.root())?)?;
        let head = read_text(&git_dir.join("HEAD"))?;
        let mut state = match head.lines().next()?.strip_prefix("ref: refs/heads/") {
            // With reftables, `HEAD` is only a stand-in.
            Some(".invalid") => "a repository".to_owned(),
            Some(branch) => format!("on branch {branch:.200}"),
            None => "on no branch".to_owned(),
        };
        let under_way = UNDER_WAY.iter().find(|(file, _)| git_dir.join(file).exists());
        state.extend(under_way.map(|(_, what)| format!(", in the middle of a {what}")));
        Some(state)
    }
}

impl GitCheckout {
    /// The checkout whose top is `directory`.
    pub(crate) fn at(directory: &Path) -> Option<Self> {
        let dot_git = directory.join(".git");
        let git_dir = match read_text(&dot_git) {
            Some(pointer) => {
                directory.join(os::path_of(git_pointer::parse_dot_git(pointer.as_bytes())?))
            }
            None => dot_git,
        };
        git_dir.join("HEAD").is_file().then_some(Self { git_dir })
    }

    /// The files in the index, relative to the top.
    pub(crate) fn tracked(&self) -> Vec<PathBuf> {
        paths_in(&self.git_dir.join("index"), is_file).unwrap_or_default()
    }

    /// A hash of what the index stages.
    pub(crate) fn staged(&self) -> Option<Digest> {
        staged(&std::fs::read(self.git_dir.join("index")).ok()?).map(|(staged, _)| staged)
    }

    /// The repository's private ignore rules, which all of its worktrees share.
    pub(crate) fn excludes(&self) -> Option<String> {
        let common = read_text(&self.git_dir.join("commondir")).unwrap_or_default();
        let common = os::path_of(git_pointer::parse_path(common.as_bytes()));
        read_text(&self.git_dir.join(common).join("info/exclude"))
    }
}

/// The files that git tracks, by their paths in a project.
pub struct GitIndex(BTreeMap<PathBuf, ObjectId>);

impl GitIndex {
    /// `None` without git.
    pub fn of(project: &Workspace) -> Option<Self> {
        let top = project.checkout_top()?;
        let files = entries_of(&GitCheckout::at(top)?.git_dir.join("index"), is_file);
        let inside = |(file, id): (PathBuf, _)| {
            Some((top.join(file).strip_prefix(project.root()).ok()?.to_owned(), id))
        };
        Some(Self(files.into_iter().flatten().filter_map(inside).collect()))
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.0.keys().map(PathBuf::as_path)
    }

    pub fn has(&self, path: &Path) -> bool {
        self.0.contains_key(path)
    }

    /// Whether `content` is what it stages for `path`. `None` if that is not tracked.
    pub fn holds(&self, path: &Path, content: &[u8]) -> Option<bool> {
        let staged = self.0.get(path)?;
        let mut hasher = gix_index::hash::hasher(staged.kind());
        hasher.update(format!("blob {}\0", content.len()).as_bytes());
        hasher.update(content);
        Some(hasher.try_finalize().is_ok_and(|id| id == *staged))
    }
}

/// Whether an entry of the index is a file or a link, and not a submodule or a sparse directory.
fn is_file(mode: Mode) -> bool {
    ![Mode::COMMIT, Mode::DIR].contains(&mode)
}

/// The submodules in an index, unless it cannot be read.
pub(crate) fn submodules(index: &Path) -> Option<Vec<PathBuf>> {
    // Git goes by the type bits alone.
    paths_in(index, |mode| mode.contains(Mode::COMMIT))
}

/// The hash of what an index stages, without the times that any git command may refresh, and the objects that it names.
pub(crate) fn staged(index: &[u8]) -> Option<(Digest, Vec<ObjectId>)> {
    let options = Options { alloc_limit_bytes: Some(LARGEST_INDEX), ..Options::default() };
    let read = |hash| gix_index::State::from_bytes(index, UNIX_EPOCH.into(), hash, options).ok();
    let (index, _) = read(Kind::Sha1).or_else(|| read(Kind::Sha256))?;
    let chosen =
        Flags::STAGE_MASK | Flags::ASSUME_VALID | Flags::INTENT_TO_ADD | Flags::SKIP_WORKTREE;
    let mut meaning = Hasher::default();
    for entry in index.entries() {
        meaning.update(entry.id.as_bytes());
        meaning.update(entry.mode.bits().to_le_bytes());
        meaning.update((entry.flags & chosen).bits().to_le_bytes());
        meaning.update(entry.path(&index));
        meaning.update([0]);
    }
    let blobs = index.entries().iter().filter(|entry| is_file(entry.mode));
    let mut ids = Vec::from_iter(blobs.map(|entry| entry.id));
    let mut trees = Vec::from_iter(index.tree());
    while let Some(tree) = trees.pop() {
        ids.extend(tree.num_entries.map(|_| tree.id));
        trees.extend(&tree.children);
    }
    Some((meaning.finish(), ids))
}

fn paths_in(index: &Path, wanted: impl Fn(Mode) -> bool) -> Option<Vec<PathBuf>> {
    Some(entries_of(index, wanted)?.into_iter().map(|(path, _)| path).collect())
}

fn entries_of(index: &Path, wanted: impl Fn(Mode) -> bool) -> Option<Vec<(PathBuf, ObjectId)>> {
    let options = Options { alloc_limit_bytes: Some(LARGEST_INDEX), ..Options::default() };
    // The index does not say which hash it uses, but its checksum fits only one.
    let read = |hash| gix_index::File::at(index, hash, false, options).ok();
    let index = index.is_file().then(|| read(Kind::Sha1).or_else(|| read(Kind::Sha256)))??;
    let entries = index.entries().iter().filter(|entry| wanted(entry.mode));
    Some(entries.map(|entry| (os::path_of(entry.path(&index)).to_owned(), entry.id)).collect())
}

/// A regular file's text. Anything else is not opened.
pub(crate) fn read_text(path: &Path) -> Option<String> {
    Some(crate::project::decode(&os::read_up_to(path, crate::LARGEST_FILE)?).into_owned())
}
