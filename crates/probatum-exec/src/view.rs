//! What a job may do with each part of the file system, whichever backend enforces it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::packages::{Link, Provision, StandIn};
use crate::{Confinement, StartError};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Write,
    Read,
    Hidden,
}

#[derive(Default)]
pub(crate) struct View {
    /// Exceptions to a read-only world, by real path. The deepest one decides, and parents sort first.
    rules: BTreeMap<PathBuf, Access>,
    /// For a path that shows some other part of the file system, which one.
    sources: BTreeMap<PathBuf, PathBuf>,
}

impl View {
    pub(crate) fn new(confinement: &Confinement, job_dir: &Path) -> Result<Self, StartError> {
        let Confinement { project, temp, git, read_only, hidden, .. } = confinement;
        let mut view = Self::default();
        view.rules.extend(git.readable.iter().map(|dir| (dir.clone(), Access::Read)));
        let git_dir = git.outside.iter().map(|dir| ("git directory", dir));
        for (role, root) in
            [("project", project), ("temporary directory", temp)].into_iter().chain(git_dir)
        {
            ensure_unmoved(root).map_err(StartError::path(role, root))?;
            let is_frozen = confinement.is_frozen && root != temp;
            view.rules.insert(root.clone(), if is_frozen { Access::Read } else { Access::Write });
        }
        // Landlock could not take the project out of such a grant.
        let thaws = |path: &Path| confinement.is_frozen && project.starts_with(path);
        for path in confinement.grants.writable.iter().filter(|path| !thaws(path)) {
            make_if_missing(path)
                .and_then(|()| ensure_unmoved(path))
                .map_err(StartError::path("granted path", path))?;
            view.rules.insert(path.clone(), Access::Write);
        }
        let hidden = hidden.iter().chain(confinement.loopback.iter().map(|loopback| &loopback.dir));
        for path in existing(project, hidden).into_iter().chain([job_dir.to_owned()]) {
            if view.access(&path) != Access::Hidden {
                view.rules.insert(path, Access::Hidden);
            }
        }
        for path in existing(project, git.protected.iter().chain(read_only)) {
            if view.access(&path) == Access::Write {
                view.rules.insert(path, Access::Read);
            }
        }
        Ok(view)
    }

    pub(crate) fn add_packages(&mut self, packages: &Provision, can_mount: bool) {
        let Provision { writable, readable, links, stand_in, env: _ } = packages;
        self.rules.extend(writable.iter().map(|path| (path.clone(), Access::Write)));
        self.rules.extend(readable.iter().map(|path| (path.clone(), Access::Read)));
        for Link { path, target } in links.iter().filter(|_| can_mount) {
            self.show(path.clone(), target);
        }
        if let Some(stand_in) = stand_in {
            self.stand_in(stand_in);
        }
    }

    /// Empties the user's directory and fills it anew, since there may be no entry to mount ours on.
    fn stand_in(&mut self, StandIn { users, ours, entries }: &StandIn) {
        for entry in fs::read_dir(users).into_iter().flatten().flatten().map(|entry| entry.path()) {
            match entry.canonicalize() {
                Ok(real) if real != entry => self.show(entry, &real),
                Ok(_) => drop(self.rules.entry(entry).or_insert(Access::Read)),
                Err(_) => {}
            }
        }
        self.rules.insert(users.clone(), Access::Hidden);
        for name in entries {
            self.rules.insert(users.join(name), Access::Write);
            self.sources.insert(users.join(name), ours.join(name));
        }
    }

    /// Shows `source` at `path`, read-only, unless that would get round what hides a part of it.
    fn show(&mut self, path: PathBuf, source: &Path) {
        let hides = |hidden: &Path| hidden.starts_with(source);
        if self.access(source) != Access::Hidden && !self.paths(Access::Hidden).any(hides) {
            self.rules.insert(path.clone(), Access::Read);
            self.sources.insert(path, source.to_owned());
        }
    }

    /// What `path` shows: nearly always, itself.
    pub(crate) fn source<'a>(&'a self, path: &'a Path) -> &'a Path {
        self.sources.get(path).map_or(path, PathBuf::as_path)
    }

    pub(crate) fn access(&self, path: &Path) -> Access {
        path.ancestors().find_map(|dir| self.rules.get(dir).copied()).unwrap_or(Access::Read)
    }

    pub(crate) fn rules(&self) -> impl Iterator<Item = (&Path, Access)> {
        self.rules.iter().map(|(path, &access)| (path.as_path(), access))
    }

    pub(crate) fn paths(&self, wanted: Access) -> impl Iterator<Item = &Path> {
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

/// A build directory is often not there yet, or has been cleaned away.
fn make_if_missing(path: &Path) -> io::Result<()> {
    match path.parent() {
        Some(parent) if path.symlink_metadata().is_err() => {
            ensure_unmoved(parent).and_then(|()| fs::create_dir_all(path))
        }
        _ => Ok(()),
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
