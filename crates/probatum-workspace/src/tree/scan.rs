//! Walks the project, and hashes what may have changed since the last walk.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read as _, Seek};
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use cap_std::fs::{Dir, Metadata};
use parking_lot::{Mutex, RwLock};
use probatum_core::{Body, Cancel, ContentStore, Digest, Hasher};

use super::ScanMode;
use super::coverage::{Coverage, CoverageLevel};
use super::listing::{self, Entry, Kind, StoredPath};
use super::scanned::{ScannedDirectory, ScannedEntry, covered};
use super::stat_cache::StatCache;
use crate::git_guard::hints_at_repository;
use crate::os::{self, Attributes, FileStamp};
use crate::project::read_whole;
use crate::watch::Watch;
use crate::{LARGEST_FILE, parallel};

/// A deeper directory counts as unreadable, which bounds the stack and the open handles.
pub(super) const DEEPEST: usize = 128;
/// A larger file counts as unreadable too, which bounds the time.
const LARGEST_HASHED: u64 = 2 << 30;
pub(super) const MOST_LEFT_OUT: usize = 100;

pub(super) struct TreeWalk<'a> {
    pub coverage: RwLock<&'a mut Coverage>,
    pub content: &'a dyn ContentStore,
    /// The run's first walk.
    pub first: Option<&'a ScannedDirectory>,
    pub scan: ScanMode<'a>,
    pub now: SystemTime,
    pub began: SystemTime,
    pub previous_walk: SystemTime,
    /// What an earlier run found.
    pub stamps: StatCache<'a>,
    pub watch: Option<&'a Watch>,
    /// The only entries that can differ from the last walk's. Without them, the walk is full.
    pub changed: Option<&'a BTreeSet<PathBuf>>,
    /// A write through a mapping can leave a stamp as it was, so these are read in any case.
    pub reconsidered: &'a BTreeSet<PathBuf>,
    pub notes: Mutex<ScanFindings>,
    pub cancel: &'a Cancel,
}

/// What a walk finds besides the files themselves.
#[derive(Default)]
pub(super) struct ScanFindings {
    /// The first of the topmost paths that are not covered.
    pub left_out: BTreeSet<PathBuf>,
    /// The directories that may be repositories, among those that the rules alone cover.
    pub repositories: BTreeSet<PathBuf>,
    pub backdated: BTreeSet<PathBuf>,
    /// Paths that can change without a watcher event: files with hard links, and unreadable ones.
    pub unwatchable: BTreeSet<PathBuf>,
    pub has_unwatched_directory: bool,
    pub entries: usize,
    pub files_read: usize,
    pub bytes_read: u64,
}

/// One directory entry under the walk.
struct WalkEntry<'a> {
    dir: &'a Dir,
    name: &'a Path,
    path: &'a Path,
    metadata: Metadata,
    previous: Option<&'a ScannedEntry>,
    reach: CoverageLevel,
}

impl TreeWalk<'_> {
    pub(super) fn root(
        &self,
        dir: &Dir,
        previous: Option<&ScannedDirectory>,
    ) -> io::Result<ScannedDirectory> {
        let path = Path::new("");
        self.folder(dir, self.list(dir, path, previous)?, path, previous, CoverageLevel::ByRules)
    }

    /// Every entry of the directory or, under a watcher, only those at or above a change.
    fn list(
        &self,
        dir: &Dir,
        path: &Path,
        previous: Option<&ScannedDirectory>,
    ) -> io::Result<DirectoryListing> {
        let is_vouched_for =
            |changed: &&BTreeSet<_>| !path.ancestors().any(|part| changed.contains(part));
        let Some((changed, previous)) = self.changed.filter(is_vouched_for).zip(previous) else {
            let watched = self.watch.map_or(Ok(()), |watch| watch.add(dir, path));
            let entries = list(dir)?;
            let mut notes = self.notes.lock();
            notes.entries += entries.len();
            notes.has_unwatched_directory |= watched.is_err();
            return Ok(DirectoryListing { entries, unchanged: BTreeMap::new() });
        };
        let below = changed.range::<Path, _>((Bound::Excluded(path), Bound::Unbounded));
        let names = below.map_while(|entry| entry.strip_prefix(path).ok()?.iter().next());
        let mut listing =
            DirectoryListing { entries: Vec::new(), unchanged: BTreeMap::clone(&previous.nodes) };
        for name in BTreeSet::from_iter(names.map(Path::new)) {
            listing.unchanged.remove(name);
            let found = unless_gone(dir.symlink_metadata(name))?;
            listing.entries.extend(found.map(|found| (name.to_owned(), found)));
        }
        Ok(listing)
    }

    fn folder(
        &self,
        dir: &Dir,
        DirectoryListing { entries, unchanged }: DirectoryListing,
        path: &Path,
        previous: Option<&ScannedDirectory>,
        reach: CoverageLevel,
    ) -> io::Result<ScannedDirectory> {
        let visit = |(): &mut (), (name, metadata): (PathBuf, Metadata)| {
            if reach == CoverageLevel::ByRules && hints_at_repository(name.as_os_str()) {
                self.notes.lock().repositories.insert(path.to_owned());
            }
            let previous = previous.and_then(|folder| folder.nodes.get(name.as_path()));
            let path = &path.join(&name);
            let node = self.node(WalkEntry { dir, name: &name, path, metadata, previous, reach });
            node.transpose().map(|node| Ok((StoredPath(name), node?)))
        };
        let found = parallel::map(entries, || (), visit);
        let mut nodes = unchanged;
        nodes.append(&mut found.into_iter().flatten().collect::<io::Result<_>>()?);
        let snapshot = match previous {
            Some(previous) if covered(&previous.nodes).eq(covered(&nodes)) => previous.snapshot,
            _ => listing::store(&covered(&nodes).collect::<Vec<_>>(), self.content)?,
        };
        Ok(ScannedDirectory { nodes: Arc::new(nodes), snapshot })
    }

    /// `walked` comes with its parent directory's coverage.
    fn node(&self, walked: WalkEntry<'_>) -> io::Result<Option<ScannedEntry>> {
        if walked.name.as_os_str() == ".git" {
            return Ok(None);
        }
        let is_dir = walked.metadata.is_dir();
        let is_unseen_directory = is_dir && walked.previous.is_none();
        if is_unseen_directory && self.is_new(walked.path) && self.is_a_checks(walked.path) {
            self.coverage.write().note_if_tagged(walked.path);
        }
        let reach = self.coverage.read().reach(walked.reach, walked.path, is_dir);
        let Some(reach) = reach else {
            self.leave_out(walked.path);
            return Ok(None);
        };
        let walked = WalkEntry { reach, ..walked };
        let node = match walked.metadata.file_type() {
            kind if kind.is_dir() => self.directory(&walked)?,
            kind if kind.is_file() || kind.is_symlink() => self.file(&walked)?,
            _ => None,
        };
        let is_unreadable = node.as_ref().is_some_and(|node| node.entry.kind == Kind::Unreadable);
        if is_unreadable || !is_dir && Attributes::of(&walked.metadata).has_other_names {
            self.notes.lock().unwatchable.insert(walked.path.to_owned());
        }
        Ok(node)
    }

    fn directory(&self, walked: &WalkEntry<'_>) -> io::Result<Option<ScannedEntry>> {
        let previous = walked.previous.and_then(|node| node.folder.as_ref());
        let opened = walked.dir.open_dir(walked.name);
        let opened = opened.and_then(|dir| Ok((self.list(&dir, walked.path, previous)?, dir)));
        let (listing, dir) = match unless_gone(opened) {
            Ok(None) => return Ok(None),
            Ok(Some(opened)) if walked.path.components().count() < DEEPEST => opened,
            _ => return Ok(Some(unreadable(&walked.metadata))),
        };
        let folder = self.folder(&dir, listing, walked.path, previous, walked.reach)?;
        let bytes = covered(&folder.nodes).map(|(_, entry)| entry.bytes).sum();
        let entry =
            Entry::of_directory(folder.snapshot, bytes, Attributes::of(&walked.metadata).mode);
        Ok(Some(ScannedEntry { entry, covered: true, stamp: None, folder: Some(folder) }))
    }

    fn file(&self, walked: &WalkEntry<'_>) -> io::Result<Option<ScannedEntry>> {
        let was = walked.previous.filter(|node| node.covered).map(|node| node.entry.sha256);
        let by_check = self.coverage.read().made_by_check(walked.path);
        let after_check = || self.is_a_checks(walked.path);
        let may_be_a_checks =
            by_check.is_some() || was.is_none() && self.is_new(walked.path) && after_check();
        if may_be_a_checks && walked.reach != CoverageLevel::Everything {
            let Some(node) = self.hash(walked, false)? else { return Ok(None) };
            let content = node.entry.sha256;
            if was != Some(content) && after_check() {
                self.coverage.write().credit_check(walked.path, content);
            }
            if self.coverage.read().made_by_check(walked.path) == Some(content) {
                self.leave_out(walked.path);
                return Ok(Some(ScannedEntry { covered: false, ..node }));
            }
        }
        self.hash(walked, true)
    }

    fn is_a_checks(&self, path: &Path) -> bool {
        matches!(self.scan, ScanMode::AfterCheck(wrote) if wrote(path))
    }

    fn leave_out(&self, path: &Path) {
        let left_out = &mut self.notes.lock().left_out;
        left_out.insert(path.to_owned());
        if left_out.len() > MOST_LEFT_OUT {
            left_out.pop_last();
        }
    }

    fn is_new(&self, path: &Path) -> bool {
        self.first.is_some_and(|first| first.entry(path).is_none())
    }

    /// Whether a file took the place of another and kept an older time, as after `mv` or `cp -p`.
    fn is_backdated(&self, walked: &WalkEntry<'_>, stamp: FileStamp, content: Digest) -> bool {
        walked.previous.is_some_and(|was| {
            !stamp.is_settled_at(self.began) && stamp.claims_to_predate(stamp.changed_at())
                || was.entry.sha256 != content && stamp.claims_to_predate(self.previous_walk)
        })
    }

    /// Hashes a file or a link. A covered one's content is kept too.
    fn hash(&self, walked: &WalkEntry<'_>, covered: bool) -> io::Result<Option<ScannedEntry>> {
        let stamp = FileStamp::of(&walked.metadata);
        let is_trusted = stamp.is_settled_at(self.began)
            || matches!(self.scan, ScanMode::Quick) && !self.reconsidered.contains(walked.path);
        let previous = walked.previous.filter(|node| is_trusted && node.covered == covered);
        if let Some(node) = previous.filter(|node| node.stamp == Some(stamp)) {
            return Ok(Some(node.clone()));
        }
        let cached = self.stamps.content_of(walked.path, stamp);
        let body = match cached.filter(|_| stamp.is_settled_at(self.began)) {
            Some(sha256) => Body { sha256, bytes: walked.metadata.len() },
            None => {
                let body = match unless_gone(read(walked, self.cancel)) {
                    Ok(None) => return Ok(None),
                    Ok(Some(ReadOutcome::Whole(bytes))) if covered => self.content.put(&bytes)?,
                    Ok(Some(ReadOutcome::Whole(bytes))) => Body::of(&bytes),
                    Ok(Some(ReadOutcome::TooLargeToKeep(body))) => body,
                    Err(_) => return Ok(Some(unreadable(&walked.metadata))),
                };
                let mut notes = self.notes.lock();
                notes.files_read += 1;
                notes.bytes_read += body.bytes;
                body
            }
        };
        if self.is_backdated(walked, stamp, body.sha256) {
            self.notes.lock().backdated.insert(walked.path.to_owned());
        }
        let kind = if walked.metadata.is_symlink() { Kind::Link } else { Kind::File };
        let entry = Entry::new(kind, body, Attributes::of(&walked.metadata).mode);
        let stamp = stamp.is_settled_at(self.now).then_some(stamp);
        Ok(Some(ScannedEntry { entry, covered, stamp, folder: None }))
    }
}

type ListedEntries = Vec<(PathBuf, Metadata)>;

struct DirectoryListing {
    entries: ListedEntries,
    /// The entries that were not listed again, as the last walk found them.
    unchanged: BTreeMap<StoredPath, ScannedEntry>,
}

fn list(dir: &Dir) -> io::Result<ListedEntries> {
    let named = dir.entries()?.map(|entry| entry.map(|entry| (entry.file_name(), entry)));
    let mut named = named.collect::<io::Result<Vec<_>>>()?;
    // This is the order of paths too, which cost far more to compare.
    named.sort_unstable_by(|(one, _), (other, _)| one.cmp(other));
    let mut entries = Vec::with_capacity(named.len());
    for (name, entry) in named {
        // Jobs keep running during a walk, so an entry can be gone by the time that it is looked at.
        if let Some(metadata) = unless_gone(entry.metadata())? {
            entries.push((name.into(), metadata));
        }
    }
    Ok(entries)
}

enum ReadOutcome {
    Whole(Vec<u8>),
    TooLargeToKeep(Body),
}

fn read(walked: &WalkEntry<'_>, cancel: &Cancel) -> io::Result<ReadOutcome> {
    if walked.metadata.is_symlink() {
        return os::link_target(walked.dir, walked.name).map(ReadOutcome::Whole);
    }
    let mut file = os::open_to_read(walked.dir, walked.name)?;
    if let Some(bytes) = read_whole(&file)? {
        return Ok(ReadOutcome::Whole(bytes));
    }
    let (mut hasher, mut bytes) = (Hasher::default(), 0);
    file.rewind()?;
    while cancel.raised().is_none() && bytes.max(walked.metadata.len()) <= LARGEST_HASHED {
        match io::copy(&mut (&file).take(LARGEST_FILE), &mut hasher)? {
            0 => return Ok(ReadOutcome::TooLargeToKeep(Body { sha256: hasher.finish(), bytes })),
            more => bytes += more,
        }
    }
    Err(io::ErrorKind::FileTooLarge.into())
}

fn unreadable(metadata: &Metadata) -> ScannedEntry {
    let sha256 = Digest::of(format!("{:?}", FileStamp::of(metadata)));
    let body = Body { sha256, bytes: metadata.len() };
    let entry = Entry::new(Kind::Unreadable, body, Attributes::of(metadata).mode);
    ScannedEntry { entry, covered: true, stamp: None, folder: None }
}

fn unless_gone<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
