//! Lays out the caches that one job gets, and says what its sandbox has to show for them.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use cap_std::ambient_authority;
use cap_std::fs::Dir;
use probatum_core::{Digest, without_logins};

use super::caches::{CACHES, CARGO, ToolCache};
use super::mirror::{Mirror, write_whole};
use super::{BackendAbilities, PackageAccess, cargo, set_link};
use crate::git::read_settings;
use crate::{HostEnvironment, JobSpec};

const JAVA_OPTIONS: &str = "JAVA_TOOL_OPTIONS";

pub(super) struct AccessBuilder<'a> {
    pub dir: &'a Path,
    pub host: &'a HostEnvironment,
    pub spec: &'a JobSpec,
    pub backend: BackendAbilities,
    pub access: PackageAccess,
}

/// How a job comes to have a cache.
#[derive(Clone, Copy)]
pub(super) struct CacheUse {
    /// The index of the [`ToolCache`].
    pub cache: usize,
    pub is_named: bool,
    /// No earlier job of this run has had it.
    pub is_first: bool,
}

impl AccessBuilder<'_> {
    pub(super) fn add(&mut self, used: CacheUse) -> io::Result<()> {
        let (cache, confinement) = (&CACHES[used.cache], &self.spec.confinement);
        self.set_options(cache);
        let users = cache.of_user(self.host, &confinement.project);
        if let Some(users) = users.as_ref().filter(|users| self.is_open(users)) {
            self.name_place(cache, users);
            return Ok(());
        }
        // Nothing that a sealed check writes may outlast its view.
        let sealed = confinement.view.as_ref().filter(|it| it.is_sealed && cache.is_always_written);
        let store = sealed.map_or(self.dir, |view| &view.layers);
        let ours = store.join(cache.name);
        fs::create_dir_all(&ours)?;
        let place = match &users {
            Some(users) if cache.name == CARGO => {
                cargo::lay_out(self, cache.parts, [users, &ours])?
            }
            Some(users) if let Some(real) = self.mount_point(cache, users) => {
                self.access.mounts.push((real.clone(), ours.clone()));
                if cache.named_in.is_empty() { real } else { users.clone() }
            }
            _ => {
                self.access.writable.push(ours.clone());
                ours.clone()
            }
        };
        self.name_place(cache, &place);
        let Some(users) = users else { return Ok(()) };
        let is_due = used.is_first || used.is_named || sealed.is_some();
        if is_due {
            // The job can do without what the user has.
            copy_settings(cache, &users, &ours).ok();
        }
        for part in cache.parts {
            let name = [cache.name, part].join("-").replace('/', "-");
            let (link, real) = self.borrow(name.trim_end_matches('-'), &users.join(part))?;
            let in_job = real.clone().filter(|_| !self.backend.can_mount).unwrap_or(link.clone());
            if cache.takes_list && real.is_some() {
                self.name_place(
                    cache,
                    format!("{},{}", place.display(), in_job.display()).as_ref(),
                );
            }
            let mirror = Mirror {
                cache: used.cache,
                ours: (ours.clone().into(), (*part).to_owned()),
                users_in_job: in_job.into(),
                users: link.into(),
                journal: store.join(format!("{}.journal", name.trim_end_matches('-'))).into(),
                moved: (place == ours).then(|| [users.clone().into(), ours.clone().into()]),
                may_copy_environments: used.is_named,
                has_walked: real.is_some() && !cache.walked.is_empty(),
            };
            if is_due {
                mirror.follow_user(!self.backend.can_intercept).ok();
            }
            self.access.mirrors.push(mirror);
        }
        Ok(())
    }

    fn set_options(&mut self, cache: &ToolCache) {
        let (temp, grants) = (&self.spec.confinement.temp, &self.spec.confinement.grants);
        // A granted port may be a registry's.
        let is_offline = !self.spec.network && grants.ports.is_empty() && grants.hosts.is_empty();
        let offline = cache.offline.iter().filter(|_| is_offline);
        cache.always.iter().chain(offline).for_each(|(name, value)| self.set(name, value));
        for name in cache.scratch.split_whitespace() {
            let directory = temp.join(format!(".{}", name.to_ascii_lowercase()));
            if !directory.exists() {
                probatum_os::create_private_dir(&directory).ok();
            }
            self.set(name, directory);
        }
        // Java writes to `/tmp` whatever `TMPDIR` says.
        if cache.runs_on_java && !self.backend.can_mount {
            self.append(JAVA_OPTIONS, &format!("\"-Djava.io.tmpdir={}\"", temp.display()));
        }
    }

    fn name_place(&mut self, cache: &ToolCache, place: &Path) {
        cache.variables.split_whitespace().for_each(|name| self.set(name, place));
        match format!("{}{}", cache.java_option, place.display()) {
            _ if cache.java_option.is_empty() => {}
            // Only this variable takes quotes, but Java announces it at each start.
            option if option.contains(' ') => self.append(JAVA_OPTIONS, &format!("\"{option}\"")),
            option => self.append("MAVEN_OPTS", &option),
        }
    }

    pub(super) fn set(&mut self, variable: &'static str, value: impl Into<OsString>) {
        self.access.env.push((variable, value.into()));
    }

    fn append(&mut self, variable: &'static str, word: &str) {
        let own = self.access.env.iter().rfind(|(name, _)| *name == variable).map(|(_, it)| &**it);
        let before = own.or(self.host.var(variable)).unwrap_or_default().display().to_string();
        if !before.contains(word) {
            self.set(variable, format!("{before} {word}").trim_start());
        }
    }

    pub(super) fn writable(&mut self, name: &str) -> io::Result<()> {
        let path = self.dir.join(name);
        fs::create_dir_all(&path).map(|()| self.access.writable.push(path))
    }

    /// A file that holds `text`. It is named by its hash, since two runs of one project can have different grants.
    pub(super) fn settings_file(&self, text: &str) -> io::Result<PathBuf> {
        let dir = self.dir.join("settings");
        let file = dir.join(format!("{:.12}", Digest::of(text)));
        if read_settings(&file).as_deref() != Some(text) {
            fs::create_dir_all(&dir)?;
            fs::write(&file, text)?;
        }
        Ok(file)
    }

    /// Whether commands can write this cache of the user's, in which case it is used directly.
    fn is_open(&self, cache: &Path) -> bool {
        let confinement = &self.spec.confinement;
        let cache = cache.canonicalize().unwrap_or_else(|_| cache.to_owned());
        let mut granted = confinement.grants.writable.iter();
        cache.starts_with(&confinement.project)
            || granted.any(|path| cache.starts_with(path) || path.starts_with(&cache))
    }

    /// The real path of a directory of the user's, if it exists and commands may read it.
    pub(super) fn visible(&self, dir: &Path) -> Option<PathBuf> {
        let hidden = &self.spec.confinement.hidden;
        let real = dir.canonicalize().ok().filter(|real| real.is_dir())?;
        (!hidden.iter().any(|path| real.starts_with(path))).then_some(real)
    }

    /// Whether a directory holds nothing that commands must not see, or that they need for another purpose.
    fn is_only_a_cache(&self, real: &Path) -> bool {
        let confinement = &self.spec.confinement;
        let own = [&confinement.project, &confinement.temp].into_iter().chain(&self.host.home);
        !own.chain(&confinement.hidden).any(|path| path.starts_with(real))
    }

    /// Where the project's cache can take the place of the user's, so that the paths which tools remember stay true.
    fn mount_point(&self, cache: &ToolCache, users: &Path) -> Option<PathBuf> {
        if !self.backend.can_mount || cache.holds_more {
            return None;
        }
        let is_in_closed = || {
            let existing = users.ancestors().find(|above| above.exists());
            let home = self.spec.confinement.readable_home(self.host);
            home.zip(existing).is_some_and(|(home, existing)| home.is_emptied(existing))
        };
        if !users.exists() && is_in_closed() {
            return Some(users.to_owned());
        }
        if !cache.named_in.is_empty() && users.parent().is_some_and(Path::exists) {
            // Such a tool has to have its own path, and a mount needs a directory there.
            fs::create_dir(users).ok();
        }
        self.visible(users).filter(|real| self.is_only_a_cache(real))
    }

    /// Returns the link by which the cache reaches `users`, and where that leads. Nothing is there unless it is visible.
    fn borrow(&mut self, name: &str, users: &Path) -> io::Result<(PathBuf, Option<PathBuf>)> {
        let path = self.dir.join("user").join(name);
        let target = self.visible(users).filter(|real| self.is_only_a_cache(real));
        set_link(&path, target.as_deref())?;
        self.access.links.extend(target.clone().map(|target| (path.clone(), target)));
        Ok((path, target))
    }
}

fn copy_settings(cache: &ToolCache, users: &Path, ours: &Path) -> io::Result<()> {
    for name in cache.settings.split_whitespace() {
        let ours = Dir::open_ambient_dir(ours, ambient_authority())?;
        match read_settings(&users.join(name)) {
            Some(text) => {
                write_whole(&ours, name.as_ref(), without_logins(&text).as_bytes(), None)?
            }
            None => drop(ours.remove_file(name)),
        }
    }
    Ok(())
}
