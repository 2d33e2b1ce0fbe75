//! Estimates whether a project is large enough to need threads, a watcher and a stat cache.

use std::fs;
use std::path::Path;

use crate::ignores::is_well_known_cache;

/// About a millisecond of walking.
pub(super) const MANY_ENTRIES: usize = 256;
/// About ten milliseconds of hashing and compressing.
const MANY_BYTES: u64 = 2 << 20;

pub(super) fn is_much_to_read(files: usize, bytes: u64) -> bool {
    files > MANY_ENTRIES || bytes > MANY_BYTES
}

/// It looks no further than the answer needs, and reads no ignore rules.
pub(super) fn is_large(root: &Path) -> bool {
    let (mut pending, mut entries, mut bytes) = (vec![root.to_owned()], 0, 0);
    while let Some(directory) = pending.pop() {
        for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
            let name = entry.file_name();
            match entry.file_type() {
                _ if name == ".git" || is_well_known_cache(&name) => {}
                Ok(kind) if kind.is_dir() => pending.push(entry.path()),
                _ => bytes += entry.metadata().map_or(0, |found| found.len()),
            }
            entries += 1;
            if is_much_to_read(entries, bytes) {
                return true;
            }
        }
    }
    false
}
