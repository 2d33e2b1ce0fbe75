//! What a run wrote that its tree does not hold: ignored files, large ones, and git's state.
//!
//! The write logs say which paths were touched ([`LoggedWrites`]). With each scan, [`WriteCollector`] turns that into a
//! [`WriteSet`], which the ledger keeps beside the snapshot. Undo works from both ([`NetWrites`]).

mod checkouts;
mod collector;
mod heads;
mod ignored_edits;
mod installs;
mod interim_versions;
mod logged_writes;
mod net_writes;
mod ref_changes;
mod summary;
mod unseen_start;
mod withheld_from_diffs;

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

pub use checkouts::is_only_a_checkout;
pub use collector::{CollectedWrites, WriteCollector};
pub(crate) use heads::Head;
pub use ignored_edits::{IgnoredEdits, Reverts, runner_output_name};
pub use interim_versions::UnscannedVersions;
pub use logged_writes::{LogProgress, LoggedWrites, WriterLog};
pub(crate) use net_writes::{NetWrite, NetWrites};
use probatum_core::{Body, ContentStore};
use probatum_writelog::{GitPart, GitPath};
pub(crate) use ref_changes::RefChange;
use serde::{Deserialize, Serialize};
pub use summary::ChangesOutsideTree;
pub(crate) use withheld_from_diffs::WithheldFromDiffs;

use crate::tree::StoredPath;
use crate::version::{PathVersion, are_same, stage_the_same};

/// Which set of files a path belongs to.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum PathArea {
    #[default]
    Tree,
    /// The topmost part of the path that the tree leaves out has this many components.
    Ignored(usize),
    Git(GitPath),
}

impl PathArea {
    pub(crate) fn git(self) -> Option<GitPath> {
        if let Self::Git(git) = self { Some(git) } else { None }
    }

    pub(crate) fn part(self) -> Option<GitPart> {
        self.git().map(|git| git.part)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct PathWrite {
    /// Relative to the project, or absolute in a git directory outside it.
    pub path: StoredPath,
    pub area: PathArea,
    pub before: Option<PathVersion>,
    pub after: Option<PathVersion>,
    /// Someone else wrote the file while the run had it open.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_shared: bool,
}

impl PathWrite {
    fn changes_nothing(&self) -> bool {
        let (before, after) = (self.before.as_ref(), self.after.as_ref());
        are_same(before, after) || stage_the_same(before, after)
    }
}

/// The writes between two scans. For a path that it has, it overrides the snapshots.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct WriteSet {
    /// A path comes again if someone else changed it in between.
    pub(crate) writes: Vec<PathWrite>,
    pub(crate) refs: Vec<RefChange>,
    /// By git directory, the `HEAD` that the index belongs with.
    pub(crate) heads: Vec<(StoredPath, Option<Head>)>,
    /// Build output and caches that were written, and not kept.
    pub(crate) rebuilt: BTreeSet<StoredPath>,
    /// When the first write to git began.
    pub(crate) began: i64,
    /// When the first write of any kind began, to the tree and to build output too.
    #[serde(default)]
    pub(crate) first_began: i64,
    /// Some writes were found by comparison and not intercepted, so an earlier set may repeat them.
    pub(crate) is_unseen: bool,
}

impl WriteSet {
    /// `None` if it is empty.
    pub fn store(&self, content: &dyn ContentStore) -> io::Result<Option<Body>> {
        let is_empty = self.writes.is_empty() && self.rebuilt.is_empty();
        (!is_empty).then(|| content.put(&serde_json::to_vec(self)?)).transpose()
    }

    pub(crate) fn load(stored: Body, content: &dyn ContentStore) -> io::Result<Self> {
        Ok(serde_json::from_slice(&content.get(stored.sha256)?)?)
    }

    /// Each ignored file that changed, with whether it is new.
    pub fn ignored_files(&self) -> impl Iterator<Item = (&Path, bool)> {
        let is_file = |write: &&PathWrite| {
            let mut sides = write.before.iter().chain(&write.after);
            matches!(write.area, PathArea::Ignored(_))
                && !write.changes_nothing()
                && sides.any(|side| !side.is_directory())
        };
        self.writes.iter().filter(is_file).map(|write| (&*write.path.0, write.before.is_none()))
    }

    /// Whether a check could now find anything other than it did before.
    pub fn could_change_a_result(&self) -> bool {
        let matters = |write: &PathWrite| {
            let is_noise = match write.area.part() {
                Some(GitPart::Objects) => write.before.is_none(),
                part => part == Some(GitPart::Bookkeeping),
            };
            !is_noise && !write.changes_nothing()
        };
        !self.rebuilt.is_empty() || self.writes.iter().any(matters)
    }
}

/// The first `depth` components of `path`.
pub(crate) fn prefix(path: &Path, depth: usize) -> PathBuf {
    path.iter().take(depth).collect()
}
