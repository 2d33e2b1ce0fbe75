//! Walks the project, and hashes what may have changed since the last walk.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read as _, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use cap_std::fs::{Dir, Metadata, OpenOptions};
use probatum_core::{Body, Cancel, Content, Digest, Hasher, Snapshot, TreeId};

use super::Scan;
use super::coverage::{Coverage, Reach};
use super::listing::{self, Entry, Kind, Name};
use crate::LARGEST_FILE;
use crate::git_guard::hints_at_repository;
use crate::os::{self, Attributes, Stamp};
use crate::project::read_whole;

/// A deeper directory counts as unreadable, which bounds the stack and the open handles.
pub(super) const DEEPEST: usize = 128;
/// A larger file counts as unreadable too, which bounds the time.
const LARGEST_HASHED: u64 = 2 << 30;
pub(super) const MOST_LEFT_OUT: usize = 100;

/// A directory as a walk found it: the next walk's stat cache.
#[derive(Clone)]
pub(super) struct Folder {
    nodes: Arc<BTreeMap<Name, Node>>,
    snapshot: Snapshot,
}

#[derive(Clone)]
struct Node {
    entry: Entry,
    /// False for what only a check made.
    covered: bool,
    /// Absent while the file is too fresh for its stamp to be trusted.
    stamp: Option<Stamp>,
    folder: Option<Folder>,
}

impl Folder {
    /// A stored snapshot. It has no stamps, so the next walk hashes every file.
    pub(super) fn load(snapshot: Snapshot, content: &dyn Content) -> io::Result<Self> {
        let node = |(name, entry): (Name, Entry)| {
            let below =
                entry.listing().map(|listing| Snapshot { tree: TreeId(entry.sha256), listing });
            let folder = below.map(|below| Self::load(below, content)).transpose()?;
            Ok((name, Node { entry, covered: true, stamp: None, folder }))
        };
        let nodes = listing::load(snapshot.listing, content)?
            .into_iter()
            .map(node)
            .collect::<io::Result<_>>()?;
        Ok(Self { nodes: Arc::new(nodes), snapshot })
    }

    pub(super) fn snapshot(&self) -> Snapshot {
        self.snapshot
    }

    pub(super) fn entry(&self, path: &Path) -> Option<Entry> {
        let parent = path
            .parent()?
            .iter()
            .try_fold(self, |folder, name| folder.nodes.get(Path::new(name))?.folder.as_ref())?;
        parent
            .nodes
            .get(Path::new(path.file_name()?))
            .filter(|node| node.covered && !node.entry.is_hollow())
            .map(|node| node.entry)
    }

    pub(super) fn visit_files(&self, path: &Path, visit: &mut dyn FnMut(PathBuf)) {
        for (name, node) in self.nodes.iter() {
            match &node.folder {
                Some(folder) => folder.visit_files(&path.join(&name.0), visit),
                None => visit(path.join(&name.0)),
            }
        }
    }
}

fn covered(nodes: &BTreeMap<Name, Node>) -> impl Iterator<Item = (&Name, Entry)> {
    nodes.iter().filter(|(_, node)| node.covered).map(|(name, node)| (name, node.entry))
}

pub(super) struct Walk<'a> {
    pub coverage: &'a mut Coverage,
    pub content: &'a dyn Content,
    /// The run's first walk.
    pub first: Option<&'a Folder>,
    pub scan: Scan,
    pub now: SystemTime,
    pub began: SystemTime,
    pub previous_walk: SystemTime,
    /// The topmost paths that are not covered, as far as there is room.
    pub left_out: Vec<PathBuf>,
    /// The directories that may be repositories, among those that the rules alone cover.
    pub repositories: Vec<PathBuf>,
    pub backdated: &'a mut BTreeSet<PathBuf>,
    pub cancel: &'a Cancel,
}

/// One directory entry under the walk.
struct Spot<'a> {
    dir: &'a Dir,
    name: &'a Path,
    path: &'a Path,
    metadata: Metadata,
    previous: Option<&'a Node>,
    reach: Reach,
}

impl Walk<'_> {
    pub(super) fn root(&mut self, dir: &Dir, previous: Option<&Folder>) -> io::Result<Folder> {
        self.folder(dir, list(dir)?, Path::new(""), previous, Reach::ByRules)
    }

    fn folder(
        &mut self,
        dir: &Dir,
        entries: Entries,
        path: &Path,
        previous: Option<&Folder>,
        reach: Reach,
    ) -> io::Result<Folder> {
        let mut nodes = BTreeMap::new();
        for (name, metadata) in entries {
            if reach == Reach::ByRules && hints_at_repository(name.as_os_str()) {
                self.repositories.push(path.to_owned());
            }
            if name == Path::new(".git") {
                continue;
            }
            let is_dir = metadata.is_dir();
            let path = path.join(&name);
            let previous = previous.and_then(|folder| folder.nodes.get(name.as_path()));
            if is_dir && self.is_a_checks(&metadata) && previous.is_none() && self.is_new(&path) {
                self.coverage.note_if_tagged(&path);
            }
            let Some(reach) = self.coverage.reach(reach, &path, is_dir) else {
                self.leave_out(&path);
                continue;
            };
            let spot = Spot { dir, name: &name, path: &path, metadata, previous, reach };
            let node = match spot.metadata.file_type() {
                kind if kind.is_dir() => self.directory(&spot)?,
                kind if kind.is_file() || kind.is_symlink() => self.file(&spot)?,
                _ => None,
            };
            nodes.extend(node.map(|node| (Name(name), node)));
        }
        let snapshot = match previous {
            Some(previous) if covered(&previous.nodes).eq(covered(&nodes)) => previous.snapshot,
            _ => listing::store(&covered(&nodes).collect::<Vec<_>>(), self.content)?,
        };
        Ok(Folder { nodes: Arc::new(nodes), snapshot })
    }

    fn directory(&mut self, spot: &Spot<'_>) -> io::Result<Option<Node>> {
        let opened = spot.dir.open_dir(spot.name).and_then(|dir| Ok((list(&dir)?, dir)));
        let (entries, dir) = match unless_gone(opened) {
            Ok(None) => return Ok(None),
            Ok(Some(opened)) if spot.path.components().count() < DEEPEST => opened,
            _ => return Ok(Some(unreadable(&spot.metadata))),
        };
        let folder = self.folder(
            &dir,
            entries,
            spot.path,
            spot.previous.and_then(|node| node.folder.as_ref()),
            spot.reach,
        )?;
        let bytes = covered(&folder.nodes).map(|(_, entry)| entry.bytes).sum();
        let entry =
            Entry::of_directory(folder.snapshot, bytes, Attributes::of(&spot.metadata).mode);
        Ok(Some(Node { entry, covered: true, stamp: None, folder: Some(folder) }))
    }

    fn file(&mut self, spot: &Spot<'_>) -> io::Result<Option<Node>> {
        let was = spot.previous.filter(|node| node.covered).map(|node| node.entry.sha256);
        let by_check = self.coverage.made_by_check(spot.path);
        let after_check = self.is_a_checks(&spot.metadata);
        let may_be_a_checks =
            by_check.is_some() || after_check && was.is_none() && self.is_new(spot.path);
        if may_be_a_checks && spot.reach != Reach::Everything {
            let Some(node) = self.hash(spot, false)? else { return Ok(None) };
            let content = node.entry.sha256;
            if after_check && was != Some(content) {
                self.coverage.credit_check(spot.path, content);
            }
            if self.coverage.made_by_check(spot.path) == Some(content) {
                self.leave_out(spot.path);
                return Ok(Some(Node { covered: false, ..node }));
            }
        }
        self.hash(spot, true)
    }

    fn is_a_checks(&self, metadata: &Metadata) -> bool {
        matches!(self.scan, Scan::AfterCheck { until } if until.is_none_or(|until| Stamp::of(metadata).changed_at() <= until))
    }

    fn leave_out(&mut self, path: &Path) {
        if self.left_out.len() < MOST_LEFT_OUT {
            self.left_out.push(path.to_owned());
        }
    }

    fn is_new(&self, path: &Path) -> bool {
        self.first.is_some_and(|first| first.entry(path).is_none())
    }

    /// Whether a file took the place of another and kept an older time, as after `mv` or `cp -p`.
    fn is_backdated(&self, spot: &Spot<'_>, stamp: Stamp, content: Digest) -> bool {
        spot.previous.is_some_and(|was| {
            !stamp.is_settled_at(self.began) && stamp.claims_to_predate(stamp.changed_at())
                || was.entry.sha256 != content && stamp.claims_to_predate(self.previous_walk)
        })
    }

    /// Hashes a file or a link. A covered one's content is kept too.
    fn hash(&mut self, spot: &Spot<'_>, covered: bool) -> io::Result<Option<Node>> {
        let stamp = Stamp::of(&spot.metadata);
        let is_trusted = self.scan == Scan::Quick || stamp.is_settled_at(self.began);
        if let Some(node) = spot
            .previous
            .filter(|node| is_trusted && node.stamp == Some(stamp) && node.covered == covered)
        {
            return Ok(Some(node.clone()));
        }
        let body = match unless_gone(read(spot, self.cancel)) {
            Ok(None) => return Ok(None),
            Ok(Some(Read::Whole(bytes))) if covered => self.content.put(&bytes)?,
            Ok(Some(Read::Whole(bytes))) => Body::of(&bytes),
            Ok(Some(Read::TooLargeToKeep(body))) => body,
            Err(_) => return Ok(Some(unreadable(&spot.metadata))),
        };
        if self.is_backdated(spot, stamp, body.sha256) {
            self.backdated.insert(spot.path.to_owned());
        }
        let kind = if spot.metadata.is_symlink() { Kind::Link } else { Kind::File };
        let entry = Entry {
            kind,
            sha256: body.sha256,
            bytes: body.bytes,
            mode: Attributes::of(&spot.metadata).mode,
        };
        Ok(Some(Node {
            entry,
            covered,
            stamp: stamp.is_settled_at(self.now).then_some(stamp),
            folder: None,
        }))
    }
}

type Entries = Vec<(PathBuf, Metadata)>;

fn list(dir: &Dir) -> io::Result<Entries> {
    let mut entries = Vec::new();
    for entry in dir.entries()? {
        let entry = entry?;
        let name = entry.file_name();
        // Jobs keep running during a walk, so an entry can be gone by the time that it is looked at.
        if let Some(metadata) = unless_gone(entry.metadata())? {
            entries.push((name.into(), metadata));
        }
    }
    Ok(entries)
}

enum Read {
    Whole(Vec<u8>),
    TooLargeToKeep(Body),
}

fn read(spot: &Spot<'_>, cancel: &Cancel) -> io::Result<Read> {
    if spot.metadata.is_symlink() {
        return Ok(Read::Whole(
            spot.dir.read_link_contents(spot.name)?.into_os_string().into_encoded_bytes(),
        ));
    }
    let mut file = os::open_regular(spot.dir, spot.name, OpenOptions::new().read(true))?;
    if let Some(bytes) = read_whole(&file)? {
        return Ok(Read::Whole(bytes));
    }
    let (mut hasher, mut bytes) = (Hasher::default(), 0);
    file.rewind()?;
    while cancel.raised().is_none() && bytes.max(spot.metadata.len()) <= LARGEST_HASHED {
        match io::copy(&mut (&file).take(LARGEST_FILE), &mut hasher)? {
            0 => return Ok(Read::TooLargeToKeep(Body { sha256: hasher.finish(), bytes })),
            more => bytes += more,
        }
    }
    Err(io::ErrorKind::FileTooLarge.into())
}

fn unreadable(metadata: &Metadata) -> Node {
    let sha256 = Digest::of(format!("{:?}", Stamp::of(metadata)));
    let entry = Entry {
        kind: Kind::Unreadable,
        sha256,
        bytes: metadata.len(),
        mode: Attributes::of(metadata).mode,
    };
    Node { entry, covered: true, stamp: None, folder: None }
}

fn unless_gone<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
