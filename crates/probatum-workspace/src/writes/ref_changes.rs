//! What writes to git's files did to its refs. Git moves a ref between a loose file and `packed-refs` as it likes, so
//! only the ref's value tells whether someone has changed it since.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use probatum_writelog::GitPart;
use serde::{Deserialize, Serialize};

use super::{PathArea, PathWrite, prefix};
use crate::Workspace;
use crate::git::keep_objects::ObjectDirectory;
use crate::git::refs::{self, PACKED, Target};
use crate::tree::StoredPath;
use crate::version::{KeptContentStore, PathVersion};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct RefChange {
    /// The git directory.
    pub repository: StoredPath,
    /// As in `refs/heads/main`, or `HEAD`.
    pub name: StoredPath,
    pub before: Option<Target>,
    pub after: Option<Target>,
    /// It tracks a remote's branch, which a push has moved.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_pushed: bool,
}

/// One file before and after.
type Sides = [Option<Vec<u8>>; 2];

/// Also keeps the objects of each repository in which something may have become unreachable.
pub(super) fn among(
    writes: &[PathWrite],
    workspace: &Workspace,
    archive: KeptContentStore<'_>,
) -> io::Result<Vec<RefChange>> {
    let (mut written, mut at_risk) =
        (BTreeMap::<PathBuf, BTreeMap<PathBuf, Sides>>::new(), BTreeSet::new());
    for write @ PathWrite { path: StoredPath(path), area, before, after, .. } in writes {
        let PathArea::Git(git) = area else { continue };
        if write.changes_nothing() || refs::is_lock(path) {
            continue;
        }
        let (repository, name) =
            (prefix(path, git.own), PathBuf::from_iter(path.iter().skip(git.own)));
        if before.is_some() && !matches!(git.part, GitPart::Objects | GitPart::Bookkeeping) {
            at_risk.insert(repository.clone());
        }
        if git.part == GitPart::Refs || name == Path::new("HEAD") {
            let read = |version: &Option<PathVersion>| {
                let file = version.as_ref().filter(|version| archive.has_file(version));
                file.map(|file| archive.read(file)).transpose()
            };
            let files = written.entry(repository).or_default();
            let first = files.remove(&name).map_or_else(|| read(before), |[first, _]| Ok(first))?;
            files.insert(name, [first, read(after)?]);
        }
    }
    let changes =
        written.iter().flat_map(|(repository, files)| of_repository(workspace, repository, files));
    let changes = Vec::from_iter(changes);
    let moved = changes.iter().filter(|change| change.before.is_some());
    at_risk.extend(moved.map(|change| change.repository.0.clone()));
    for objects in
        at_risk.iter().filter_map(|repository| ObjectDirectory::of(workspace, repository))
    {
        objects.mirror(archive.logs);
    }
    Ok(changes)
}

fn of_repository(
    workspace: &Workspace,
    repository: &Path,
    written: &BTreeMap<PathBuf, Sides>,
) -> Vec<RefChange> {
    // A file that was not written is the same on both sides.
    let sides = |name: &Path| {
        written.get(name).cloned().unwrap_or_else(|| {
            let now = workspace.read_small(&repository.join(name));
            [now.clone(), now]
        })
    };
    let packed = sides(Path::new(PACKED)).map(|file| refs::packed(&file.unwrap_or_default()));
    let is_repacked = |name: &&PathBuf| packed[0].get(*name) != packed[1].get(*name);
    let repacked = packed.iter().flat_map(BTreeMap::keys).filter(is_repacked);
    let loose_names = written.keys().filter(|name| *name != Path::new(PACKED));
    let names = BTreeSet::from_iter(loose_names.chain(repacked));
    let change = |name: &PathBuf| {
        let loose = sides(name);
        let [before, after] = [0, 1].map(|side| {
            loose[side].as_deref().map(refs::loose).or_else(|| packed[side].get(name).cloned())
        });
        let is_pushed = name.starts_with("refs/remotes")
            && (workspace.read_small(&repository.join("logs").join(name)))
                .is_some_and(|log| log.trim_ascii_end().ends_with(b"update by push"));
        let (repository, name) = (StoredPath(repository.to_owned()), StoredPath(name.clone()));
        (before != after).then_some(RefChange { repository, name, before, after, is_pushed })
    };
    names.into_iter().filter_map(change).collect()
}
