//! Where a repository's `HEAD` stands. Git often rewrites `HEAD` with the same text, so only its value tells whether
//! someone has moved it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use probatum_writelog::{GitPart, nanos};
use serde::{Deserialize, Serialize};

use super::{WriteSet, prefix};
use crate::Workspace;
use crate::git::refs::{self, PACKED, Target};
use crate::tree::StoredPath;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Head {
    target: Option<Target>,
    /// The value of the branch that `target` names.
    commit: Option<Target>,
}

impl Head {
    pub(crate) fn read(workspace: &Workspace, repository: &Path) -> Self {
        let read = |name: &str| workspace.read_small(&repository.join(name));
        let loose = |name: &str| read(name).as_deref().map(refs::loose);
        let packed = |name: &str| refs::packed(&read(PACKED)?).remove(Path::new(name));
        let target = loose("HEAD");
        let commit = branch_in(target.as_deref()).and_then(|it| loose(it).or_else(|| packed(it)));
        Self { target, commit }
    }
}

fn branch_in(target: Option<&str>) -> Option<&str> {
    target?.strip_prefix("ref: ")
}

/// The `HEAD` of each repository whose index or refs `set` changed. It is absent if someone else moved it meanwhile.
pub(super) fn left_by(set: &WriteSet, workspace: &Workspace) -> Vec<(StoredPath, Option<Head>)> {
    let staged = set.writes.iter().filter(|write| !write.changes_nothing()).filter_map(|write| {
        let git = write.area.git().filter(|git| git.part == GitPart::Index)?;
        Some(prefix(&write.path.0, git.own))
    });
    let moved = set.refs.iter().map(|change| change.repository.0.clone());
    let is_by_others = |path: PathBuf| {
        let modified = workspace.root().join(&path).symlink_metadata().and_then(|it| it.modified());
        set.began > 0
            && modified.is_ok_and(|time| nanos(time) > set.began)
            && set.writes.iter().all(|write| write.path.0 != path)
    };
    let with_head = |repository: PathBuf| {
        let head = Head::read(workspace, &repository);
        let files = ["HEAD"].into_iter().chain(branch_in(head.target.as_deref()));
        let is_moved = files.map(|name| repository.join(name)).any(is_by_others);
        (StoredPath(repository), (!is_moved).then_some(head))
    };
    BTreeSet::from_iter(staged.chain(moved)).into_iter().map(with_head).collect()
}
