//! A project's own package cache, which commands write in place of the user's.
//!
//! | Name | What it is | Commands |
//! |---|---|---|
//! | `cargo/` | Cargo's home | Write its caches and locks, but not its settings |
//! | `npm/`, `pip/` | Their caches | Write |
//! | `settings/` | The user's settings, without logins | Read |
//! | `user/` | Links to the user's caches. Every link to a file of theirs goes through one | Read |
//! | `lock`, `*.seeded` | Who may lay all this out, and what the user had when that was last done | |

mod cargo;
mod manifests;
mod npm;
mod seed;

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use probatum_core::Digest;

use self::manifests::ManifestDirectories;
pub(crate) use self::npm::settings_file as npm_settings_file;
use crate::git::read_settings;
use crate::{HostEnvironment, JobSpec, StartError};

/// A project's package cache. Nothing is created until a job starts.
#[derive(Debug, Clone)]
pub struct PackageCache {
    pub(crate) dir: PathBuf,
    manifests: Arc<OnceLock<ManifestDirectories>>,
    /// A further directory in it that commands write.
    extra: Option<&'static str>,
}

#[derive(Default)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(crate) struct PackageAccess {
    pub(crate) env: Vec<(&'static str, OsString)>,
    pub(crate) writable: Vec<PathBuf>,
    pub(crate) readable: Vec<PathBuf>,
    /// Links, with their targets. A backend that replaces the hidden directory around them must show the targets there.
    pub(crate) links: Vec<(PathBuf, PathBuf)>,
    pub(crate) overlay: Option<ReplacedEntries>,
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
        Self { dir: dir.into(), manifests: Arc::default(), extra: None }
    }

    #[must_use]
    pub fn with_directory(self, name: &'static str) -> Self {
        Self { extra: Some(name), ..self }
    }

    /// Brings the cache up to date with the user's, for the tools that this job may use.
    pub(crate) fn provide(
        &self,
        host: &HostEnvironment,
        spec: &JobSpec,
        can_mount: bool,
    ) -> Result<PackageAccess, StartError> {
        let manifests =
            self.manifests.get_or_init(|| ManifestDirectories::find(&spec.confinement.project));
        let access = PackageAccess::default();
        let mut builder = AccessBuilder { dir: &self.dir, host, spec, manifests, access };
        let mut lay_out = || {
            probatum_os::create_private_dir(&self.dir)?;
            let lock = File::create(self.dir.join("lock"))?;
            lock.lock()?;
            cargo::provide(&mut builder, can_mount)?;
            npm::provide(&mut builder)?;
            let home = spec.confinement.readable_home(host);
            for (file, text) in home.iter().flat_map(|it| &it.without_logins) {
                let copy = builder.settings_file(text)?;
                builder.access.substitutes.push((file.clone(), copy));
            }
            self.extra.map(|name| builder.writable(name)).transpose()?;
            // pip asks its index anew each time, so its user's cache would be of no use offline.
            let pip = builder.writable("pip")?;
            builder.set("PIP_CACHE_DIR", pip);
            Ok(())
        };
        lay_out().map_err(StartError::path("package cache", &self.dir))?;
        Ok(builder.access)
    }
}

struct AccessBuilder<'a> {
    dir: &'a Path,
    host: &'a HostEnvironment,
    spec: &'a JobSpec,
    manifests: &'a ManifestDirectories,
    access: PackageAccess,
}

impl AccessBuilder<'_> {
    fn set(&mut self, variable: &'static str, value: impl Into<OsString>) {
        self.access.env.push((variable, value.into()));
    }

    fn writable(&mut self, name: &str) -> io::Result<PathBuf> {
        let path = self.dir.join(name);
        fs::create_dir_all(&path)?;
        self.access.writable.push(path.clone());
        Ok(path)
    }

    /// A file that holds `text`. It is named by its hash, since two runs of one project can have different grants.
    fn settings_file(&self, text: &str) -> io::Result<PathBuf> {
        let dir = self.dir.join("settings");
        let file = dir.join(format!("{:.12}", Digest::of(text)));
        if read_settings(&file).as_deref() != Some(text) {
            fs::create_dir_all(&dir)?;
            fs::write(&file, text)?;
        }
        Ok(file)
    }

    /// Whether to tell tools that they are offline, so that they use their cache without retrying for a minute. A
    /// granted port may be a registry's.
    fn is_offline(&self) -> bool {
        !self.spec.network && self.spec.confinement.grants.ports.is_empty()
    }

    /// Whether commands can write this cache of the user's, in which case it is used directly.
    fn is_open(&self, cache: &Path) -> bool {
        let confinement = &self.spec.confinement;
        let cache = cache.canonicalize().unwrap_or_else(|_| self.spec.cwd.join(cache));
        let mut granted = confinement.grants.writable.iter();
        cache.starts_with(&confinement.project)
            || granted.any(|path| cache.starts_with(path) || path.starts_with(&cache))
    }

    /// The real path of a directory of the user's, if it exists and commands may read it.
    fn visible(&self, dir: &Path) -> Option<PathBuf> {
        let hidden = &self.spec.confinement.hidden;
        let real = dir.canonicalize().ok().filter(|real| real.is_dir())?;
        (!hidden.iter().any(|path| real.starts_with(path))).then_some(real)
    }

    /// Returns the path by which the cache reaches `users`. Nothing is there if that is not visible.
    fn borrow(&mut self, name: &str, users: &Path) -> io::Result<PathBuf> {
        let path = self.dir.join("user").join(name);
        let target = self.visible(users);
        set_link(&path, target.as_deref())?;
        self.access.links.extend(target.map(|target| (path.clone(), target)));
        Ok(path)
    }

    /// Whether the project has `manifest`, or this job or an earlier one names one of `programs`.
    fn uses(&self, tool: &str, manifest: &str, programs: &[&str]) -> bool {
        let mut words =
            self.spec.argv.iter().flat_map(|it| it.split(|c: char| !c.is_alphanumeric()));
        self.stamp(tool).exists()
            || words.any(|word| programs.contains(&word))
            || self.manifests.named(manifest, &self.spec.cwd).next().is_some()
    }

    fn stamp(&self, tool: &str) -> PathBuf {
        self.dir.join(format!("{tool}.seeded"))
    }

    /// Calls `seed` if one of `watched` has changed since it last succeeded. A failure is ignored, since the job can do
    /// without.
    fn seed_on_change(
        &self,
        tool: &str,
        watched: &[PathBuf],
        seed: impl FnOnce() -> io::Result<()>,
    ) {
        let times =
            watched.iter().map(|path| (path, path.metadata().and_then(|it| it.modified()).ok()));
        let now = format!("{:?}", Vec::from_iter(times));
        if fs::read_to_string(self.stamp(tool)).ok().as_ref() != Some(&now) {
            seed().and_then(|()| fs::write(self.stamp(tool), now)).ok();
        }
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
