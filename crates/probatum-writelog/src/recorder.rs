//! Writes one log. It is told of each change just before that happens, and may refuse it.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use probatum_os::OpenOptionsExt;
use walkdir::WalkDir;

use crate::kept_files::{KeptFiles, link_name};
use crate::log_directory::folder_of;
use crate::{FileKind, GitPart, LogScope, Record, Stamp, WriteLogSpec, is_installed, nanos};

/// Copying more than this takes over a millisecond.
const LARGEST_QUICK: u64 = 1 << 20;
/// When more paths than this are settled together, only their stamps are noted and no content is copied.
const MOST_COPIED: usize = 32;

/// What is about to happen at a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum UpcomingChange {
    /// Something is made there, unless the name is taken.
    Create,
    /// The name is removed, or given to another file.
    Unlink,
    /// The file is written in place, or made.
    Write,
    /// The file gets another name, through which it could be written.
    Link,
    /// Its mode becomes this, where that is known.
    Mode(Option<u32>),
    Times,
}

/// A change that must not go ahead.
#[derive(Debug, thiserror::Error)]
#[error("{} cannot be changed, since it cannot be kept for undo: {cause}", path.display())]
pub struct NotKept {
    pub path: PathBuf,
    pub cause: io::Error,
}

impl From<NotKept> for io::Error {
    fn from(refusal: NotKept) -> Self {
        Self::new(refusal.cause.kind(), refusal)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum WriteState {
    /// The writer may still be changing it.
    Open,
    /// How the writer left it.
    Settled(Option<Stamp>),
}

pub struct Recorder {
    pub(crate) terms: WriteLogSpec,
    pub(crate) kept: KeptFiles,
    records: File,
    length: u64,
    paths: HashMap<PathBuf, WriteState>,
    /// The paths that were opened, or touched again, since [`Self::take_touched`].
    touched: Vec<PathBuf>,
    /// By inode, the names of each file. Finding them takes a walk, so that waits until it is needed.
    names: Option<HashMap<u64, Vec<PathBuf>>>,
    copies: usize,
    /// By path, the copy of what the writer last left there.
    left: HashMap<PathBuf, String>,
    pub(crate) is_unseen: bool,
}

impl Recorder {
    pub fn open(terms: WriteLogSpec) -> io::Result<Self> {
        Ok(Self {
            records: File::options().growing().open(terms.directory.records(&terms.name))?,
            kept: KeptFiles::open(&terms)?,
            terms,
            length: 0,
            paths: HashMap::new(),
            touched: Vec::new(),
            names: None,
            copies: 0,
            left: HashMap::new(),
            is_unseen: false,
        })
    }

    pub fn scope(&self) -> &LogScope {
        &self.terms.scope
    }

    /// Whether writes are known to escape the log.
    pub fn is_unseen(&self) -> bool {
        self.is_unseen
    }

    /// Whether [`Self::touch`] has no large file to copy and no walk to make.
    pub fn is_quick(&self, path: &Path, touch: UpcomingChange) -> bool {
        let real = || self.scope().absolute(path);
        touch == UpcomingChange::Create
            || self.paths.get(path) == Some(&WriteState::Open)
            || real().symlink_metadata().map_or(true, |found| {
                found.len() <= LARGEST_QUICK
                    && (touch == UpcomingChange::Unlink || probatum_os::is_only_name(&real()))
            })
    }

    pub fn touch(&mut self, path: &Path, touch: UpcomingChange) -> Result<(), NotKept> {
        self.try_touch(path, touch).map_err(|cause| NotKept { path: path.to_owned(), cause })
    }

    fn try_touch(&mut self, path: &Path, touch: UpcomingChange) -> io::Result<()> {
        // The sandbox is going to refuse it anyway.
        if self.terms.is_frozen && !matches!(touch, UpcomingChange::Mode(_) | UpcomingChange::Times)
        {
            return Ok(());
        }
        let found = self.scope().stamp(path)?;
        let is_directory = found.is_some_and(|found| found.kind == FileKind::Directory);
        let changes_nothing = match (touch, found) {
            (UpcomingChange::Create, found) => found.is_some(),
            (UpcomingChange::Write, _) => is_directory,
            (_, None) => true,
            (UpcomingChange::Unlink, _) => false,
            (UpcomingChange::Mode(mode), Some(found)) => mode == Some(found.mode),
            (UpcomingChange::Times | UpcomingChange::Link, _) => {
                is_directory || self.scope().is_git_object(path)
            }
        };
        if changes_nothing {
            return Ok(());
        }
        if is_directory && matches!(touch, UpcomingChange::Mode(Some(mode)) if mode & 0o100 == 0) {
            // Nobody will be able to see afterwards how the files in it were left.
            let inside =
                self.paths.keys().filter(|other| other.starts_with(path) && *other != path);
            self.settle(Vec::from_iter(inside.cloned()));
        }
        let real = self.scope().absolute(path);
        let in_place = found.filter(|found| {
            found.kind == FileKind::File
                && touch != UpcomingChange::Unlink
                && self.scope().rebuilt_directory(path).is_none()
        });
        if let Some(found) = in_place.filter(|_| !probatum_os::is_only_name(&real)) {
            self.kept.detach(&real, found)?;
            // A new link changes nothing yet, and some tools make thousands.
            if touch == UpcomingChange::Write && is_installed(path) {
                // Installers link from the user's cache, which a write through this name would change too.
                self.open_path(path, Some(found), touch)?;
                return self.kept.unshare(&real);
            }
            if touch != UpcomingChange::Link && !probatum_os::is_only_name(&real) {
                self.touch_other_names(found, touch)?;
            }
        }
        self.open_path(path, found, touch)
    }

    /// Call this before a file is changed in place, which changes it under each of its names.
    pub fn touch_other_names(
        &mut self,
        found: Stamp,
        touch: UpcomingChange,
    ) -> Result<(), NotKept> {
        let scope = &self.terms.scope;
        let names = self.names.get_or_insert_with(|| {
            let mut names = HashMap::<_, Vec<_>>::new();
            for (path, stamp) in scope.walk().filter(|(_, stamp)| stamp.kind == FileKind::File) {
                names.entry(stamp.inode).or_default().push(path);
            }
            names
        });
        for path in names.get(&found.inode).cloned().unwrap_or_default() {
            if self.scope().stamp(&path).is_ok_and(|now| now == Some(found)) {
                let detached = self.kept.detach(&self.scope().absolute(&path), found);
                let opened = detached.and_then(|()| self.open_path(&path, Some(found), touch));
                opened.map_err(|cause| NotKept { path, cause })?;
            }
        }
        Ok(())
    }

    /// Call this before `to` is made a hard link to `from`. Either is absent if it lies outside the scope.
    pub fn link(&mut self, from: Option<&Path>, to: Option<&Path>) -> Result<(), NotKept> {
        from.map_or(Ok(()), |from| self.touch(from, UpcomingChange::Link))?;
        if let (Some(names), Some(from)) = (&mut self.names, from)
            && let Ok(Some(found)) = self.terms.scope.stamp(from)
        {
            let known = names.entry(found.inode).or_default();
            known.extend([from].into_iter().chain(to).map(Path::to_owned));
        }
        to.map_or(Ok(()), |to| self.touch(to, UpcomingChange::Create))
    }

    /// Call this before `from` is renamed to `to`. Either is absent if it lies outside the scope. `source` is this
    /// process's path to what moves.
    pub fn rename(
        &mut self,
        from: Option<&Path>,
        to: Option<&Path>,
        source: &Path,
    ) -> Result<(), NotKept> {
        for entry in WalkDir::new(source).follow_root_links(false) {
            let entry = match (entry, from) {
                (Ok(entry), _) => entry,
                (Err(error), Some(from)) if !is_gone(&error) => {
                    let below = error.path().and_then(|path| path.strip_prefix(source).ok());
                    let path = joined(from, below.unwrap_or(Path::new("")));
                    return Err(NotKept { path, cause: error.into() });
                }
                _ => continue,
            };
            let below = entry.path().strip_prefix(source).unwrap_or(Path::new(""));
            from.map_or(Ok(()), |from| self.touch(&joined(from, below), UpcomingChange::Unlink))?;
            to.map_or(Ok(()), |to| self.replace(&joined(to, below)))?;
        }
        Ok(())
    }

    /// Call this before `path` is made, removed or given to another file, whichever it turns out to be.
    pub fn replace(&mut self, path: &Path) -> Result<(), NotKept> {
        self.touch(path, UpcomingChange::Unlink)?;
        self.touch(path, UpcomingChange::Create)
    }

    /// Attributes `path` to the writer, and keeps what someone else has left there.
    fn open_path(
        &mut self,
        path: &Path,
        found: Option<Stamp>,
        touch: UpcomingChange,
    ) -> io::Result<()> {
        let state = self.paths.get(path).copied();
        if state != Some(WriteState::Open) {
            let is_worth_keeping = |found: &Stamp| {
                found.kind != FileKind::Directory
                    && state != Some(WriteState::Settled(Some(*found)))
                    && self.scope().rebuilt_directory(path).is_none()
            };
            let kept = found.filter(is_worth_keeping).map(|found| self.keep(path, found, touch));
            let (kept, at) = (kept.transpose()?, nanos(SystemTime::now()));
            self.append(&[Record::Before { path: path.into(), at, found, kept }])?;
            self.paths.insert(path.to_owned(), WriteState::Open);
            // Nobody else has changed the file since it was settled, so that copy is of no use.
            let left = self.left.remove(path).filter(|_| state == Some(WriteState::Settled(found)));
            left.into_iter().for_each(|copy| self.kept.remove(&copy));
        }
        self.touched.push(path.to_owned());
        Ok(())
    }

    fn keep(&mut self, path: &Path, found: Stamp, touch: UpcomingChange) -> io::Result<String> {
        let (real, folder) = (self.scope().absolute(path), folder_of(&self.terms.name));
        let link = format!("{folder}/{}", link_name(found));
        let can_link = found.kind == FileKind::File && touch == UpcomingChange::Unlink;
        if can_link && self.kept.link(&real, &link).is_ok() {
            return Ok(link);
        }
        self.copies += 1;
        let copy = format!("{folder}/copy-{}", self.copies);
        self.kept.copy(&real, found, &copy).map(|()| copy)
    }

    pub fn take_touched(&mut self) -> Vec<PathBuf> {
        std::mem::take(&mut self.touched)
    }

    /// Notes how the writer has left `paths`. Where that fails they stay the writer's, which is the safe side for undo.
    pub fn settle(&mut self, paths: impl IntoIterator<Item = PathBuf>) {
        let mut stamp = self.terms.scope.stamper();
        let settled = Vec::from_iter(paths.into_iter().filter_map(|path| {
            self.paths.get(&path).filter(|state| **state == WriteState::Open)?;
            Some((stamp(&path).ok()?, path))
        }));
        drop(stamp);
        let at = nanos(SystemTime::now());
        let is_few = settled.len() <= MOST_COPIED;
        let records = Vec::from_iter(settled.iter().map(|(found, path)| {
            let kept = found.and_then(|found| self.keep_as_left(path, found, is_few));
            Record::After { path: path.into(), at, found: *found, kept }
        }));
        if self.append(&records).is_ok() {
            let states =
                settled.into_iter().map(|(found, path)| (path, WriteState::Settled(found)));
            self.paths.extend(states);
        }
    }

    /// Keeps the file as the writer left it. Someone may rewrite it before the run reads the log, and then only this
    /// copy shows what the writer did.
    fn keep_as_left(&mut self, path: &Path, found: Stamp, may_copy: bool) -> Option<String> {
        match self.scope().git_path(path).map(|git| git.part) {
            Some(GitPart::Index | GitPart::Refs) if found.kind == FileKind::File => {
                self.keep(path, found, UpcomingChange::Unlink).ok()
            }
            None if may_copy
                && found.kind != FileKind::Directory
                && found.bytes <= LARGEST_QUICK
                && self.is_edited_by_people(path) =>
            {
                let copy = self.keep(path, found, UpcomingChange::Write).ok()?;
                self.left.insert(path.to_owned(), copy.clone());
                Some(copy)
            }
            _ => None,
        }
    }

    /// Installed packages, build output and git's files are many, and people leave them to their tools.
    pub fn is_edited_by_people(&self, path: &Path) -> bool {
        !is_installed(path)
            && self.scope().rebuilt_directory(path).is_none()
            && self.scope().git_path(path).is_none()
    }

    pub fn note_other_writer(&mut self, path: &Path) {
        let at = nanos(SystemTime::now());
        self.append(&[Record::OtherWriter { path: path.into(), at }]).ok();
    }

    /// Settles every open path. Call this when the writer has ended.
    pub fn settle_all(&mut self) {
        let open = self.paths.iter().filter(|(_, state)| **state == WriteState::Open);
        self.settle(Vec::from_iter(open.map(|(path, _)| path.clone())));
    }

    pub(crate) fn append(&mut self, records: &[Record]) -> io::Result<()> {
        let mut bytes = Vec::new();
        for record in records {
            bytes = postcard::to_extend(record, bytes).map_err(io::Error::other)?;
        }
        // Half a record would hide all that follow it.
        self.records.write_all(&bytes).inspect_err(|_| drop(self.records.set_len(self.length)))?;
        self.length += bytes.len() as u64;
        Ok(())
    }
}

fn is_gone(error: &walkdir::Error) -> bool {
    error.io_error().is_some_and(|error| error.kind() == io::ErrorKind::NotFound)
}

/// Unlike [`Path::join`], it adds no separator for an empty `below`.
fn joined(path: &Path, below: &Path) -> PathBuf {
    path.iter().chain(below).collect()
}
