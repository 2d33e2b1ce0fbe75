//! Keeps the objects that an undo will need. Once a run has dropped a ref, any `git gc` may remove what it led to.

use std::fs;
use std::path::{Path, PathBuf};

use gix_index::hash::{Kind, ObjectId};
use probatum_writelog::{LogDirectory, Stamp};
use walkdir::WalkDir;

use crate::Workspace;
use crate::version::{KeptContent, PathVersion};

/// One directory of objects, by its real path.
pub(crate) struct ObjectDirectory(PathBuf);

impl ObjectDirectory {
    /// Those of a git directory, which may be a linked worktree's and have none of its own.
    pub(crate) fn of(workspace: &Workspace, repository: &Path) -> Option<Self> {
        let repository = workspace.root().join(repository);
        let main =
            repository.parent().filter(|above| above.ends_with("worktrees")).and_then(Path::parent);
        let mut candidates = [repository.as_path()].into_iter().chain(main);
        candidates.find_map(|directory| directory.join("objects").canonicalize().ok()).map(Self)
    }

    /// Hard-links each object into `logs`, which takes no space. That fails across file systems.
    pub(crate) fn mirror(&self, logs: &LogDirectory) {
        let mirror = logs.path().join(LogDirectory::mirror_of(&self.0));
        for entry in WalkDir::new(&self.0).into_iter().flatten() {
            let copy = mirror.join(entry.path().strip_prefix(&self.0).unwrap_or(Path::new("")));
            let made = match entry.file_type() {
                kind if kind.is_dir() => fs::create_dir_all(copy),
                kind if kind.is_file() && is_object(entry.path()) => {
                    fs::hard_link(entry.path(), copy)
                }
                _ => Ok(()),
            };
            if made.is_err_and(|error| error.kind() == std::io::ErrorKind::CrossesDevices) {
                return;
            }
        }
    }

    /// The mirrored files that the repository has lost, by their real paths.
    pub(crate) fn lost(&self, logs: &LogDirectory) -> Vec<(PathBuf, PathVersion)> {
        let name = LogDirectory::mirror_of(&self.0);
        let mirror = logs.path().join(&name);
        let files =
            WalkDir::new(&mirror).into_iter().flatten().filter(|entry| entry.file_type().is_file());
        let lost = files.filter_map(|entry| {
            let below = entry.path().strip_prefix(&mirror).ok()?;
            let stamp = Stamp { modified: 0, ..Stamp::of(&entry.metadata().ok()?)? };
            let kept = Some(KeptContent::File(format!("{name}/{}", below.to_str()?)));
            Some((self.0.join(below), PathVersion { kept, ..stamp.into() }))
        });
        lost.filter(|(path, _)| !path.exists()).collect()
    }

    /// Whether each of `ids` is there. A repository that borrows from another is taken to have them.
    pub(crate) fn has_all(&self, ids: &[ObjectId]) -> bool {
        let Some(hash) = ids.first().map(|id| id.kind()) else { return true };
        let packs = self.pack_indexes(hash);
        let has = |id: &ObjectId| {
            let hex = id.to_string();
            packs.iter().any(|pack| pack.lookup(id).is_some())
                || self.0.join(&hex[..2]).join(&hex[2..]).exists()
        };
        self.0.join("info/alternates").exists() || ids.iter().filter(|id| !id.is_null()).all(has)
    }

    fn pack_indexes(&self, hash: Kind) -> Vec<gix_pack::index::File> {
        let files = fs::read_dir(self.0.join("pack")).into_iter().flatten().flatten();
        let is_index = |path: &PathBuf| path.extension() == Some("idx".as_ref()) && path.is_file();
        let indexes = files.map(|entry| entry.path()).filter(is_index);
        indexes.filter_map(|path| gix_pack::index::File::at(path, hash).ok()).collect()
    }
}

/// A loose object or a part of a pack. The other files there describe these, and git makes them again.
fn is_object(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.bytes().all(|byte| byte.is_ascii_hexdigit())
        || [".pack", ".idx", ".promisor", ".mtimes"].iter().any(|ending| name.ends_with(ending))
}
