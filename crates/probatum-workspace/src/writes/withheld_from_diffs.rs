//! Keeps an ignored file's content out of diffs after a command has moved it into the tree, as in `mv .env .env.bak`.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use probatum_core::{ContentStore, Digest, Span};

use super::{PathArea, WriteSet};
use crate::version::PathVersion;
use crate::{Change, Entry, Kind};

pub(crate) struct WithheldFromDiffs(BTreeSet<Digest>);

impl WithheldFromDiffs {
    pub(crate) fn of<'a>(ignored: impl Iterator<Item = &'a PathVersion>) -> Self {
        let files = ignored.filter(|version| version.kind == Kind::File && version.bytes > 0);
        Self(files.filter_map(|version| version.sha256).collect())
    }

    /// What ignored files held before the run wrote them, unless that was the run's own work.
    pub(crate) fn within(spans: &[Span], content: &dyn ContentStore) -> io::Result<Self> {
        let mut first = BTreeMap::new();
        for stored in spans.iter().filter_map(|span| span.writes) {
            let writes = WriteSet::load(stored, content)?.writes.into_iter();
            for write in writes.filter(|write| matches!(write.area, PathArea::Ignored(_))) {
                first.entry(write.path).or_insert(write.before);
            }
        }
        Ok(Self::of(first.values().flatten()))
    }

    /// A file that both sides have is in the tree in its own right.
    pub(crate) fn hide_in(&self, change: Change) -> Change {
        if change.before.is_some() && change.after.is_some() {
            return change;
        }
        let hide = |entry: Entry| match self.0.contains(&entry.sha256) {
            true => Entry { kind: Kind::Unreadable, ..entry },
            false => entry,
        };
        Change { before: change.before.map(hide), after: change.after.map(hide), ..change }
    }
}
