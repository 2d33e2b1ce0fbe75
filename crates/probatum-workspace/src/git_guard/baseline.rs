//! The triggers and files that are known to be the user's own, and their storage on disk.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use probatum_core::Digest;
use serde::{Deserialize, Serialize};

use crate::os::Attributes;
use crate::tree::StoredPath;

const BASELINE: &str = "before/baseline.json";

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub(super) struct UsersOwnTriggers {
    pub searched: BTreeSet<StoredPath>,
    /// The checkouts and the bare repositories.
    pub places: BTreeSet<StoredPath>,
    /// Hashes of triggers. None is ever dropped, so a hook may come back with the branch that had it.
    pub known: BTreeSet<Digest>,
    #[serde(with = "crate::tree::pairs")]
    pub files: BTreeMap<StoredPath, SavedFile>,
}

impl UsersOwnTriggers {
    pub(super) fn has_searched(&self, path: &Path) -> bool {
        self.searched.iter().any(|root| path.starts_with(&root.0))
    }
}

/// A file or a link, as it once was.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct SavedFile {
    pub sha256: Digest,
    pub is_link: bool,
    pub attributes: Attributes,
}

/// The directory that holds the baseline, the saved files and the evidence.
pub(super) struct GuardDirectory(pub PathBuf);

impl GuardDirectory {
    pub(super) fn has_baseline(&self) -> bool {
        self.0.join(BASELINE).exists()
    }

    pub(super) fn load(&self) -> io::Result<Option<UsersOwnTriggers>> {
        match fs::read(self.0.join(BASELINE)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            json => Ok(Some(serde_json::from_slice(&json?)?)),
        }
    }

    pub(super) fn replace(
        &self,
        before: Option<&UsersOwnTriggers>,
        after: &UsersOwnTriggers,
    ) -> io::Result<()> {
        if before == Some(after) {
            return Ok(());
        }
        write_whole(&self.0.join(BASELINE), &serde_json::to_vec(after)?)
    }

    pub(super) fn keep(&self, sha256: Digest, bytes: &[u8]) -> io::Result<()> {
        let copy = self.copy_of(sha256);
        if copy.exists() { Ok(()) } else { write_whole(&copy, bytes) }
    }

    pub(super) fn bytes_of(&self, version: SavedFile) -> io::Result<Vec<u8>> {
        fs::read(self.copy_of(version.sha256))
    }

    fn copy_of(&self, sha256: Digest) -> PathBuf {
        self.0.join(BASELINE).with_file_name(sha256.to_string())
    }

    pub(super) fn evidence(&self) -> PathBuf {
        self.0.join("planted")
    }

    /// The baseline goes first, since without it the copies mean nothing.
    pub(super) fn clear(&self) -> io::Result<()> {
        let baseline = self.0.join(BASELINE);
        fs::remove_file(&baseline)?;
        fs::remove_dir_all(baseline.with_file_name(""))
    }
}

/// Once this returns, no crash or power loss takes the file away.
pub(super) fn write_whole(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let (directory, staged) = (path.with_file_name(""), path.with_file_name("staged"));
    fs::create_dir_all(&directory)?;
    let mut file = File::create(&staged)?;
    file.write_all(bytes)?;
    file.sync_all()?;
    fs::rename(staged, path)?;
    probatum_os::sync_dir(&directory)
}
