//! A writable directory that shows what a cache of the user's holds, at the cost of a link for each entry at its top.
//!
//! Just before a command writes below a link, that link becomes a directory of links, or a copy of the file. So the
//! cost is in step with what commands write, however large the user's cache is.
//!
//! This runs outside the sandbox, and writes where commands do. So it follows no link out of the mirror, and opens no
//! file that is there.

#[cfg(target_os = "linux")]
mod copy_up;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use cap_std::ambient_authority;
use cap_std::fs::{Dir, OpenOptions};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::caches::{CACHES, ToolCache};
use super::entries;
use super::pattern::{leads_through, matches};

const UNFINISHED: &str = ".probatum-new";

/// The paths are not `PathBuf`s, since those must be UTF-8 to pass to the supervisor.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Mirror {
    /// The index of its [`ToolCache`].
    pub cache: usize,
    /// The project's cache, which no command can replace, and the mirror's path in it.
    pub ours: (OsString, String),
    /// The link through which it reaches the user's directory.
    pub users: OsString,
    /// The user's directory, as the job's calls resolve to it.
    pub users_in_job: OsString,
    /// Lists what is no link any more, and so has to be kept in step with the user's.
    pub journal: OsString,
    /// The user's cache and the project's, where the job knows the second under a path of its own.
    pub moved: Option<[OsString; 2]>,
    pub may_copy_environments: bool,
    /// The user may have packages that must be unfolded when they are listed.
    pub has_walked: bool,
}

/// When the user's entry at each path had last changed, as of the mirror's latest look.
type Journal = BTreeMap<PathBuf, Option<SystemTime>>;

/// A mirror that is locked. Methods take paths that are relative to both sides.
struct MirrorWriter<'a> {
    cache: &'static ToolCache,
    ours: Dir,
    users: &'a Path,
    journal: File,
    known: Journal,
    /// Nothing can be copied when it is written, so only files and packages are links.
    is_eager: bool,
}

impl Mirror {
    pub(crate) fn cache(&self) -> &'static ToolCache {
        &CACHES[self.cache]
    }

    /// Takes in what the user has fetched or cleaned away since the last time.
    pub(super) fn follow_user(&self, is_eager: bool) -> io::Result<()> {
        let mut writer = MirrorWriter { is_eager, ..self.lock()? };
        let lines = io::read_to_string(&writer.journal)?;
        let entry = |line| serde_json::from_str::<(OsString, _)>(line).ok();
        writer.known =
            lines.lines().filter_map(entry).map(|(path, at)| (path.into(), at)).collect();
        if writer.ours.entries()?.next().is_none() {
            writer.known.clear();
        }
        writer.known.entry(PathBuf::new()).or_default();
        for (path, changed) in writer.known.clone() {
            if writer.changed_at(&path) != changed {
                // One entry that a command has spoilt must not cost the others.
                writer.update(&path).ok();
            }
        }
        Ok(())
    }

    fn lock(&self) -> io::Result<MirrorWriter<'_>> {
        let journal = File::options().read(true).append(true).create(true).open(&self.journal)?;
        journal.lock()?;
        let (top, part) = (Dir::open_ambient_dir(&self.ours.0, ambient_authority())?, &self.ours.1);
        top.create_dir_all(part)?;
        Ok(MirrorWriter {
            cache: self.cache(),
            ours: top.open_dir(Path::new(".").join(part))?,
            users: self.users.as_ref(),
            journal,
            known: Journal::new(),
            is_eager: false,
        })
    }
}

impl MirrorWriter<'_> {
    fn changed_at(&self, path: &Path) -> Option<SystemTime> {
        let changed = |path: PathBuf| path.metadata().and_then(|found| found.modified()).ok();
        if matches(self.cache.environments, path) {
            let versions = entries(&self.users.join(path).join("lib"));
            return versions.filter_map(|version| changed(version.join("site-packages"))).max();
        }
        changed(self.users.join(path))
    }

    fn note(&mut self, path: &Path) -> io::Result<()> {
        let changed = self.changed_at(path);
        self.known.insert(path.to_owned(), changed);
        let line = serde_json::to_string(&(path.as_os_str(), changed))? + "\n";
        self.journal.write_all(line.as_bytes())
    }

    /// For an entry of the journal whose original has changed. The user's version wins.
    fn update(&mut self, path: &Path) -> io::Result<()> {
        let own = self.ours.symlink_metadata(Path::new(".").join(path))?;
        if own.is_symlink() {
            self.note(path)
        } else if matches(self.cache.environments, path) {
            self.ours.remove_dir_all(path)?;
            self.note(path).and_then(|()| self.link(path, path))
        } else if own.is_dir() {
            self.fill(path)
        } else {
            self.copy_file(path)
        }
    }

    /// Gives a real directory the entries that the user's has.
    fn fill(&mut self, directory: &Path) -> io::Result<()> {
        self.note(directory)?;
        for entry in self.ours.read_dir(Path::new(".").join(directory))? {
            let path = directory.join(entry?.file_name());
            // A tool would try to write through a link to what the user has cleaned away.
            let is_gone = || !self.users.join(&path).exists();
            if self.is_link_to_users(&path) && is_gone() {
                self.ours.remove_file(path)?;
            } else if self.known.contains_key(&path)
                && matches(self.cache.walked, &path)
                && is_gone()
            {
                self.ours.remove_dir_all(path)?;
            }
        }
        self.names_in(directory).try_for_each(|name| self.add(&directory.join(name)))
    }

    fn names_in(&self, directory: &Path) -> impl Iterator<Item = OsString> + use<> {
        let (cache, parent) = (self.cache, directory.to_owned());
        let names =
            entries(&self.users.join(directory)).filter_map(|it| Some(it.file_name()?.to_owned()));
        names.filter(move |name| {
            let text = name.to_string_lossy();
            let of_database =
                ["-wal", "-shm", "-journal"].iter().find_map(|it| text.strip_suffix(it));
            !matches(cache.left_out, &parent.join(name))
                && !of_database.is_some_and(|name| matches(cache.databases, &parent.join(name)))
        })
    }

    fn add(&mut self, path: &Path) -> io::Result<()> {
        let ToolCache { packages, walked, environments, databases, repositories, .. } = *self.cache;
        let Ok(theirs) = self.users.join(path).symlink_metadata() else { return Ok(()) };
        let own = self.ours.symlink_metadata(path).ok();
        let is_walked = self.is_eager && matches(walked, path);
        let is_whole = matches(packages, path) && !is_walked || matches(environments, path);
        let must_be_real = self.is_eager
            || [databases, repositories].iter().any(|patterns| leads_through(patterns, path));
        match own {
            _ if theirs.is_dir() && matches(repositories, path) => self.borrow_repository(path),
            Some(_) if self.known.contains_key(path) => Ok(()),
            Some(own) if own.is_dir() && theirs.is_dir() && !is_whole => self.fill(path),
            Some(own) if own.is_file() && theirs.is_file() => {
                let is_outdated = own.modified()?.into_std() < theirs.modified()?;
                if is_outdated { self.copy_file(path) } else { self.note(path) }
            }
            Some(_) => Ok(()),
            None if theirs.is_dir() && must_be_real && !is_whole => {
                self.ours.create_dir(path).and_then(|()| self.fill(path))
            }
            None if theirs.is_file() && matches(databases, path) => self.copy_file(path),
            None => self.link(path, path),
        }
    }

    fn is_link_to_users(&self, path: &Path) -> bool {
        self.ours.read_link_contents(path).is_ok_and(|target| target == self.users.join(path))
    }

    /// Links `place` to the user's `path`. A hard link would let a command write the user's file.
    fn link(&self, path: &Path, place: &Path) -> io::Result<()> {
        #[cfg(unix)]
        return self.ours.symlink_contents(self.users.join(path), place);
        #[cfg(windows)]
        Err(io::Error::other(format!("cannot link {} at {}", path.display(), place.display())))
    }

    fn copy_file(&mut self, path: &Path) -> io::Result<()> {
        self.note(path)?;
        if matches(self.cache.databases, path) {
            // A database is whole only with its own log.
            let [log, index] = ["-wal", "-shm"]
                .map(|end| PathBuf::from(OsString::from_iter([path.as_os_str(), end.as_ref()])));
            [&log, &index].into_iter().for_each(|it| drop(self.ours.remove_file(it)));
            self.copy_to(&log, &log).ok();
        }
        self.copy_to(path, path)
    }

    fn copy_to(&self, path: &Path, place: &Path) -> io::Result<()> {
        let source = self.users.join(path);
        let found = source.symlink_metadata()?;
        if !found.is_file() {
            return Ok(());
        }
        write_whole(&self.ours, place, File::open(source)?, Some(found.permissions()))
    }

    /// A repository that borrows the user's objects. Its config and logs, which can hold a login, stay behind.
    fn borrow_repository(&self, directory: &Path) -> io::Result<()> {
        let objects = self.users.join(directory).join("objects");
        if !objects.is_dir() {
            return Ok(());
        }
        let alternates = directory.join("objects/info/alternates");
        write_whole(&self.ours, &alternates, objects.as_os_str().as_encoded_bytes(), None)?;
        for name in ["objects/pack", "refs/heads"] {
            self.ours.create_dir_all(directory.join(name))?;
        }
        let walk =
            |name| WalkDir::new(self.users.join(directory).join(name)).follow_root_links(false);
        for file in ["refs", "packed-refs", "HEAD"].into_iter().flat_map(walk).flatten() {
            let path = file.path().strip_prefix(self.users).map_err(io::Error::other)?;
            let own = self.ours.symlink_metadata(path).and_then(|found| found.modified());
            if own.ok().map(|it| it.into_std()) < file.metadata()?.modified().ok() {
                self.copy_to(path, path)?;
            }
        }
        Ok(())
    }
}

/// Writes atomically, since a job may be reading.
pub(super) fn write_whole(
    directory: &Dir,
    path: &Path,
    mut content: impl Read,
    permissions: Option<fs::Permissions>,
) -> io::Result<()> {
    path.parent().map_or(Ok(()), |parent| directory.create_dir_all(parent))?;
    directory.remove_file(UNFINISHED).ok();
    let options = OpenOptions::new().write(true).create_new(true).clone();
    let mut file = directory.open_with(UNFINISHED, &options)?.into_std();
    io::copy(&mut content, &mut file)?;
    permissions.map_or(Ok(()), |permissions| file.set_permissions(permissions))?;
    directory.rename(UNFINISHED, directory, path)
}
