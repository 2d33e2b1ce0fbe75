//! Makes a snapshot with only some of the changes that one scan found, to separate two authors' changes.

use std::io;
use std::path::Path;

use probatum_core::{ContentStore, Digest, Snapshot};

use super::changes::compare;
use super::edited_snapshot::{Entries, directory_of, listing_of};
use super::listing::{self, Entry};

/// Picks changes. It gets each path that differs, with its new entry.
type ChangeFilter<'a> = &'a dyn Fn(&Path, Option<Entry>) -> bool;

/// The snapshot that lies between `from` and `to`: it has just the changes that `takes` picks.
pub fn partial_snapshot(
    from: Snapshot,
    to: Snapshot,
    content: &dyn ContentStore,
    takes: ChangeFilter<'_>,
) -> io::Result<Snapshot> {
    let (root, listings) = (Path::new(""), [from, to].map(|side| Some(side.listing)));
    let mut takes_all = true;
    compare(root, listings, content, &mut |it| takes_all = takes_all && takes(&it.path, it.after))?;
    if takes_all { Ok(to) } else { listing_of(&blend(root, listings, content, takes)?, content) }
}

fn blend(
    directory: &Path,
    listings: [Option<Digest>; 2],
    content: &dyn ContentStore,
    takes: ChangeFilter<'_>,
) -> io::Result<Entries> {
    let mut entries = Entries::new();
    for (name, [old, new]) in listing::pair(listings, content)? {
        let path = directory.join(&name.0);
        let chosen = if old == new || takes(&path, new) { new } else { old };
        let directories = [chosen, new, old].into_iter().flatten().find(Entry::is_directory);
        let entry = match directories {
            Some(Entry { mode, .. }) if old != new && chosen.is_none_or(|it| it.is_directory()) => {
                let below = blend(&path, [old, new].map(|side| side?.listing()), content, takes)?;
                let entry = directory_of(&below, mode, content)?;
                (chosen.is_some() || !below.is_empty()).then_some(entry)
            }
            _ => chosen,
        };
        entries.extend(entry.map(|entry| (name, entry)));
    }
    Ok(entries)
}
