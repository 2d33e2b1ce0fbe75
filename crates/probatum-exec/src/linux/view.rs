//! What a job may do with each part of the file system, whichever backend enforces it.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use crate::{Confinement, StartError};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    Write,
    Read,
    Hidden,
}

/// Exceptions to a read-only world, by real path. The deepest one decides, and parents sort first.
pub(super) struct View(BTreeMap<PathBuf, Access>);

impl View {
    pub(super) fn new(confinement: &Confinement, job_dir: &Path) -> Result<Self, StartError> {
        let Confinement { project, temp, git, read_only, hidden, .. } = confinement;
        let mut view = Self(BTreeMap::new());
        let git_dir = git.outside.iter().map(|dir| ("git directory", dir));
        for (role, root) in
            [("project", project), ("temporary directory", temp)].into_iter().chain(git_dir)
        {
            ensure_unmoved(root).map_err(StartError::path(role, root))?;
            let is_frozen = confinement.is_frozen && root != temp;
            view.0.insert(root.clone(), if is_frozen { Access::Read } else { Access::Write });
        }
        for path in existing(project, hidden).into_iter().chain([job_dir.to_owned()]) {
            if view.access(&path) != Access::Hidden {
                view.0.insert(path, Access::Hidden);
            }
        }
        for path in existing(project, git.protected.iter().chain(read_only)) {
            if view.access(&path) == Access::Write {
                view.0.insert(path, Access::Read);
            }
        }
        Ok(view)
    }

    pub(super) fn access(&self, path: &Path) -> Access {
        path.ancestors().find_map(|dir| self.0.get(dir).copied()).unwrap_or(Access::Read)
    }

    pub(super) fn rules(&self) -> impl Iterator<Item = (&Path, Access)> {
        self.0.iter().map(|(path, &access)| (path.as_path(), access))
    }

    pub(super) fn paths(&self, wanted: Access) -> impl Iterator<Item = &Path> {
        self.rules().filter(move |&(_, access)| access == wanted).map(|(path, _)| path)
    }
}

/// A link put in place of a writable directory must not pass the right on to its target.
fn ensure_unmoved(root: &Path) -> io::Result<()> {
    match root.canonicalize()? {
        real if real == root => Ok(()),
        real => Err(io::Error::other(format!("it now leads to {}", real.display()))),
    }
}

/// The real paths of the files and directories among `paths`, parents first. This leaves out a
/// store that someone has disabled by linking it to `/dev/null`.
fn existing<'a>(project: &Path, paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<PathBuf> {
    let mut real: Vec<_> = paths
        .into_iter()
        .map(|path| project.join(path))
        .filter(|path| path.metadata().is_ok_and(|found| found.is_file() || found.is_dir()))
        .filter_map(|path| path.canonicalize().ok())
        .collect();
    real.sort();
    real
}
