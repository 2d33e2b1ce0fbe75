//! Works out what a run changed from its stored snapshots.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use probatum_core::{Content, Digest, Span};

use super::listing::{self, Entry, Kind};
use crate::patch::Side;
use crate::{LARGEST_FILE, Patch};

/// One file before the run first touched it, and after it last did.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Change {
    pub path: PathBuf,
    pub before: Option<Entry>,
    pub after: Option<Entry>,
}

/// The net effect of `spans`, by path. Only the directories that differ are read.
pub fn changes(spans: &[Span], content: &dyn Content) -> io::Result<Vec<Change>> {
    let mut net = BTreeMap::<PathBuf, Change>::new();
    for span in spans {
        compare(
            Path::new(""),
            [Some(span.from.listing), Some(span.to.listing)],
            content,
            &mut |change| {
                net.entry(change.path.clone())
                    .and_modify(|earlier| earlier.after = change.after)
                    .or_insert(change);
            },
        )?;
    }
    Ok(net.into_values().filter(|change| change.before != change.after).collect())
}

fn compare(
    directory: &Path,
    listings: [Option<Digest>; 2],
    content: &dyn Content,
    found: &mut dyn FnMut(Change),
) -> io::Result<()> {
    if listings[0] == listings[1] {
        return Ok(());
    }
    let [old, new] = listings.map(|listing| {
        listing.map_or(Ok(BTreeMap::new()), |listing| listing::load(listing, content))
    });
    let (old, new) = (old?, new?);
    for name in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
        let path = directory.join(&name.0);
        let sides = [old.get(name).copied(), new.get(name).copied()];
        let below = sides.map(|side| match side?.kind {
            Kind::Directory(listing) => Some(listing),
            _ => None,
        });
        compare(&path, below, content, found)?;
        let [before, after] =
            sides.map(|side| side.filter(|entry| !matches!(entry.kind, Kind::Directory(_))));
        if before != after {
            found(Change { path, before, after });
        }
    }
    Ok(())
}

impl Change {
    pub fn patch(&self, content: &dyn Content) -> io::Result<Patch> {
        let load = |entry: Option<Entry>| {
            let kept =
                entry.filter(|entry| entry.kind != Kind::Unreadable && entry.bytes <= LARGEST_FILE);
            kept.map(|entry| content.get(entry.sha256)).transpose()
        };
        let (old, new) = (load(self.before)?, load(self.after)?);
        let [before, after] = [(self.before, &old), (self.after, &new)].map(|(entry, bytes)| {
            entry.map(|entry| Side {
                bytes: bytes.as_deref(),
                is_text: false,
                is_link: entry.kind == Kind::Link,
                mode: entry.mode,
            })
        });
        Ok(Patch::between(&self.path.to_string_lossy(), before, after))
    }
}
