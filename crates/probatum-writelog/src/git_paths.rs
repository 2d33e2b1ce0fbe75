//! What each file in a git directory is for.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use probatum_core::worktree_git_dir;
use serde::{Deserialize, Serialize};

/// Git rewrites these as it goes, and no work is lost with them.
const BOOKKEEPING: [&str; 7] =
    ["AUTO_MERGE", "COMMIT_EDITMSG", "FETCH_HEAD", "ORIG_HEAD", "gc.log", "gc.pid", "info/refs"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GitPart {
    /// Objects are named by their content, and so never change.
    Objects,
    /// A loose ref, or `packed-refs`.
    Refs,
    Index,
    /// Reflogs and the like. The stash's log is the list of stashes, and so is not among them.
    Bookkeeping,
    /// `HEAD`, the config, a merge under way and all else.
    State,
}

/// Where a path lies in a git directory. Each depth counts the path's first components.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct GitPath {
    pub part: GitPart,
    /// The depth of the outermost git directory.
    pub top: usize,
    /// The depth of the nearest git directory, which may be a submodule's or a linked worktree's.
    pub own: usize,
}

impl GitPath {
    /// The first `top` components of `path` are a git directory.
    pub(crate) fn below(path: &Path, top: usize) -> Self {
        let rest: Vec<_> = path.iter().skip(top).collect();
        let is_among = |name: &OsStr, names: &[&str]| names.iter().any(|known| name == *known);
        let nested = match rest.first() {
            Some(first) if is_among(first, &["modules", "worktrees"]) => (2..rest.len())
                .find(|&at| is_among(rest[at], &["objects", "lfs", "refs", "logs", "reftable"]))
                .unwrap_or(rest.len() - 1),
            Some(first) => usize::from(*first == worktree_git_dir::PRIVATE && rest.len() > 1),
            None => 0,
        };
        let name: PathBuf = rest[nested..].iter().collect();
        let is = |known: &str| name == Path::new(known);
        let part = match () {
            () if is("objects/info/alternates") || is("logs/refs/stash") => GitPart::State,
            () if name.starts_with("objects") || name.starts_with("lfs") => GitPart::Objects,
            () if name.starts_with("refs") || is("packed-refs") => GitPart::Refs,
            () if is("index") => GitPart::Index,
            () if name.starts_with("logs") || BOOKKEEPING.into_iter().any(is) => {
                GitPart::Bookkeeping
            }
            () => GitPart::State,
        };
        Self { part, top, own: top + nested }
    }
}
