//! The home directory is closed to commands. This finds the parts of it that a build needs.

mod dependencies;
mod programs;
mod settings;
mod well_known;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, OnceLock};

use crate::{Confinement, HostEnvironment};

const MOST_LINKS: usize = 40;
/// Closing one of these would hide the system, or the run's own temporary directory.
const NEVER_CLOSED: [&str; 6] = ["/bin", "/dev", "/etc", "/tmp", "/usr", "/var"];

/// What commands can read of the home directory. It is found once for a run, so that no file planted later can widen
/// it.
#[derive(Debug, Clone, Default)]
pub struct CachedReadableHome(Arc<OnceLock<Option<ReadableHome>>>);

impl CachedReadableHome {
    /// For a job that runs nothing but this program.
    pub(crate) fn open() -> Self {
        Self(Arc::new(None.into()))
    }
}

/// What commands see of the home directory. Each path is real.
#[derive(Debug, Default)]
pub(crate) struct ReadableHome {
    pub home: PathBuf,
    pub readable: BTreeSet<PathBuf>,
    /// The links that lead to the readable paths, with their targets.
    pub links: BTreeMap<PathBuf, PathBuf>,
    /// Settings that hold a login, with the text that commands get in their place.
    pub without_logins: BTreeMap<PathBuf, String>,
    /// The open directories that may hold other projects' secret files.
    pub dependencies: BTreeSet<PathBuf>,
}

impl Confinement {
    /// `None` where there is no home directory to close.
    pub(crate) fn readable_home(&self, host: &HostEnvironment) -> Option<&ReadableHome> {
        self.home.0.get_or_init(|| ReadableHome::find(host, self)).as_ref()
    }

    /// The directories of other projects that commands can read. The first call must come before the project changes.
    pub fn dependencies(&self, host: &HostEnvironment) -> impl Iterator<Item = &Path> {
        self.readable_home(host).into_iter().flat_map(|it| &it.dependencies).map(PathBuf::as_path)
    }

    /// Whether `path` exists, and only a grant under `sandbox.readable` is missing for a command to read it.
    pub(crate) fn is_closed(&self, host: &HostEnvironment, path: &Path) -> bool {
        let (Some(parts), Ok(real)) = (self.readable_home(host), path.canonicalize()) else {
            return false;
        };
        let own = [&self.project, &self.temp].into_iter().chain(&self.git.outside);
        let open =
            own.chain(&parts.readable).chain(&self.grants.writable).chain(&self.grants.readable);
        parts.holds(&real)
            && !open.chain(parts.without_logins.keys()).any(|open| real.starts_with(open))
            && !self.hidden.iter().any(|hidden| real.starts_with(hidden))
            && !self.project.starts_with(&real)
    }
}

impl ReadableHome {
    fn find(host: &HostEnvironment, confinement: &Confinement) -> Option<Self> {
        let home = host.home.as_ref()?.canonicalize().ok()?;
        if NEVER_CLOSED.iter().any(|needed| Path::new(needed).starts_with(&home)) {
            return None;
        }
        let mut parts = Self { home, ..Self::default() };
        let Confinement { project, named, grants, .. } = confinement;
        well_known::add(&mut parts, host);
        programs::add_search_path(&mut parts, host, project);
        settings::add_git(&mut parts, host, &confinement.git.protected);
        dependencies::add(&mut parts, project);
        for path in named {
            programs::add_named(&mut parts, path, project);
        }
        let granted = Vec::from_iter(grants.readable.iter().filter_map(|path| parts.follow(path)));
        parts.without_logins.retain(|file, _| !granted.contains(file));
        parts.dependencies.extend(granted.iter().filter(|path| path.is_dir()).cloned());
        parts.readable.extend(granted);
        parts.readable = topmost(std::mem::take(&mut parts.readable));
        parts.dependencies = topmost(std::mem::take(&mut parts.dependencies));
        Some(parts)
    }

    /// Lets commands read `path`, and returns where it leads.
    fn open(&mut self, path: &Path) -> Option<PathBuf> {
        let real = self.follow(path)?;
        if self.holds(&real) {
            self.readable.insert(real.clone());
        }
        Some(real)
    }

    /// Where `path` leads, if that is inside the home directory.
    fn real_inside(&self, path: &Path) -> Option<PathBuf> {
        path.canonicalize().ok().filter(|real| self.holds(real))
    }

    /// Whether commands find an empty directory in place of `path`, which is real.
    pub(crate) fn is_emptied(&self, path: &Path) -> bool {
        path.starts_with(&self.home)
            && path.canonicalize().is_ok_and(|real| real == path)
            && !path.ancestors().any(|above| self.readable.contains(above))
    }

    /// Whether `real` lies in the home directory, and is not all of it.
    fn holds(&self, real: &Path) -> bool {
        real.starts_with(&self.home) && real != self.home
    }

    /// Where `path` leads, if anywhere. The links on the way are kept for commands.
    fn follow(&mut self, path: &Path) -> Option<PathBuf> {
        if path.is_relative() || !path.exists() {
            return None;
        }
        let mut links_left = MOST_LINKS;
        self.walk(PathBuf::new(), path, &mut links_left)
    }

    fn walk(&mut self, mut real: PathBuf, path: &Path, links_left: &mut usize) -> Option<PathBuf> {
        for component in path.components() {
            match component {
                Component::CurDir => {}
                Component::ParentDir => drop(real.pop()),
                _ => real.push(component),
            }
            if let Ok(target) = real.read_link() {
                *links_left = links_left.checked_sub(1)?;
                if self.holds(&real) {
                    self.links.insert(real.clone(), target.clone());
                }
                real.pop();
                real = self.walk(real, &target, links_left)?;
            }
        }
        Some(real)
    }

    /// Resolves `path` against `base`, or against the home directory if it starts with `~`.
    fn expand(&self, base: &Path, path: &str) -> PathBuf {
        path.strip_prefix("~/").map_or_else(|| base.join(path), |below| self.home.join(below))
    }
}

fn topmost(paths: BTreeSet<PathBuf>) -> BTreeSet<PathBuf> {
    let mut sorted = Vec::from_iter(paths);
    sorted.dedup_by(|below, above| below.starts_with(above));
    sorted.into_iter().collect()
}

fn entries(directory: &Path) -> impl Iterator<Item = std::fs::DirEntry> + use<> {
    std::fs::read_dir(directory).into_iter().flatten().flatten()
}

/// Whether the file name of `path` is in the space-separated `list`.
fn is_named(path: &Path, list: &str) -> bool {
    path.file_name().is_some_and(|name| list.split_whitespace().any(|listed| name == listed))
}
