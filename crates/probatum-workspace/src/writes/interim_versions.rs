//! Finds the files of the tree that both the run and someone else changed between two snapshots.

use std::io::{self, Read};
use std::path::PathBuf;
use std::time::{Duration, UNIX_EPOCH};

use probatum_core::{ContentStore, Snapshot};
use probatum_writelog::FileKind;

use super::collector::TouchedPath;
use super::logged_writes::{PathState, WriteInterval};
use super::{LoggedWrites, PathArea, WriteCollector};
use crate::version::PathVersion;
use crate::{Entry, Kind, LARGEST_FILE, edit_snapshot};

/// Versions of files that came and went between two scans.
#[derive(Default)]
pub struct InterimVersions(Vec<(PathBuf, Option<Entry>)>);

impl InterimVersions {
    pub fn put_into(&self, base: Snapshot, content: &dyn ContentStore) -> io::Result<Snapshot> {
        let files = Vec::from_iter(self.0.iter().map(|(path, entry)| (path.as_path(), *entry)));
        if files.is_empty() { Ok(base) } else { edit_snapshot(base, files, content) }
    }
}

/// The versions of the tree's files that no scan saw.
#[derive(Default)]
pub struct UnscannedVersions {
    /// Other people's saves, which the run then replaced.
    pub saves: InterimVersions,
    /// What the run wrote, and someone else then replaced.
    pub own: InterimVersions,
}

impl WriteCollector<'_> {
    /// Whether the snapshots on either side hold all that undo needs.
    pub(super) fn is_left_to_tree(
        &self,
        activity: &LoggedWrites,
        candidate: &TouchedPath<'_>,
        interim: &mut UnscannedVersions,
    ) -> io::Result<bool> {
        let TouchedPath { path, history, area: PathArea::Tree, .. } = *candidate else {
            return Ok(false);
        };
        let (was, is) = (self.last.entry(path), self.tracker.entry(path));
        let is_unreadable = [was, is].iter().flatten().any(|entry| entry.kind == Kind::Unreadable);
        let is_beyond = |bytes| bytes > LARGEST_FILE || is_unreadable;
        let mut stamps = history.stamps(&candidate.ends);
        let is_beyond_tree = stamps.any(|it| it.kind == FileKind::File && is_beyond(it.bytes));
        if is_beyond_tree {
            return Ok(false);
        }

        let WriteInterval { began, before, .. } = &history.stretches[0];
        // Storing what the path has lost also mends a damaged copy of it.
        let lost = self.store_whole(before)?;
        let is_as_last_seen = match (before.found, was) {
            (Some(found), Some(Entry { kind, .. })) if found.kind == FileKind::Directory => {
                !matches!(kind, Kind::File | Kind::Link)
            }
            (Some(_), Some(was)) => lost.is_none_or(|lost| lost.sha256 == was.sha256),
            (found, was) => found.is_none() && was.is_none(),
        };
        // The last scan may have had this write in it already.
        let is_later = UNIX_EPOCH + Duration::from_nanos(began.unsigned_abs()) > self.last_taken;
        let follows_a_save = !is_as_last_seen && is_later;

        let is_as_left = activity.has_written(self.workspace, path);
        let is_in_sight = || activity.scope.stamper()(path).is_ok();
        match history.settled().filter(|_| !is_as_left && is_in_sight()) {
            Some(left) if left.found.is_none() => interim.own.0.push((path.to_owned(), None)),
            Some(left) => {
                let entry = self.store_whole(left)?;
                interim.own.0.extend(entry.map(|entry| (path.to_owned(), Some(entry))));
            }
            // The writer was killed, or made the directory unreadable, so the change cannot be attributed.
            None if !is_as_left => return Ok(true),
            None => {}
        }
        interim.saves.0.extend(lost.filter(|_| follows_a_save).map(|_| (path.to_owned(), lost)));
        let is_shared = history.stretches.len() > 1 || history.stretches[0].is_shared();
        Ok(is_as_left && !follows_a_save && !is_shared)
    }

    /// Stores the content of a moment as a snapshot would, if a log has kept it.
    fn store_whole(&self, moment: &PathState) -> io::Result<Option<Entry>> {
        let Some((name, found)) = self.intact(moment).zip(moment.found) else { return Ok(None) };
        let mut bytes = Vec::new();
        self.archive.open(name)?.read_to_end(&mut bytes)?;
        let sha256 = Some(self.archive.content.put(&bytes)?.sha256);
        Ok(Some(PathVersion { sha256, ..PathVersion::from(found) }.to_entry()))
    }
}
