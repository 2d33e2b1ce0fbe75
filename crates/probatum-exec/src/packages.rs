//! A project's own package cache, which commands write in place of the user's.
//!
//! | Name | What it is | Commands |
//! |---|---|---|
//! | `cargo/`, `uv/` and so on | A tool's cache, which [mirrors](mirror) the user's | Write |
//! | `settings/` | The user's settings, without logins | Read |
//! | `user/` | Links to the user's caches. Every link to a file of theirs goes through one | Read |
//! | `lock`, `*.journal` | Who may lay all this out, and what each mirror has to keep in step | |

mod builder;
mod caches;
mod cargo;
mod location;
mod manifests;
mod mirror;
mod npm;
mod pattern;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use self::builder::{AccessBuilder, CacheUse};
use self::caches::{CACHES, ToolCache};
pub(crate) use self::mirror::Mirror;
pub(crate) use self::npm::settings_file as npm_settings_file;
use crate::{HostEnvironment, JobSpec, StartError};

/// A project's package cache. Nothing is created until a job starts.
#[derive(Debug, Clone)]
pub struct PackageCache {
    pub(crate) dir: PathBuf,
    /// Those that the project had when they were first looked for.
    manifests: Arc<OnceLock<BTreeSet<&'static str>>>,
    /// The indexes of the caches that a job has had. Every later job gets them too.
    in_use: Arc<Mutex<BTreeSet<usize>>>,
    /// A further directory in it that commands write.
    extra: Option<&'static str>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct BackendAbilities {
    /// It can show a directory in another's place.
    pub(crate) can_mount: bool,
    pub(crate) can_intercept: bool,
}

#[derive(Default)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(crate) struct PackageAccess {
    pub(crate) env: Vec<(&'static str, OsString)>,
    pub(crate) writable: Vec<PathBuf>,
    pub(crate) readable: Vec<PathBuf>,
    /// Links, with their targets. A backend that replaces the hidden directory around them must show the targets there.
    pub(crate) links: Vec<(PathBuf, PathBuf)>,
    /// Each cache of the user's, and the project's that takes its place.
    pub(crate) mounts: Vec<(PathBuf, PathBuf)>,
    pub(crate) overlay: Option<ReplacedEntries>,
    pub(crate) mirrors: Vec<Mirror>,
    /// Each of the user's settings that holds a login, and its copy without that.
    pub(crate) substitutes: Vec<(PathBuf, PathBuf)>,
}

impl PackageAccess {
    /// Points git at the copy of its settings, for a backend that can only hide the original. Git gives up on settings
    /// that it cannot read.
    #[cfg_attr(windows, expect(dead_code, reason = "nothing is hidden there"))]
    pub(crate) fn name_gits_substitute(&mut self, host: &HostEnvironment) {
        let configs =
            Vec::from_iter(host.git_configs().iter().filter_map(|it| it.canonicalize().ok()));
        if let Some((_, copy)) = self.substitutes.iter().find(|(file, _)| configs.contains(file)) {
            self.readable.push(copy.clone());
            self.env.push(("GIT_CONFIG_GLOBAL", copy.into()));
        }
    }

    /// An argument that names a program of an environment in the user's cache, as the job has to take it.
    pub(crate) fn relocate(&self, word: &str) -> String {
        let with_environments =
            self.mirrors.iter().filter(|it| !it.cache().environments.is_empty());
        let mut moves = with_environments.filter_map(|mirror| mirror.moved.as_ref());
        let moved = moves.find_map(|[users, ours]| {
            let path = Path::new(ours).join(Path::new(word).strip_prefix(users).ok()?);
            path.into_os_string().into_string().ok()
        });
        moved.unwrap_or_else(|| word.to_owned())
    }
}

/// The user's directory stays where it is, but some of its entries are the project's, and writable.
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(crate) struct ReplacedEntries {
    pub(crate) users: PathBuf,
    pub(crate) ours: PathBuf,
    pub(crate) entries: Vec<&'static str>,
}

impl PackageCache {
    /// `dir` is a real path, and lies in a directory that is hidden from commands.
    pub fn at(dir: impl Into<PathBuf>) -> Self {
        Self { dir: dir.into(), manifests: Arc::default(), in_use: Arc::default(), extra: None }
    }

    #[must_use]
    pub fn with_directory(self, name: &'static str) -> Self {
        Self { extra: Some(name), ..self }
    }

    /// Whether the project has a tool whose cache only one sandbox can use at a time.
    pub fn is_exclusive(&self, project: &Path) -> bool {
        let in_use = self.in_use.lock().clone();
        let is_used = |index, cache| in_use.contains(&index) || self.has_any(project, cache);
        CACHES.iter().enumerate().any(|(index, it)| it.is_exclusive && is_used(index, it.manifests))
    }

    fn has_any(&self, project: &Path, manifests: &str) -> bool {
        let found = self.manifests.get_or_init(|| manifests::find(project));
        manifests.split_whitespace().any(|name| found.contains(name))
    }

    /// The caches of the tools that the job names, that an earlier one had, or whose manifests the project has.
    fn uses(&self, spec: &JobSpec) -> Vec<CacheUse> {
        let is_separator = |c: char| !c.is_alphanumeric() && c != '-';
        let words = BTreeSet::from_iter(spec.argv.iter().flat_map(|it| it.split(is_separator)));
        let (project, mut in_use) = (&spec.confinement.project, self.in_use.lock());
        let used = |(cache, ToolCache { programs, manifests, unless, .. }): (usize, &ToolCache)| {
            let is_named = programs.split_whitespace().any(|program| words.contains(program));
            let is_used = is_named || in_use.contains(&cache) || self.has_any(project, manifests);
            (is_used && !self.has_any(project, unless)).then(|| CacheUse {
                cache,
                is_named,
                is_first: in_use.insert(cache),
            })
        };
        CACHES.iter().enumerate().filter_map(used).collect()
    }

    /// Brings the cache up to date with the user's, for the tools that this job may use.
    pub(crate) fn provide(
        &self,
        host: &HostEnvironment,
        spec: &JobSpec,
        backend: BackendAbilities,
    ) -> Result<PackageAccess, StartError> {
        let access = PackageAccess::default();
        let mut builder = AccessBuilder { dir: &self.dir, host, spec, backend, access };
        let mut lay_out = || {
            probatum_os::create_private_dir(&self.dir)?;
            let lock = File::create(self.dir.join("lock"))?;
            lock.lock()?;
            self.uses(spec).into_iter().try_for_each(|used| builder.add(used))?;
            npm::provide(&mut builder)?;
            let home = spec.confinement.readable_home(host);
            for (file, text) in home.iter().flat_map(|it| &it.without_logins) {
                let copy = builder.settings_file(text)?;
                builder.access.substitutes.push((file.clone(), copy));
            }
            self.extra.map_or(Ok(()), |name| builder.writable(name))
        };
        lay_out().map_err(StartError::path("package cache", &self.dir))?;
        Ok(builder.access)
    }

    /// Where `path` lies on this machine, if commands know it as part of a cache of the project's.
    pub(crate) fn locate(
        &self,
        host: &HostEnvironment,
        project: &Path,
        path: &Path,
    ) -> Option<PathBuf> {
        let in_use = self.in_use.lock().clone();
        in_use.into_iter().map(|index| &CACHES[index]).find_map(|cache| {
            let users = cache.of_user(host, project)?;
            let ours = self.dir.join(cache.name).join(path.strip_prefix(users).ok()?);
            ours.exists().then_some(ours)
        })
    }

    /// Whether a real path lies in one of the tools' caches, or in the user's that it mirrors.
    pub(crate) fn holds(&self, real: &Path) -> bool {
        let mut users = entries(&self.dir.join("user")).filter_map(|link| link.read_link().ok());
        CACHES.iter().any(|cache| real.starts_with(self.dir.join(cache.name)))
            || users.any(|cache| real.starts_with(cache))
    }
}

/// Makes, changes or removes a link in a directory that no command can write.
fn set_link(path: &Path, target: Option<&Path>) -> io::Result<()> {
    if path.read_link().ok().as_deref() == target {
        return Ok(());
    }
    fs::remove_file(path).ok();
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    target.map_or(Ok(()), |target| probatum_os::symlink(target, path))
}

fn entries(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path())
}
