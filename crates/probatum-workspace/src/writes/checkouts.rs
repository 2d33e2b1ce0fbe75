//! Tells a switch to another commit from work on the files.

use std::io;

use probatum_core::{ContentStore, Span};
use probatum_writelog::GitPart;

use super::WriteSet;
use crate::{Change, GitIndex, Workspace, changes};

/// Whether `HEAD` has moved to a commit that was there already, and every changed file is as git has it.
pub fn is_only_a_checkout(
    project: &Workspace,
    spans: &[Span],
    content: &dyn ContentStore,
) -> io::Result<bool> {
    let mut has_moved = false;
    for stored in spans.iter().filter_map(|span| span.writes) {
        for write in WriteSet::load(stored, content)?.writes {
            if write.area.part() == Some(GitPart::Objects) && write.before.is_none() {
                return Ok(false);
            }
            has_moved |= write.area.part().is_some() && write.path.0.ends_with("logs/HEAD");
        }
    }
    let Some(index) = has_moved.then(|| GitIndex::of(project)).flatten() else { return Ok(false) };
    let is_as_staged = |change: &Change| match change.after {
        Some(entry) => {
            content.get(entry.sha256).is_ok_and(|it| index.holds(&change.path, &it) == Some(true))
        }
        None => !index.has(&change.path),
    };
    let changed = changes(spans, content)?;
    Ok(!changed.is_empty() && changed.iter().all(is_as_staged))
}
