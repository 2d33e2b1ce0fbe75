//! A snapshot as it is kept in memory.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use probatum_core::{ContentStore, Snapshot, TreeId};

use super::listing::{self, Entry, StoredPath};
use crate::os::FileStamp;

/// A directory as a walk found it: the next walk's stat cache.
#[derive(Clone)]
pub(super) struct ScannedDirectory {
    pub nodes: Arc<BTreeMap<StoredPath, ScannedEntry>>,
    pub snapshot: Snapshot,
}

#[derive(Clone)]
pub(super) struct ScannedEntry {
    pub entry: Entry,
    /// False for what only a check made.
    pub covered: bool,
    /// Absent while the file is too fresh for its stamp to be trusted.
    pub stamp: Option<FileStamp>,
    pub folder: Option<ScannedDirectory>,
}

impl ScannedDirectory {
    /// A stored snapshot. It has no stamps, so the next walk hashes every file.
    pub(super) fn load(snapshot: Snapshot, content: &dyn ContentStore) -> io::Result<Self> {
        let node = |(name, entry): (StoredPath, Entry)| {
            let below =
                entry.listing().map(|listing| Snapshot { tree: TreeId(entry.sha256), listing });
            let folder = below.map(|below| Self::load(below, content)).transpose()?;
            Ok((name, ScannedEntry { entry, covered: true, stamp: None, folder }))
        };
        let nodes = listing::load(snapshot.listing, content)?.into_iter().map(node);
        Ok(Self { nodes: Arc::new(nodes.collect::<io::Result<_>>()?), snapshot })
    }

    pub(super) fn node(&self, path: &Path) -> Option<&ScannedEntry> {
        let mut above = path.parent()?.iter().map(Path::new);
        let parent =
            above.try_fold(self, |folder, name| folder.nodes.get(name)?.folder.as_ref())?;
        parent.nodes.get(Path::new(path.file_name()?))
    }

    pub(super) fn entry(&self, path: &Path) -> Option<Entry> {
        let node = self.node(path)?;
        (node.covered && !node.entry.is_hollow()).then_some(node.entry)
    }

    pub(super) fn visit_files(&self, path: &Path, visit: &mut dyn FnMut(PathBuf, &ScannedEntry)) {
        for (name, node) in self.nodes.iter() {
            match &node.folder {
                Some(folder) => folder.visit_files(&path.join(&name.0), visit),
                None => visit(path.join(&name.0), node),
            }
        }
    }
}

pub(super) fn covered(
    nodes: &BTreeMap<StoredPath, ScannedEntry>,
) -> impl Iterator<Item = (&StoredPath, Entry)> {
    nodes.iter().filter(|(_, node)| node.covered).map(|(name, node)| (name, node.entry))
}
