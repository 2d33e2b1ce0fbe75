//! Plans how to bring a worktree's changes into files that their owner has gone on editing.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;

use probatum_core::{Author, ContentStore, Place, Span};
use serde::Serialize;
use similar::TextMerge;

use super::{RestorePlan, RestoreStep};
use crate::tree::net;
use crate::{Change, Entry, Kind, Workspace};

const LARGEST_MERGED: u64 = 2 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Conflict {
    /// Both sides changed the same lines. The plan has the file with both, between markers.
    Lines,
    /// Both sides changed it, and it has no lines to merge: one deleted it, or it is binary, large or a link.
    Whole,
    /// Its directory is gone, or other files are in its place.
    Obstructed,
    /// It was too large to keep, or could not be read.
    NotKept,
}

#[derive(Debug, Default)]
pub struct Merge {
    pub plan: RestorePlan,
    pub conflicts: BTreeMap<PathBuf, Conflict>,
}

impl Merge {
    /// Plans to make in `target` the changes that anyone made within `spans`.
    pub fn plan(
        target: &Workspace,
        spans: &[Span],
        content: &dyn ContentStore,
    ) -> io::Result<Self> {
        let mut merge = Self::default();
        for net in net(spans.iter().filter(|span| span.author != Author::Coverage), content)? {
            let conflict = merge.add(target, &net.change, content)?;
            merge.conflicts.extend(conflict.map(|conflict| (net.change.path, conflict)));
        }
        let (mut plan, mut conflicts) = (merge.plan.without_obstructed(target)?, merge.conflicts);
        let obstructed = std::mem::take(&mut plan.left_alone).into_keys();
        conflicts.extend(obstructed.map(|path| (path, Conflict::Obstructed)));
        Ok(Self { plan, conflicts })
    }

    fn add(
        &mut self,
        target: &Workspace,
        change: &Change,
        content: &dyn ContentStore,
    ) -> io::Result<Option<Conflict>> {
        let &Change { ref path, before, after } = change;
        let found = target.entry_at(path)?;
        // A directory keeps the mode that the user has given it.
        let is = |other| found == other || is_directory(found) && is_directory(other);
        let is_file = |entry: &Entry| entry.kind == Kind::File;
        let (wanted, conflict) = match (found, after) {
            _ if is(after) || is_directory(before) && is_directory(after) => return Ok(None),
            _ if before.iter().chain(&after).any(|entry| !entry.is_kept()) => {
                return Ok(Some(Conflict::NotKept));
            }
            _ if is(before) => (after, None),
            (Some(yours), Some(runs)) if [yours, runs].iter().chain(&before).all(is_file) => {
                let bytes =
                    target.read_bytes(&Place::Inside(path.clone())).map_err(io::Error::other)?;
                // These bytes may be newer than `found`, in which case applying the step detects the change and fails.
                content.put(&bytes)?;
                match join(before, (yours, &bytes), runs, content)? {
                    Some((joined, conflict)) => (Some(joined), conflict),
                    None => return Ok(Some(Conflict::Whole)),
                }
            }
            _ => return Ok(Some(Conflict::Whole)),
        };
        if wanted.is_some() && !self.plan.will_have_parent(target, path)? {
            return Ok(Some(Conflict::Obstructed));
        }
        if wanted != found {
            self.plan.steps.insert(path.clone(), RestoreStep::in_tree(found, wanted));
        }
        Ok(conflict)
    }
}

/// A file with both sides' changes, unless it is not made of lines. Its mode is merged apart from its content.
fn join(
    base: Option<Entry>,
    (yours, your_bytes): (Entry, &[u8]),
    runs: Entry,
    content: &dyn ContentStore,
) -> io::Result<Option<(Entry, Option<Conflict>)>> {
    let mode = if base.is_some_and(|base| base.mode != runs.mode) { runs.mode } else { yours.mode };
    let is_unchanged = |side: Entry| base.is_some_and(|base| base.sha256 == side.sha256);
    if is_unchanged(runs) || yours.sha256 == runs.sha256 {
        return Ok(Some((Entry { mode, ..yours }, None)));
    }
    if is_unchanged(yours) {
        return Ok(Some((Entry { mode, ..runs }, None)));
    }
    let base_bytes = base.map(|base| content.get(base.sha256)).transpose()?.unwrap_or_default();
    let sides = [&base_bytes[..], your_bytes, &content.get(runs.sha256)?[..]];
    if sides.iter().any(|side| side.len() as u64 > LARGEST_MERGED || side.contains(&0)) {
        return Ok(None);
    }
    let (mut merge, mut bytes) = (TextMerge::from_lines(sides[0], sides[1], sides[2]), Vec::new());
    merge.labels("start", "yours", "the run's").to_writer(&mut bytes)?;
    let joined = Entry::new(Kind::File, content.put(&bytes)?, mode);
    Ok(Some((joined, merge.is_conflicted().then_some(Conflict::Lines))))
}

fn is_directory(entry: Option<Entry>) -> bool {
    entry.is_some_and(|entry| entry.is_directory())
}
