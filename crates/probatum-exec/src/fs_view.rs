//! What a job may do with each part of the file system, whichever backend enforces it.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use crate::home::ReadableHome;
use crate::packages::{PackageAccess, ReplacedEntries};
use crate::{Confinement, HostEnvironment, StartError};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Access {
    Write,
    Read,
    Hidden,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "SerialisedView", into = "SerialisedView")]
pub(crate) struct FsView {
    /// Exceptions to a read-only world, by real path. The deepest one decides, and parents sort first.
    rules: BTreeMap<PathBuf, Access>,
    /// For a path that shows another part of the file system, that other part. A hidden file can have a substitute too.
    sources: BTreeMap<PathBuf, PathBuf>,
    /// The home directory, where it is hidden but for what is opened.
    closed: Option<PathBuf>,
    /// The links in it that lead to what is opened, with their targets.
    links: BTreeMap<PathBuf, PathBuf>,
    /// For a job in a [`View`](crate::View), the directories of each layer.
    layers: Option<BTreeMap<PathBuf, [PathBuf; 2]>>,
    project: Option<PathBuf>,
}

/// What a helper needs of a view. A path need not be UTF-8, as JSON's keys must.
#[derive(Serialize, Deserialize)]
struct SerialisedView {
    /// Each path with its access, and its source if it has one.
    rules: Vec<(OsString, Access, Option<OsString>)>,
    closed: Option<OsString>,
}

impl From<FsView> for SerialisedView {
    fn from(FsView { rules, mut sources, closed, .. }: FsView) -> Self {
        let rule = |(path, access): (PathBuf, _)| {
            let source = sources.remove(&path).map(Into::into);
            (path.into(), access, source)
        };
        Self { rules: rules.into_iter().map(rule).collect(), closed: closed.map(Into::into) }
    }
}

impl From<SerialisedView> for FsView {
    fn from(SerialisedView { rules, closed }: SerialisedView) -> Self {
        let mut view = Self { closed: closed.map(Into::into), ..Self::default() };
        for (path, access, source) in rules {
            view.sources.extend(source.map(|source| (path.clone().into(), source.into())));
            view.rules.insert(path.into(), access);
        }
        view
    }
}

impl FsView {
    pub(crate) fn new(
        host: &HostEnvironment,
        confinement: &Confinement,
        job_dir: &Path,
    ) -> Result<Self, StartError> {
        let Confinement { project, temp, git, read_only, hidden, .. } = confinement;
        let mut view = Self { project: Some(project.clone()), ..Self::default() };
        view.rules.extend(git.readable.iter().map(|dir| (dir.clone(), Access::Read)));
        let roots = [("project", project), ("temporary directory", temp)].into_iter();
        for (role, root) in roots.chain(git.outside.iter().map(|dir| ("git directory", dir))) {
            ensure_unmoved(root).map_err(StartError::path(role, root))?;
            let is_frozen = confinement.is_frozen && root != temp;
            view.rules.insert(root.clone(), if is_frozen { Access::Read } else { Access::Write });
        }
        // Landlock could not take the project out of such a grant.
        let would_unfreeze = |path: &Path| confinement.is_frozen && project.starts_with(path);
        for path in confinement.grants.writable.iter().filter(|path| !would_unfreeze(path)) {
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
        confinement.readable_home(host).into_iter().for_each(|parts| view.close_home(parts));
        // A person may have granted one since the open parts were fixed.
        existing(project, &confinement.grants.readable).iter().for_each(|path| view.open(path));
        Ok(view)
    }

    fn close_home(&mut self, parts: &ReadableHome) {
        let ReadableHome { home, readable, links, without_logins, .. } = parts;
        if !home.ancestors().any(|it| self.rules.contains_key(it) || readable.contains(it)) {
            self.rules.insert(home.clone(), Access::Hidden);
            self.closed = Some(home.clone());
        }
        readable.iter().filter(|path| path.exists()).for_each(|path| self.open(path));
        for file in without_logins.keys().filter(|file| file.exists()) {
            if self.is_closed(file) || self.access(file) == Access::Read {
                self.rules.insert(file.clone(), Access::Hidden);
                // A placeholder, until `add_packages` gives the file its substitute.
                self.sources.insert(file.clone(), file.clone());
            }
        }
        self.links.clone_from(links);
    }

    pub(crate) fn closed(&self) -> Option<&Path> {
        self.closed.as_deref()
    }

    /// Whether `path` is hidden only for lying in the home directory.
    pub(crate) fn is_closed(&self, path: &Path) -> bool {
        let nearest = path.ancestors().find(|above| self.rules.contains_key(*above));
        nearest.is_some() && nearest == self.closed.as_deref()
    }

    pub(crate) fn open(&mut self, path: &Path) {
        if self.is_closed(path) && self.closed.as_deref() != Some(path) {
            self.rules.insert(path.to_owned(), Access::Read);
        }
    }

    pub(crate) fn hide_but_for(&mut self, directory: &Path, names: &BTreeSet<OsString>) {
        for name in names {
            self.rules.entry(directory.join(name)).or_insert(Access::Read);
        }
        self.rules.insert(directory.to_owned(), Access::Hidden);
    }

    pub(crate) fn add_packages(&mut self, packages: &PackageAccess, can_mount: bool) {
        let PackageAccess { writable, readable, links, mounts, overlay, substitutes, .. } =
            packages;
        self.rules.extend(writable.iter().map(|path| (path.clone(), Access::Write)));
        self.rules.extend(readable.iter().map(|path| (path.clone(), Access::Read)));
        for (file, substitute) in substitutes {
            self.sources.get_mut(file).into_iter().for_each(|source| source.clone_from(substitute));
        }
        for (path, target) in links {
            self.open(target);
            if can_mount {
                self.show(path.clone(), target);
            }
        }
        for (users, ours) in mounts {
            self.rules.retain(|path, _| !path.starts_with(users));
            self.links.retain(|link, _| !link.starts_with(users));
            self.rules.insert(users.clone(), Access::Write);
            self.sources.insert(users.clone(), ours.clone());
        }
        if let Some(overlay) = overlay {
            self.overlay(overlay);
        }
    }

    /// Puts the job's view, if it has one, in the project's place or beside it. Comes after all other rules.
    pub(crate) fn add_view(&mut self, confinement: &Confinement, can_mount: bool) {
        let Confinement { project, temp, view: Some(view), git, .. } = confinement else { return };
        self.rules.retain(|path, access| match path.strip_prefix(project) {
            Ok(inside) => *access == Access::Hidden && view.borrows(inside),
            Err(_) => true,
        });
        for (path, access) in self.rules.iter_mut().filter(|(_, it)| **it == Access::Write) {
            let is_thrown_away =
                path == temp || self.sources.get(path).unwrap_or(path).starts_with(&view.layers);
            if git.outside.contains(path) || view.is_sealed && !is_thrown_away {
                *access = Access::Read;
            }
        }
        let mut layers = BTreeMap::new();
        for (index, path) in view.layered.iter().enumerate() {
            self.rules.entry(project.join(path)).or_insert(Access::Write);
            layers.insert(project.join(path), view.layer(index));
        }
        for path in &view.shared {
            self.rules.entry(project.join(path)).or_insert(Access::Read);
        }
        self.layers = Some(layers);
        if can_mount {
            self.rules.insert(project.clone(), Access::Write);
            self.sources.insert(project.clone(), view.files.clone());
        } else {
            // A path that leads back to the project must fail, or the job would test the wrong files.
            self.rules.insert(project.clone(), Access::Hidden);
            self.rules.insert(view.files.clone(), Access::Write);
        }
    }

    /// Whether the job's files are thrown away after it.
    pub(crate) fn is_disposable(&self) -> bool {
        self.layers.is_some()
    }

    pub(crate) fn layer(&self, path: &Path) -> Option<&[PathBuf; 2]> {
        self.layers.as_ref()?.get(path)
    }

    /// Empties the user's directory and fills it anew, since there may be no entry to mount ours on.
    fn overlay(&mut self, ReplacedEntries { users, ours, entries }: &ReplacedEntries) {
        for entry in fs::read_dir(users).into_iter().flatten().flatten().map(|entry| entry.path()) {
            match entry.read_link() {
                Ok(_) if entries.iter().any(|name| entry.ends_with(name)) => {}
                Ok(target) => drop(self.links.insert(entry, target)),
                Err(_) => drop(self.rules.entry(entry).or_insert(Access::Read)),
            }
        }
        self.rules.insert(users.clone(), Access::Hidden);
        for name in entries {
            self.links.remove(&users.join(name));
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

    /// The file that commands get in place of a hidden one.
    pub(crate) fn substitute(&self, path: &Path) -> Option<&Path> {
        let source = self.sources.get(path).filter(|source| *source != path)?;
        (self.rules.get(path) == Some(&Access::Hidden)).then_some(source)
    }

    /// The links that a backend must make again if it empties what is hidden.
    pub(crate) fn hidden_links(&self) -> impl Iterator<Item = (&PathBuf, &PathBuf)> {
        self.links.iter().filter(|(link, _)| self.access(link) == Access::Hidden)
    }

    pub(crate) fn access(&self, path: &Path) -> Access {
        path.ancestors().find_map(|dir| self.rules.get(dir).copied()).unwrap_or(Access::Read)
    }

    pub(crate) fn access_around(&self, path: &Path) -> Access {
        path.parent().map_or(Access::Read, |parent| self.access(parent))
    }

    pub(crate) fn is_among_users_files(&self, path: &Path) -> bool {
        self.access_around(path) == Access::Write
            || self.project.iter().any(|it| path.starts_with(it))
    }

    pub(crate) fn rules(&self) -> impl Iterator<Item = (&Path, Access)> {
        self.rules.iter().map(|(path, &access)| (path.as_path(), access))
    }

    /// The rules for `directory` and for what lies below it.
    pub(crate) fn rules_within(&self, directory: &Path) -> impl Iterator<Item = (&Path, Access)> {
        let from = self.rules.range(directory.to_owned()..);
        from.take_while(move |(path, _)| path.starts_with(directory))
            .map(|(path, &access)| (path.as_path(), access))
    }

    pub(crate) fn paths(&self, wanted: Access) -> impl Iterator<Item = &Path> {
        self.rules().filter(move |&(_, access)| access == wanted).map(|(path, _)| path)
    }
}

/// Fails if `root` now leads elsewhere, since a link put in its place must not make the target writable.
fn ensure_unmoved(root: &Path) -> io::Result<()> {
    match root.canonicalize()? {
        real if real == root => Ok(()),
        real => Err(io::Error::other(format!("it now leads to {}", real.display()))),
    }
}

/// Creates a granted directory, since a build directory is often not there yet or has been cleaned away.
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
