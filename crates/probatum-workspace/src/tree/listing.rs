//! How one directory of a snapshot is hashed and stored.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use probatum_core::{Content, Digest, Hasher, Snapshot, TreeId};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    File,
    Link,
    /// Holds the hash of its stored listing.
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

/// A path that is stored as text where it is text, and exactly where it is not.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "Spelling", into = "Spelling")]
pub(crate) struct Name(pub PathBuf);

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Spelling {
    Text(String),
    Raw(OsString),
}

impl From<Name> for Spelling {
    fn from(name: Name) -> Self {
        name.0.into_os_string().into_string().map_or_else(Self::Raw, Self::Text)
    }
}

impl From<Spelling> for Name {
    fn from(spelling: Spelling) -> Self {
        match spelling {
            Spelling::Text(text) => Self(text.into()),
            Spelling::Raw(raw) => Self(raw.into()),
        }
    }
}

impl std::borrow::Borrow<Path> for Name {
    fn borrow(&self) -> &Path {
        &self.0
    }
}

/// Stores a directory's entries, which are sorted by name.
///
/// The tree's hash leaves out what a fresh clone would not bring back: every mode bit but the executable one.
pub(super) fn store(entries: &[(&Name, Entry)], content: &dyn Content) -> io::Result<Snapshot> {
    let mut tree = Hasher::default();
    for (name, entry) in entries {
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
    Ok(Snapshot {
        tree: TreeId(tree.finish()),
        listing: content.put(&serde_json::to_vec(entries)?)?.sha256,
    })
}

pub(super) fn load(listing: Digest, content: &dyn Content) -> io::Result<BTreeMap<Name, Entry>> {
    let entries: Vec<(Name, Entry)> = serde_json::from_slice(&content.get(listing)?)?;
    Ok(entries.into_iter().collect())
}
