//! How one directory of a snapshot is hashed and stored.

mod pages;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use probatum_core::{Body, ContentStore, Digest, Hasher, Snapshot, TreeId};
use serde::{Deserialize, Serialize};

use crate::LARGEST_FILE;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    File,
    Link,
    /// Holds the hash of its stored listing's root page.
    Directory(Digest),
    /// It could not be opened. Its hash is of its times and size, so that a change still shows.
    Unreadable,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub kind: Kind,
    /// Of a file's bytes, a link's target, or a directory's tree.
    pub sha256: Digest,
    pub bytes: u64,
    pub mode: u32,
}

impl Entry {
    pub(crate) fn new(kind: Kind, body: Body, mode: u32) -> Self {
        Self { kind, sha256: body.sha256, bytes: body.bytes, mode }
    }

    pub fn is_directory(&self) -> bool {
        matches!(self.kind, Kind::Directory(_))
    }

    /// A directory with no file anywhere below it. A snapshot has it, for undo, but a tree does not.
    pub(crate) fn is_hollow(&self) -> bool {
        self.is_directory() && self.sha256 == Digest::of([])
    }

    /// Whether the store has all that is needed to bring it back.
    pub(crate) fn is_kept(&self) -> bool {
        self.kind != Kind::Unreadable && self.bytes <= LARGEST_FILE
    }

    /// A directory as an entry of its own, whatever is in it.
    pub(crate) fn bare_directory(mode: u32) -> Self {
        Self { kind: Kind::Directory(Digest::of([])), sha256: Digest::of([]), bytes: 0, mode }
    }

    pub(super) fn bare(self) -> Self {
        if self.is_directory() { Self::bare_directory(self.mode) } else { self }
    }

    pub(super) fn listing(self) -> Option<Digest> {
        match self.kind {
            Kind::Directory(listing) => Some(listing),
            _ => None,
        }
    }

    pub(super) fn of_directory(snapshot: Snapshot, bytes: u64, mode: u32) -> Self {
        Self { kind: Kind::Directory(snapshot.listing), sha256: snapshot.tree.0, bytes, mode }
    }
}

/// A path that is stored as text where it is text, and exactly where it is not.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "PathEncoding", into = "PathEncoding")]
pub(crate) struct StoredPath(pub PathBuf);

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum PathEncoding {
    Text(String),
    Raw(OsString),
}

impl From<StoredPath> for PathEncoding {
    fn from(name: StoredPath) -> Self {
        name.0.into_os_string().into_string().map_or_else(Self::Raw, Self::Text)
    }
}

impl From<PathEncoding> for StoredPath {
    fn from(spelling: PathEncoding) -> Self {
        match spelling {
            PathEncoding::Text(text) => Self(text.into()),
            PathEncoding::Raw(raw) => Self(raw.into()),
        }
    }
}

impl std::borrow::Borrow<Path> for StoredPath {
    fn borrow(&self) -> &Path {
        &self.0
    }
}

/// Stores a map as a list of pairs. A name need not be text, so it cannot be a JSON key.
pub(crate) mod pairs {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::{BTreeMap, StoredPath};

    pub(crate) fn serialize<S: Serializer>(
        map: &BTreeMap<StoredPath, impl Serialize>,
        to: S,
    ) -> Result<S::Ok, S::Error> {
        to.collect_seq(map)
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
        from: D,
    ) -> Result<BTreeMap<StoredPath, T>, D::Error> {
        Ok(Vec::<(StoredPath, T)>::deserialize(from)?.into_iter().collect())
    }
}

/// Stores a directory's entries, which are sorted by name.
///
/// The tree's hash leaves out what a fresh clone would not bring back: directories without files, and every mode bit
/// but the executable one.
pub(super) fn store(
    entries: &[(&StoredPath, Entry)],
    content: &dyn ContentStore,
) -> io::Result<Snapshot> {
    let mut tree = Hasher::default();
    for (name, entry) in entries.iter().filter(|(_, entry)| !entry.is_hollow()) {
        tree.update(match entry.kind {
            Kind::File if entry.mode & 0o100 != 0 => "x",
            Kind::File => "f",
            Kind::Link => "l",
            Kind::Directory(_) => "d",
            Kind::Unreadable => "u",
        });
        tree.update(entry.sha256.0);
        tree.update(name.0.as_os_str().as_encoded_bytes());
        tree.update([0]);
    }
    Ok(Snapshot { tree: TreeId(tree.finish()), listing: pages::store(entries, content)? })
}

pub(super) fn load(
    listing: Digest,
    content: &dyn ContentStore,
) -> io::Result<BTreeMap<StoredPath, Entry>> {
    Ok(pages::load(listing, content)?.into_iter().collect())
}

type Pairs = BTreeMap<StoredPath, [Option<Entry>; 2]>;

/// The names in either of two directories, with what each has under that name.
pub(super) fn pair(listings: [Option<Digest>; 2], content: &dyn ContentStore) -> io::Result<Pairs> {
    let [old, new] =
        listings.map(|listing| listing.map_or(Ok(Vec::new()), |root| pages::load(root, content)));
    Ok(by_name([old?, new?]))
}

/// As [`pair`], without the names under which both have the same. It reads only the pages that differ.
pub(super) fn differences(
    listings: [Option<Digest>; 2],
    content: &dyn ContentStore,
) -> io::Result<Pairs> {
    let mut pairs = by_name(pages::load_unshared(listings, content)?);
    pairs.retain(|_, [old, new]| old != new);
    Ok(pairs)
}

fn by_name(sides: [Vec<(StoredPath, Entry)>; 2]) -> Pairs {
    let mut pairs = Pairs::new();
    for (side, entries) in sides.into_iter().enumerate() {
        for (name, entry) in entries {
            pairs.entry(name).or_default()[side] = Some(entry);
        }
    }
    pairs
}
