//! Turns the logs' [`LoggedWrites`] into a [`WriteSet`], and moves the content that they kept to lasting storage.

use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use probatum_writelog::{FileKind, GitPart, Stamp, is_installed};

use super::logged_writes::{PathHistory, PathState, PendingPath, WriteInterval};
use super::{
    LogProgress, LoggedWrites, PathArea, PathWrite, UnscannedVersions, WriteSet, heads, ref_changes,
};
use crate::tree::{StoredPath, TreeBoundary};
use crate::version::{KeptContent, KeptContentStore, PathVersion, are_same, hash_of, staged_in};
use crate::{LARGEST_FILE, SnapshotFiles, TreeTracker, Workspace};

/// Up to this many paths are hashed and stored. Beyond it, as in an install, their sizes and times stand for them.
const MOST_READ: usize = 1000;
/// File times move in ticks.
const TICK: Duration = Duration::from_millis(50);

pub struct WriteCollector<'a> {
    pub workspace: &'a Workspace,
    pub archive: KeptContentStore<'a>,
    /// The tracker, after the scan that these writes are recorded with.
    pub tracker: &'a TreeTracker,
    /// The last snapshot on record, and when that was taken.
    pub last: &'a SnapshotFiles,
    pub last_taken: SystemTime,
}

/// A path that has changed, or that a running writer has open.
pub(super) struct TouchedPath<'a> {
    pub path: &'a Path,
    pub history: &'a PathHistory,
    pub area: PathArea,
    /// The state at the end of each write interval.
    pub ends: Vec<PathState>,
    now: Option<Stamp>,
}

pub struct CollectedWrites {
    pub set: WriteSet,
    /// Absent where it need not be recorded.
    pub progress: Option<LogProgress>,
    pub interim: UnscannedVersions,
}

impl LoggedWrites {
    /// Has the next scan read each file of the tree that was touched.
    pub fn mark_for_rescan(&self, tracker: &mut TreeTracker) {
        let mut boundary = tracker.boundary();
        let is_covered = |path: &&Path| {
            self.scope.git_path(path).is_none() && boundary.left_out_from(path, false).is_none()
        };
        let touched =
            Vec::from_iter(self.paths().filter(|_| self.unseen.is_empty()).filter(is_covered));
        touched.into_iter().for_each(|path| tracker.reconsider(path));
    }

    /// Adds the new paths to each log whose writes were not intercepted.
    fn add_new_paths(&mut self) {
        let has_ended = |log: &usize| self.logs[*log].ended.is_some();
        let ended = BTreeSet::from_iter(self.unseen.iter().copied().filter(has_ended));
        for (path, _) in (!ended.is_empty()).then(|| self.scope.walk()).into_iter().flatten() {
            self.paths.entry(path).or_insert_with(|| PathHistory {
                stretches: vec![WriteInterval::default()],
                open_in: ended.clone(),
            });
        }
    }
}

impl WriteCollector<'_> {
    pub fn take(&self, activity: &mut LoggedWrites) -> io::Result<CollectedWrites> {
        activity.add_new_paths();
        let activity = &*activity;
        let mut set = WriteSet { is_unseen: !activity.unseen.is_empty(), ..WriteSet::default() };
        let candidates = self.candidates(activity, &mut set.rebuilt);
        let stretches = activity.paths.values().filter_map(|history| history.stretches.first());
        set.first_began = stretches.map(|first| first.began).min().unwrap_or(0);
        let reads_content = candidates.len() <= MOST_READ;
        let is_living = |log: &usize| activity.logs[*log].ended.is_none();
        let has_living = activity.logs.iter().any(|log| log.ended.is_none());

        let mut carried =
            Vec::from_iter(activity.settled_earlier.values().filter(|_| has_living).cloned());
        let mut interim = UnscannedVersions::default();
        for candidate in &candidates {
            let TouchedPath { path, history, area, .. } = *candidate;
            let open_in = history.open_in.iter().copied().filter(is_living);
            let open_in = BTreeSet::from_iter(open_in.map(|log| activity.logs[log].name.clone()));
            let is_carried =
                has_living && (!open_in.is_empty() || reads_content && !is_installed(path));
            let mut writes = Vec::new();
            if !self.is_left_to_tree(activity, candidate, &mut interim)? {
                for (stretch, after) in history.stretches.iter().zip(&candidate.ends) {
                    writes.extend(self.write(candidate, stretch, after, reads_content)?);
                }
            }
            if is_carried {
                let stamp = candidate.ends.last().and_then(|after| after.found);
                let version = self.version_to_carry(candidate, writes.last())?;
                let is_of_use =
                    !open_in.is_empty() || version.as_ref().is_some_and(|it| it.kept.is_some());
                if is_of_use {
                    carried.push(PendingPath {
                        path: StoredPath(path.to_owned()),
                        stamp,
                        version,
                        open_in,
                    });
                }
            }
            let first = history.stretches.first().filter(|it| it.began > 0);
            if let (PathArea::Git(_), Some(first)) = (area, first) {
                set.began = if set.began == 0 { first.began } else { set.began.min(first.began) };
            }
            set.writes.append(&mut writes);
        }
        set.refs = ref_changes::among(&set.writes, self.workspace, self.archive)?;
        set.heads = heads::left_by(&set, self.workspace);

        let has_moved =
            |log: &super::WriterLog| log.ended.is_none() && activity.has_news(&log.name);
        let is_due = !set.writes.is_empty() || activity.logs.iter().any(has_moved);
        let progress = is_due.then(|| LogProgress { offsets: activity.offsets.clone(), carried });
        Ok(CollectedWrites { set, progress, interim })
    }

    fn candidates<'a>(
        &self,
        activity: &'a LoggedWrites,
        rebuilt: &mut BTreeSet<StoredPath>,
    ) -> Vec<TouchedPath<'a>> {
        let (mut boundary, mut stamp) = (self.tracker.boundary(), activity.scope.stamper());
        let mut candidates = Vec::new();
        // The order of paths, with each parsed only once.
        let mut paths = Vec::from_iter(&activity.paths);
        paths.sort_by_cached_key(|(path, _)| {
            path.as_os_str().as_encoded_bytes().split(|byte| *byte == b'/').collect::<Vec<_>>()
        });
        for (path, history) in paths {
            let now = stamp(path);
            let is_as_written = now.is_ok()
                && activity.is_unchanged_since_its_writers(self.workspace, path, history);
            let now = now.unwrap_or_default();
            let stamped = |found| PathState { found, ..PathState::default() };
            let end = |stretch: &WriteInterval| match (&stretch.after, stretch.before.found) {
                (Some(after), _) => after.clone(),
                (None, _) if is_as_written => stamped(now),
                // A directory's times move whenever a file in it does, so they cannot show that it is someone else's.
                (None, _)
                    if activity.unseen.is_empty()
                        && now.is_some_and(|it| it.kind == FileKind::Directory) =>
                {
                    stamped(now)
                }
                // Someone changed it after its writer was killed. Nothing can match this, so undo meets a conflict.
                (None, Some(before)) if now != Some(before) && activity.unseen.is_empty() => {
                    stamped(Some(Stamp { modified: -1, ..before }))
                }
                (None, found) => stamped(found),
            };
            let ends = Vec::from_iter(history.stretches.iter().map(end));
            let is_open = history.open_in.iter().any(|&log| activity.logs[log].ended.is_none());
            let is_untouched = |(stretch, after): (&WriteInterval, &PathState)| {
                stretch.before.found == after.found
                    && !stretch.is_shared()
                    && !self.may_differ_unnoticed(path, stretch)
            };
            let is_untouched = history.stretches.iter().zip(&ends).all(is_untouched);
            if is_untouched && !is_open {
                continue;
            }
            let area = match activity.scope.git_path(path) {
                Some(git) => PathArea::Git(git),
                None => area_outside_git(&mut boundary, path, history.stamps(&ends)),
            };
            match (area, activity.scope.rebuilt_directory(path)) {
                (PathArea::Ignored(_), Some(directory)) => {
                    rebuilt.extend((!is_untouched).then(|| StoredPath(directory.to_owned())))
                }
                _ => candidates.push(TouchedPath { path, history, area, ends, now }),
            }
        }
        candidates
    }

    /// A program can write a file and then give it its old time back.
    fn may_differ_unnoticed(&self, path: &Path, stretch: &WriteInterval) -> bool {
        let time = |nanos: i64| UNIX_EPOCH + Duration::from_nanos(nanos.unsigned_abs());
        let began = time(stretch.began);
        stretch.before.kept.is_some()
            && stretch.before.found.is_some_and(|found| {
                time(found.modified) + TICK > began
                    || self.workspace.has_changed_since(path, began - TICK)
            })
    }

    /// The name of the file that holds a state's content, unless that file has been written since.
    pub(super) fn intact<'a>(&self, moment: &'a PathState) -> Option<&'a str> {
        let (found, name) = (moment.found?, moment.kept.as_deref()?);
        self.archive.is_intact(name, found.bytes, found.modified).then_some(name)
    }

    /// Opens a state's content, if it is still available.
    fn open(&self, candidate: &TouchedPath<'_>, moment: &PathState) -> Option<Box<dyn Read>> {
        match self.intact(moment) {
            Some(name) => Some(Box::new(self.archive.open(name).ok()?)),
            None if moment.found == candidate.now => self
                .workspace
                .open_content(candidate.path, PathVersion::from(moment.found?).kind)
                .ok(),
            None => None,
        }
    }

    fn write(
        &self,
        candidate: &TouchedPath<'_>,
        stretch: &WriteInterval,
        after: &PathState,
        reads_content: bool,
    ) -> io::Result<Option<PathWrite>> {
        let (before, is_shared) = (&stretch.before, stretch.is_shared());
        let shown = |moment: &PathState| moment.found.map(|found| Stamp { inode: 0, ..found });
        let look_alike = shown(before) == shown(after);
        if look_alike && !is_shared && !self.have_other_content(candidate, before, after) {
            return Ok(None);
        }
        let part = candidate.area.part();
        let is_worth_reading = |found: Stamp| match part {
            _ if look_alike || found.kind == FileKind::Link => true,
            Some(GitPart::Objects) => false,
            Some(GitPart::Refs | GitPart::Index | GitPart::State) => true,
            _ => reads_content && found.bytes <= LARGEST_FILE,
        };
        let describe = |moment: &PathState| {
            let found = moment.found?;
            let mut version = PathVersion::from(found);
            if found.kind != FileKind::Directory && is_worth_reading(found) {
                let content = || self.open(candidate, moment);
                version.sha256 = content().and_then(hash_of);
                if part == Some(GitPart::Index) {
                    version.staged = content().and_then(staged_in);
                }
            }
            Some(version)
        };
        // What is at the path now is never the content from before, whatever its stamp says.
        let mut old = match self.intact(before) {
            Some(_) => describe(before),
            None => before.version.clone().or(before.found.map(PathVersion::from)),
        };
        let mut new = describe(after);
        if !are_same(old.as_ref(), new.as_ref()) {
            if let Some((old, name)) = old.as_mut().zip(self.intact(before)) {
                self.keep(candidate, old, name)?;
            }
            // A ref's value is read from either side.
            let is_ref =
                part == Some(GitPart::Refs) || part.is_some() && candidate.path.ends_with("HEAD");
            if let Some(new) = new.as_mut().filter(|new| is_ref && !new.is_directory())
                && let Some(mut content) = self.open(candidate, after)
            {
                new.kept = Some(self.archive.store(&mut content)?.1);
            }
        }
        let path = StoredPath(candidate.path.to_owned());
        Ok(Some(PathWrite { path, area: candidate.area, before: old, after: new, is_shared }))
    }

    fn have_other_content(
        &self,
        candidate: &TouchedPath<'_>,
        before: &PathState,
        after: &PathState,
    ) -> bool {
        let Some(name) = self.intact(before) else { return false };
        let real = self.workspace.root().join(candidate.path);
        let identity = |path: &Path| probatum_os::Identity::at(path).ok();
        if identity(&real) == identity(&self.archive.logs.path().join(name)) {
            return false;
        }
        let sides = self.archive.open(name).ok().zip(self.open(candidate, after));
        sides.is_some_and(|(old, new)| !are_equal(old, new).unwrap_or(false))
    }

    /// Keeps a log's content for good. A deleted file stays where the log has it, at no cost. A copy goes into the
    /// store, which deduplicates it.
    fn keep(
        &self,
        candidate: &TouchedPath<'_>,
        version: &mut PathVersion,
        name: &str,
    ) -> io::Result<()> {
        let file = self.archive.logs.path().join(name);
        let is_copy = name.contains("/copy-");
        let stays = candidate.area.part() == Some(GitPart::Objects)
            || !is_copy
                && (version.bytes > LARGEST_FILE
                    || version.sha256.is_none() && probatum_os::is_only_name(&file));
        match self.archive.open(name).ok().filter(|_| !stays) {
            Some(mut content) => {
                let (sha256, kept) = self.archive.store(&mut content)?;
                version.kept = Some(kept);
                version.sha256 =
                    version.sha256.or((version.bytes <= LARGEST_FILE).then_some(sha256));
            }
            None => version.kept = Some(KeptContent::File(self.archive.logs.retain(name)?)),
        }
        Ok(())
    }

    /// The current version of a path that a running writer has touched, with its content, so that an undo can return to
    /// this scan.
    fn version_to_carry(
        &self,
        candidate: &TouchedPath<'_>,
        write: Option<&PathWrite>,
    ) -> io::Result<Option<PathVersion>> {
        let (last, after) = (candidate.history.stretches.last(), candidate.ends.last());
        let Some((last, after)) = last.zip(after) else { return Ok(None) };
        let version = write.map_or(after.found.map(PathVersion::from), |write| write.after.clone());
        let Some(mut version) = version else { return Ok(None) };
        let is_in_tree = candidate.area == PathArea::Tree && version.bytes <= LARGEST_FILE;
        if version.is_directory() || is_in_tree || version.kept.is_some() {
            return Ok(Some(version));
        }
        match (write, self.intact(&last.before)) {
            // It is open and unchanged, so what the log kept is still the content that a write would replace.
            (None, Some(name)) => self.keep(candidate, &mut version, name)?,
            (None, None) if last.before.version.is_some() => {
                return Ok(last.before.version.clone());
            }
            _ if version.bytes > LARGEST_FILE || is_installed(candidate.path) => {}
            _ => {
                if let Some(mut content) = self.open(candidate, after) {
                    let (sha256, kept) = self.archive.store(&mut content)?;
                    (version.sha256, version.kept) = (Some(sha256), Some(kept));
                }
            }
        }
        Ok(Some(version))
    }
}

fn area_outside_git(
    boundary: &mut TreeBoundary<'_>,
    path: &Path,
    stamps: impl Iterator<Item = Stamp>,
) -> PathArea {
    let kinds = BTreeSet::from_iter(stamps.map(|found| found.kind == FileKind::Directory));
    let left_out = kinds.into_iter().find_map(|is_dir| boundary.left_out_from(path, is_dir));
    left_out.map_or(PathArea::Tree, PathArea::Ignored)
}

fn are_equal(one: impl Read, other: impl Read) -> io::Result<bool> {
    let (mut one, mut other) =
        (BufReader::with_capacity(1 << 16, one), BufReader::with_capacity(1 << 16, other));
    loop {
        let (these, those) = (one.fill_buf()?, other.fill_buf()?);
        let count = these.len().min(those.len());
        if count == 0 || these[..count] != those[..count] {
            return Ok(these.is_empty() && those.is_empty());
        }
        one.consume(count);
        other.consume(count);
    }
}
