//! Makes a snapshot with only some of the changes that one scan found, to separate two authors' changes.

use std::io;
use std::path::Path;

use probatum_core::{Content, Digest, Snapshot};

use super::changes::compare;
use super::listing::{self, Entry};

/// Picks changes. It gets each path that differs, with its new entry.
type ChangeFilter<'a> = &'a dyn Fn(&Path, Option<Entry>) -> bool;

/// The snapshot that lies between `from` and `to`: it has just the changes that `takes` picks.
pub fn partial_snapshot(
    from: Snapshot,
    to: Snapshot,
    content: &dyn Content,
    takes: ChangeFilter<'_>,
) -> io::Result<Snapshot> {
    let (root, listings) = (Path::new(""), [from, to].map(|side| Some(side.listing)));
    let mut takes_all = true;
    compare(root, listings, content, &mut |it| takes_all = takes_all && takes(&it.path, it.after))?;
    if takes_all { Ok(to) } else { Ok(blend_directory(root, listings, content, takes)?.snapshot) }
}

struct PartialDirectory {
    snapshot: Snapshot,
    bytes: u64,
    is_empty: bool,
}

fn blend_directory(
    directory: &Path,
    listings: [Option<Digest>; 2],
    content: &dyn Content,
    takes: ChangeFilter<'_>,
) -> io::Result<PartialDirectory> {
    let (pairs, mut entries) = (listing::pair(listings, content)?, Vec::new());
    for (name, &[old, new]) in &pairs {
        let path = directory.join(&name.0);
        let chosen = if old == new || takes(&path, new) { new } else { old };
        let directories = [chosen, new, old].into_iter().flatten().find(Entry::is_directory);
        let entry = match directories {
            Some(Entry { mode, .. })
                if old != new && chosen.is_none_or(|entry| entry.is_directory()) =>
            {
                let below =
                    blend_directory(&path, [old, new].map(|side| side?.listing()), content, takes)?;
                (chosen.is_some() || !below.is_empty)
                    .then(|| Entry::of_directory(below.snapshot, below.bytes, mode))
            }
            _ => chosen,
        };
        entries.extend(entry.map(|entry| (name, entry)));
    }
    Ok(PartialDirectory {
        snapshot: listing::store(&entries, content)?,
        bytes: entries.iter().map(|(_, entry)| entry.bytes).sum(),
        is_empty: entries.is_empty(),
    })
}
