//! Works out what a run changed from its stored snapshots.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use probatum_core::{Author, ContentStore, Digest, Secrets, Span, is_secret_file};

use super::listing::{self, Entry, Kind};
use crate::Patch;
use crate::patch::Side;
use crate::secret_files::learn_secrets;
use crate::writes::WithheldFromDiffs;

/// One file before the run first touched it, and after it last did.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Change {
    pub path: PathBuf,
    pub before: Option<Entry>,
    pub after: Option<Entry>,
}

/// The net change to files that the run made within `spans`.
pub fn changes(spans: &[Span], content: &dyn ContentStore) -> io::Result<Vec<Change>> {
    let changes = files_only(net(spans.iter().filter(|span| span.is_own()), content)?);
    if changes.iter().all(|change| change.before.is_some()) {
        return Ok(changes);
    }
    let private = WithheldFromDiffs::within(spans, content)?;
    Ok(changes.into_iter().map(|change| private.hide_in(change)).collect())
}

/// The net change to files within `spans` that the run's caller cannot know of: other people's, and undo's.
pub fn changes_by_others(spans: &[Span], content: &dyn ContentStore) -> io::Result<Vec<Change>> {
    let is_news = |span: &&Span| matches!(span.author, Author::Others | Author::Restore);
    Ok(files_only(net(spans.iter().filter(is_news), content)?))
}

pub fn changes_by_anyone(spans: &[Span], content: &dyn ContentStore) -> io::Result<Vec<Change>> {
    Ok(files_only(net(spans.iter().filter(|span| span.author != Author::Coverage), content)?))
}

fn files_only(changes: impl Iterator<Item = NetChange>) -> Vec<Change> {
    changes.filter_map(|net| net.change.to_file()).collect()
}

/// What several spans did to one path, a directory's included.
pub(crate) struct NetChange {
    pub change: Change,
    /// Between two of the spans, something else changed it.
    pub is_interleaved: bool,
}

/// Sorted by path, so a directory comes before what is in it. Only the directories that differ are read.
pub(crate) fn net<'a>(
    spans: impl Iterator<Item = &'a Span>,
    content: &dyn ContentStore,
) -> io::Result<impl Iterator<Item = NetChange>> {
    let mut stretches: Vec<[Digest; 2]> = Vec::new();
    for span in spans.filter(|span| span.from != span.to) {
        match stretches.last_mut() {
            Some([_, end]) if *end == span.from.listing => *end = span.to.listing,
            _ => stretches.push([span.from.listing, span.to.listing]),
        }
    }
    let mut nets = BTreeMap::<PathBuf, NetChange>::new();
    for stretch in stretches {
        compare(Path::new(""), stretch.map(Some), content, &mut |change| {
            let path = change.path.clone();
            let net = match nets.remove(&path) {
                Some(earlier) => NetChange {
                    is_interleaved: earlier.is_interleaved || earlier.change.after != change.before,
                    change: Change { after: change.after, ..earlier.change },
                },
                None => NetChange { change, is_interleaved: false },
            };
            if net.change.before != net.change.after {
                nets.insert(path, net);
            }
        })?;
    }
    Ok(nets.into_values())
}

pub(super) fn compare(
    directory: &Path,
    listings: [Option<Digest>; 2],
    content: &dyn ContentStore,
    found: &mut dyn FnMut(Change),
) -> io::Result<()> {
    if listings[0] == listings[1] {
        return Ok(());
    }
    for (name, sides) in listing::differences(listings, content)? {
        let path = directory.join(name.0);
        compare(&path, sides.map(|side| side?.listing()), content, found)?;
        let [before, after] = sides.map(|side| side.map(Entry::bare));
        if before != after {
            found(Change { path, before, after });
        }
    }
    Ok(())
}

pub(crate) fn status<T>([before, after]: [Option<T>; 2]) -> &'static str {
    match (before, after) {
        (None, _) => "added",
        (_, None) => "deleted",
        _ => "modified",
    }
}

impl Change {
    /// The change as far as it concerns a file, if it does. A directory counts as no file.
    pub(crate) fn to_file(&self) -> Option<Self> {
        let [before, after] =
            [self.before, self.after].map(|side| side.filter(|entry| !entry.is_directory()));
        (before != after).then(|| Self { path: self.path.clone(), before, after })
    }

    pub fn status(&self) -> &'static str {
        status([self.before, self.after])
    }

    pub fn patch(&self, content: &dyn ContentStore) -> io::Result<Patch> {
        self.patch_and(content, |_| ())
    }

    /// In ordinary code it masks known values alone, so that the patch still applies.
    pub fn masked_patch(&self, content: &dyn ContentStore, secrets: &Secrets) -> io::Result<Patch> {
        let patch = self.patch_and(content, |bytes| learn_secrets(secrets, &self.path, bytes))?;
        let mask = if is_secret_file(&self.path) { Secrets::mask } else { Secrets::mask_values };
        Ok(Patch { text: mask(secrets, &patch.text).into_owned(), ..patch })
    }

    fn patch_and(&self, content: &dyn ContentStore, visit: impl Fn(&[u8])) -> io::Result<Patch> {
        let load = |entry: Option<Entry>| {
            entry.filter(Entry::is_kept).map(|entry| content.get(entry.sha256)).transpose()
        };
        let (old, new) = (load(self.before)?, load(self.after)?);
        old.iter().chain(&new).for_each(|bytes| visit(bytes));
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
