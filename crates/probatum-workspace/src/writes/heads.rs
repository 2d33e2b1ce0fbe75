//! Where a repository's `HEAD` stands. Git often rewrites `HEAD` with the same text, so only its value tells whether
//! someone has moved it.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use probatum_core::{Digest, git_pointer};
use probatum_writelog::{GitPart, nanos};
use serde::{Deserialize, Serialize};

use super::{WriteSet, prefix};
use crate::Workspace;
use crate::git::refs::{self, PACKED};
use crate::os::path_of;
use crate::tree::StoredPath;

/// A hash of the branch's name and its commit. The text is not kept, since a command can make `HEAD` name any file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Head(Digest);

impl Head {
    pub(crate) fn of(workspace: &Workspace, repository: &Path) -> Self {
        read(workspace, repository).0
    }
}

/// Also returns the loose files that hold the value.
fn read(workspace: &Workspace, repository: &Path) -> (Head, Vec<PathBuf>) {
    let loose = |path: &Path| workspace.read_small(path).as_deref().map(refs::loose);
    let mut files = vec![repository.join("HEAD")];
    let target = loose(&files[0]).unwrap_or_default();
    let commit = target.strip_prefix("ref: ").and_then(|branch| {
        let common = common_directory(workspace, repository);
        files.push(common.join(branch));
        loose(&common.join(branch)).or_else(|| {
            refs::packed(&workspace.read_small(&common.join(PACKED))?).remove(Path::new(branch))
        })
    });
    (Head(Digest::of(format!("{target}\n{}", commit.unwrap_or_default()))), files)
}

/// Where a git directory's branches are, spelled as the write logs spell it. Only a linked worktree has them elsewhere.
fn common_directory(workspace: &Workspace, repository: &Path) -> PathBuf {
    let pointer = workspace.read_small(&repository.join("commondir")).unwrap_or_default();
    let mut common = repository.to_owned();
    for part in path_of(git_pointer::parse_path(&pointer)).components() {
        match part {
            Component::ParentDir => _ = common.pop(),
            _ => common.push(part),
        }
    }
    common
}

/// The `HEAD` of each git directory that `set` changed. It is absent if someone else moved it meanwhile.
pub(super) fn left_by(set: &WriteSet, workspace: &Workspace) -> Vec<(StoredPath, Option<Head>)> {
    let changed = set.writes.iter().filter(|write| !write.changes_nothing()).filter_map(|write| {
        let git = write.area.git().filter(|git| git.part != GitPart::Objects)?;
        Some(prefix(&write.path.0, git.own))
    });
    let is_by_others = |path: &PathBuf| {
        let modified = workspace.root().join(path).symlink_metadata().and_then(|it| it.modified());
        set.began > 0
            && modified.is_ok_and(|time| nanos(time) > set.began)
            && set.writes.iter().all(|write| write.path.0 != *path)
    };
    let with_head = |repository: PathBuf| {
        let (head, files) = read(workspace, &repository);
        (StoredPath(repository), (!files.iter().any(is_by_others)).then_some(head))
    };
    BTreeSet::from_iter(changed).into_iter().map(with_head).collect()
}
