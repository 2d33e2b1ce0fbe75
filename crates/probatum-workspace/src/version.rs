//! One state of a path, in the tree or outside it, and where its content is kept.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;

use probatum_core::{ContentStore, Digest, Hasher};
use probatum_writelog::{FileKind, LogDirectory, Stamp, nanos};
use serde::{Deserialize, Serialize};

use crate::os::{self, Attributes};
use crate::{Entry, Kind, LARGEST_FILE, Workspace, git};

/// A database that changes in one place then costs the store little.
const CHUNK_BYTES: u64 = 1 << 20;

/// A path's state. An [`Entry`] is stored as one of these, with the last three fields absent.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct PathVersion {
    pub kind: Kind,
    pub bytes: u64,
    pub mode: u32,
    /// Absent where reading the file was not worth the time, so that its size and time stand for its content.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sha256: Option<Digest>,
    /// The modification time, as in a [`Stamp`]. Absent for a file of the tree.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub modified: Option<i64>,
    /// For git's index, the hash of what it stages.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub staged: Option<Digest>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kept: Option<KeptContent>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum KeptContent {
    /// In the store, end to end.
    Chunks(Vec<Digest>),
    /// The file itself, under this name in the run's [`LogDirectory`].
    File(String),
}

impl From<Entry> for PathVersion {
    fn from(Entry { kind, sha256, bytes, mode }: Entry) -> Self {
        Self { kind, bytes, mode, sha256: Some(sha256), modified: None, staged: None, kept: None }
    }
}

impl From<Stamp> for PathVersion {
    fn from(Stamp { kind, mode, bytes, modified, .. }: Stamp) -> Self {
        let kind = match kind {
            FileKind::Directory => return Entry::bare_directory(mode).into(),
            FileKind::File => Kind::File,
            FileKind::Link => Kind::Link,
        };
        Self { kind, bytes, mode, sha256: None, modified: Some(modified), staged: None, kept: None }
    }
}

impl PathVersion {
    pub(crate) fn is_directory(&self) -> bool {
        matches!(self.kind, Kind::Directory(_))
    }

    /// As far as a diff needs it. Without a hash it has no content to show.
    pub(crate) fn to_entry(&self) -> Entry {
        let kind = if self.sha256.is_some() { self.kind } else { Kind::Unreadable };
        let sha256 = self.sha256.unwrap_or_else(|| Digest::of(format!("{:?}", self.modified)));
        Entry { kind, sha256, bytes: self.bytes, mode: self.mode }
    }

    /// Where the store has its content, if it has. A snapshot keeps each file whole.
    fn chunks(&self) -> Option<&[Digest]> {
        match &self.kept {
            Some(KeptContent::Chunks(chunks)) => Some(chunks),
            None if self.modified.is_none() && self.to_entry().is_kept() => {
                Some(self.sha256.as_slice())
            }
            _ => None,
        }
    }
}

pub(crate) fn is_directory(version: Option<&PathVersion>) -> bool {
    version.is_some_and(PathVersion::is_directory)
}

/// Whether the two are sure to be the same.
pub(crate) fn are_same(one: Option<&PathVersion>, other: Option<&PathVersion>) -> bool {
    compare(one, other, |one, other| one == other)
}

/// Whether both are git's index, and stage the same.
pub(crate) fn stage_the_same(one: Option<&PathVersion>, other: Option<&PathVersion>) -> bool {
    let [one, other] = [one, other].map(|version| version?.staged);
    one.is_some() && one == other
}

/// Whether nothing that is known tells the two apart.
pub(crate) fn are_alike(one: Option<&PathVersion>, other: Option<&PathVersion>) -> bool {
    stage_the_same(one, other)
        || compare(one, other, |one, other| {
            one.bytes == other.bytes
                && one.modified.zip(other.modified).is_none_or(|(one, other)| one == other)
        })
}

fn compare(
    one: Option<&PathVersion>,
    other: Option<&PathVersion>,
    without_hashes: fn(&PathVersion, &PathVersion) -> bool,
) -> bool {
    let (Some(one), Some(other)) = (one, other) else { return one.is_none() && other.is_none() };
    let hashes = one.sha256.zip(other.sha256);
    (one.kind, one.mode) == (other.kind, other.mode)
        && hashes.map_or_else(|| without_hashes(one, other), |(one, other)| one == other)
}

/// Where a run has the earlier versions of its files.
#[derive(Clone, Copy)]
pub struct KeptContentStore<'a> {
    pub content: &'a dyn ContentStore,
    pub logs: &'a LogDirectory,
}

impl KeptContentStore<'_> {
    /// Whether the content is still available. A kept file may have been overwritten through a hard link.
    pub(crate) fn has(&self, version: &PathVersion) -> bool {
        match &version.kept {
            Some(KeptContent::File(name)) => {
                self.is_intact(name, version.bytes, version.modified.unwrap_or(0))
            }
            _ => version.is_directory() || version.chunks().is_some(),
        }
    }

    pub(crate) fn has_file(&self, version: &PathVersion) -> bool {
        !version.is_directory() && self.has(version)
    }

    pub(crate) fn is_intact(&self, name: &str, bytes: u64, modified: i64) -> bool {
        self.logs.path().join(name).metadata().is_ok_and(|found| {
            found.len() == bytes
                && (modified == 0 || found.modified().is_ok_and(|time| nanos(time) == modified))
        })
    }

    /// A kept file has the mode of its original, which may close it even to its owner.
    pub(crate) fn open(&self, name: &str) -> io::Result<File> {
        let path = self.logs.path().join(name);
        File::open(&path).or_else(|error| {
            let is_ours =
                error.kind() == ErrorKind::PermissionDenied && probatum_os::is_only_name(&path);
            let is_opened = is_ours && probatum_os::set_mode(&path, 0o400).is_ok();
            if is_opened { File::open(&path) } else { Err(error) }
        })
    }

    pub(crate) fn write_to(&self, version: &PathVersion, sink: &mut impl Write) -> io::Result<()> {
        if let Some(KeptContent::File(name)) = &version.kept {
            return io::copy(&mut self.open(name)?, sink).map(drop);
        }
        let chunks = version.chunks().ok_or(ErrorKind::NotFound)?;
        chunks.iter().try_for_each(|chunk| sink.write_all(&self.content.get(*chunk)?))
    }

    pub(crate) fn read(&self, version: &PathVersion) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.write_to(version, &mut bytes).map(|()| bytes)
    }

    /// Fails unless all that the store has of `version` is there and sound.
    pub(crate) fn check(&self, version: &PathVersion) -> io::Result<()> {
        let chunks = version.chunks().filter(|_| !version.is_directory()).unwrap_or_default();
        chunks.iter().try_for_each(|chunk| self.content.get(*chunk).map(drop))
    }

    /// Puts all of `source` in the store, and returns its hash and its chunks.
    pub(crate) fn store(&self, source: &mut impl Read) -> io::Result<(Digest, KeptContent)> {
        let (mut whole, mut chunks, mut chunk) = (Hasher::default(), Vec::new(), Vec::new());
        while source.by_ref().take(CHUNK_BYTES).read_to_end(&mut chunk)? > 0 {
            whole.update(&chunk);
            chunks.push(self.content.put(&chunk)?.sha256);
            chunk.clear();
        }
        Ok((whole.finish(), KeptContent::Chunks(chunks)))
    }
}

pub(crate) fn hash_of(mut source: impl Read) -> Option<Digest> {
    let mut hasher = Hasher::default();
    io::copy(&mut source, &mut hasher).ok().map(|_| hasher.finish())
}

impl Workspace {
    /// Of `path` itself. Nothing is reached through a link.
    pub(crate) fn metadata_at(&self, path: &Path) -> io::Result<Option<cap_std::fs::Metadata>> {
        let (dir, anchored) = self.anchor_path(path);
        match dir.symlink_metadata(anchored) {
            Ok(found) => Ok(self.has_parent(path).then_some(found)),
            Err(error) if error.kind() == ErrorKind::NotFound || !self.has_parent(path) => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub(crate) fn has_parent(&self, path: &Path) -> bool {
        let (dir, path) = self.anchor_path(path);
        let mut above = path.ancestors().skip(1).filter(|above| !above.as_os_str().is_empty());
        above.all(|above| dir.symlink_metadata(above).is_ok_and(|found| found.is_dir()))
    }

    /// The content of a file, or the target of a link.
    pub(crate) fn open_content(&self, path: &Path, kind: Kind) -> io::Result<Box<dyn Read>> {
        let (dir, path) = self.anchor_path(path);
        Ok(match kind {
            Kind::Link => Box::new(io::Cursor::new(os::link_target(dir, path)?)),
            _ => Box::new(os::open_to_read(dir, path)?),
        })
    }

    /// Whether `version` is what is at `path`.
    pub(crate) fn holds(&self, path: &Path, version: Option<&PathVersion>) -> io::Result<bool> {
        let found = self.metadata_at(path)?;
        let (Some(found), Some(version)) = (&found, version) else {
            return Ok(found.is_none() && version.is_none());
        };
        let is_of_kind = match version.kind {
            Kind::Directory(_) => found.is_dir(),
            Kind::File => found.is_file(),
            Kind::Link => found.is_symlink(),
            Kind::Unreadable => false,
        };
        if !is_of_kind || Attributes::of(found).mode != version.mode {
            return Ok(false);
        }
        let content = || self.open_content(path, version.kind).ok();
        Ok(match (version.staged, version.sha256) {
            _ if version.is_directory() => true,
            (Some(staged), _) => content().and_then(staged_in) == Some(staged),
            _ if found.len() != version.bytes && version.kind == Kind::File => false,
            (_, Some(sha256)) if let Some(file) = content() => hash_of(file) == Some(sha256),
            _ => {
                let modified = found.modified().map(|time| nanos(time.into_std()));
                version.modified.is_some_and(|was| was == 0 || modified.is_ok_and(|now| now == was))
            }
        })
    }

    /// A small file's bytes, wherever in the project or in git it lies.
    pub(crate) fn read_small(&self, path: &Path) -> Option<Vec<u8>> {
        os::read_up_to(&self.root().join(path), 16 * LARGEST_FILE)
    }
}

pub(crate) fn staged_in(mut index: impl Read) -> Option<Digest> {
    let mut bytes = Vec::new();
    index.read_to_end(&mut bytes).ok()?;
    git::staged(&bytes).map(|(staged, _)| staged)
}
