//! Makes a snapshot by editing a stored one, without touching the project.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use probatum_core::{ContentStore, Digest, Snapshot};

use super::listing::{self, Entry, StoredPath};

const NEW_DIRECTORY_MODE: u32 = 0o755;

pub(super) type Entries = BTreeMap<StoredPath, Entry>;
type FileUpdates<'a> = Vec<(&'a Path, Option<Entry>)>;

/// `base` with these files put in, or taken out. A directory goes with its last file.
pub fn edit_snapshot(
    base: Snapshot,
    files: FileUpdates<'_>,
    content: &dyn ContentStore,
) -> io::Result<Snapshot> {
    listing_of(&graft_entries(Some(base.listing), files, content)?, content)
}

fn graft_entries(
    base: Option<Digest>,
    files: FileUpdates<'_>,
    content: &dyn ContentStore,
) -> io::Result<Entries> {
    let mut entries =
        base.map(|listing| listing::load(listing, content)).transpose()?.unwrap_or_default();
    let (mut here, mut below) = (Vec::new(), BTreeMap::<StoredPath, FileUpdates<'_>>::new());
    for (path, entry) in files {
        let mut parts = path.iter();
        let name = StoredPath(parts.next().unwrap_or_default().into());
        match parts.as_path() {
            rest if rest.as_os_str().is_empty() => here.push((name, entry)),
            rest => below.entry(name).or_default().push((rest, entry)),
        }
    }
    for (name, files) in below {
        let old = entries.get(&name).copied().filter(Entry::is_directory);
        let inside = graft_entries(old.and_then(Entry::listing), files, content)?;
        if !inside.is_empty() {
            let mode = old.map_or(NEW_DIRECTORY_MODE, |old| old.mode);
            entries.insert(name, directory_of(&inside, mode, content)?);
        } else if old.is_some() {
            entries.remove(&name);
        }
    }
    for (name, entry) in here {
        match entry {
            Some(entry) => drop(entries.insert(name, entry)),
            None if entries.get(&name).is_some_and(Entry::is_directory) => {}
            None => drop(entries.remove(&name)),
        }
    }
    Ok(entries)
}

pub(super) fn directory_of(
    entries: &Entries,
    mode: u32,
    content: &dyn ContentStore,
) -> io::Result<Entry> {
    let bytes = entries.values().map(|entry| entry.bytes).sum();
    Ok(Entry::of_directory(listing_of(entries, content)?, bytes, mode))
}

pub(super) fn listing_of(entries: &Entries, content: &dyn ContentStore) -> io::Result<Snapshot> {
    listing::store(&entries.iter().map(|(name, entry)| (name, *entry)).collect::<Vec<_>>(), content)
}
