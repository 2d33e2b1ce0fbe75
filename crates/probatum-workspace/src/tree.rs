//! Snapshots a project. Tools are never trusted to report what they changed.

mod changes;
mod copy_checkout;
mod coverage;
mod edited_snapshot;
mod listing;
mod outside_tree;
mod project_size;
mod revision;
mod scan;
mod scanned;
mod select_changes;
mod stat_cache;
mod untouched_directories;
mod view;

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

pub use changes::{Change, changes, changes_by_anyone, changes_by_others};
pub(crate) use changes::{NetChange, net, status};
pub use copy_checkout::{is_dependency_or_cache, relocate, replicate};
use coverage::Coverage;
pub use edited_snapshot::edit_snapshot;
pub use listing::{Entry, Kind};
pub(crate) use listing::{StoredPath, pairs};
pub(crate) use outside_tree::TreeBoundary;
use parking_lot::{Mutex, RwLock};
use probatum_core::{Body, Cancel, ContentStore, RunState, Snapshot};
pub use revision::Revision;
use scan::{ScanFindings, TreeWalk};
use scanned::{ScannedDirectory, ScannedEntry};
pub use select_changes::partial_snapshot;
use stat_cache::StatCache;
use untouched_directories::UntouchedDirectories;
pub use view::{FilledView, Placement, ViewPlan};

use crate::watch::Watch;
use crate::{Workspace, os, parallel};

/// How far a scan trusts file times, and who made the new files.
#[derive(Clone, Copy)]
pub enum ScanMode<'a> {
    /// Hashes only the files whose stamps have changed. In a large project, looks only where the watcher saw a change.
    Quick,
    /// Walks in full, and also hashes every file that changed during the run: a write through a mapping can leave a stamp as it was.
    Thorough,
    /// As `Thorough`, with nothing of the run's but a check having run since the last scan. It tells which paths the
    /// check wrote.
    AfterCheck(&'a (dyn Fn(&Path) -> bool + Sync)),
}

/// The files that one snapshot holds.
pub struct SnapshotFiles(ScannedDirectory);

impl SnapshotFiles {
    /// An empty directory counts.
    pub(crate) fn entry(&self, path: &Path) -> Option<Entry> {
        self.0.node(path).filter(|node| node.covered).map(|node| node.entry)
    }
}

/// Every file of a stored snapshot.
pub fn files_in(
    snapshot: Snapshot,
    content: &dyn ContentStore,
) -> io::Result<Vec<(PathBuf, Entry)>> {
    let mut files = Vec::new();
    let mut note = |path, file: &ScannedEntry| files.push((path, file.entry));
    ScannedDirectory::load(snapshot, content)?.visit_files(Path::new(""), &mut note);
    Ok(files)
}

/// Follows one project's tree through one run.
pub struct TreeTracker {
    coverage: Coverage,
    /// Until the first scan has read the rules: git's global excludes file, if there is one.
    survey_due: Option<Option<PathBuf>>,
    began: SystemTime,
    walked: SystemTime,
    notes: ScanFindings,
    first: Option<ScannedDirectory>,
    latest: Option<ScannedDirectory>,
    is_large: bool,
    /// Has watched every directory of `latest` since before that directory was listed.
    watch: Option<Watch>,
    can_watch: bool,
    untouched_directories: UntouchedDirectories,
    /// What the next scan looks at, beside what the watcher names.
    reconsidered: BTreeSet<PathBuf>,
    was_walked_in_full: bool,
    trusts_earlier_runs: bool,
    /// It stands for a snapshot, and no longer follows the project.
    is_fixed: bool,
}

impl TreeTracker {
    /// Its first scan fixes the ignore rules. `user_ignores` is git's global excludes file.
    pub fn new(workspace: &Workspace, user_ignores: Option<&Path>) -> Self {
        let survey_due = Some(user_ignores.map(Path::to_owned));
        Self { survey_due, ..Self::with(workspace, Coverage::unsurveyed(workspace.root())) }
    }

    /// Goes by the rules that [`Self::store_coverage`] kept, here or on another machine.
    pub fn under(workspace: &Workspace, rules: &[u8]) -> io::Result<Self> {
        Ok(Self::with(workspace, Coverage::parse(workspace.root(), rules)?))
    }

    fn with(workspace: &Workspace, coverage: Coverage) -> Self {
        Self {
            coverage,
            survey_due: None,
            began: SystemTime::now(),
            walked: SystemTime::now(),
            notes: ScanFindings::default(),
            first: None,
            latest: None,
            is_large: project_size::is_large(workspace.root()),
            watch: None,
            can_watch: true,
            untouched_directories: UntouchedDirectories::default(),
            reconsidered: BTreeSet::new(),
            was_walked_in_full: true,
            trusts_earlier_runs: true,
            is_fixed: false,
        }
    }

    /// Goes on from a run's last snapshot, under the rules that it fixed. `None` if it has none.
    pub fn recall(
        workspace: &Workspace,
        state: &RunState,
        content: &dyn ContentStore,
    ) -> io::Result<Option<Self>> {
        let Some(coverage) = state.timeline.coverage else { return Ok(None) };
        let load = |snapshot: Option<Snapshot>| {
            snapshot.map(|snapshot| ScannedDirectory::load(snapshot, content)).transpose()
        };
        let time = |ms: i64| SystemTime::UNIX_EPOCH + Duration::from_millis(ms.unsigned_abs());
        Ok(Some(Self {
            began: time(state.started_ms),
            walked: time(state.latest_ms),
            first: load(state.timeline.first)?,
            latest: load(state.timeline.latest)?,
            ..Self::under(workspace, &content.get(coverage.sha256)?)?
        }))
    }

    /// Whether a full walk takes long enough to be worth threads, a watcher and a cache.
    pub fn is_large(&self) -> bool {
        self.is_large
    }

    /// Whether the last scan did without the watcher.
    pub fn was_walked_in_full(&self) -> bool {
        self.was_walked_in_full
    }

    /// Makes the first scan ignore the stat cache and read every file. Where writes are not intercepted, only that
    /// shows that the store's copies are sound.
    pub fn distrust_earlier_runs(&mut self) {
        self.trusts_earlier_runs = false;
    }

    /// From now on, every scan finds `snapshot`, whatever the project holds.
    pub fn fix_at(&mut self, snapshot: Snapshot, content: &dyn ContentStore) -> io::Result<()> {
        (self.latest, self.is_fixed) = (Some(ScannedDirectory::load(snapshot, content)?), true);
        (self.watch, self.notes.backdated) = Default::default();
        Ok(())
    }

    /// The files of `snapshot`, which is nearly always that of the last scan.
    pub fn files_of(
        &self,
        snapshot: Snapshot,
        content: &dyn ContentStore,
    ) -> io::Result<SnapshotFiles> {
        let latest = self.latest.clone().filter(|latest| latest.snapshot == snapshot);
        latest.map_or_else(|| ScannedDirectory::load(snapshot, content), Ok).map(SnapshotFiles)
    }

    /// Hashes the project and keeps whatever content is new. Once `cancel` is raised, a file that is too large to
    /// keep is not read either.
    pub fn scan(
        &mut self,
        workspace: &Workspace,
        content: &dyn ContentStore,
        scan: ScanMode<'_>,
        cancel: &Cancel,
    ) -> io::Result<Snapshot> {
        if let Some(fixed) = self.latest.as_ref().filter(|_| self.is_fixed) {
            return Ok(fixed.snapshot);
        }
        let uses_stamps = self.is_large && self.notes.entries == 0 && self.trusts_earlier_runs;
        let survey_due = self.survey_due.take();
        let mut survey =
            || survey_due.iter().for_each(|ignores| self.coverage.survey(ignores.as_deref()));
        let stored = OnceCell::<Vec<u8>>::new();
        let recall = || {
            let found = content.recall_stamps(workspace.root())?;
            io::Result::Ok(found.map(|found| StatCache::parse(stored.get_or_init(|| found))))
        };
        let stamps = if uses_stamps {
            parallel::beside(survey, recall).1?
        } else {
            survey();
            None
        };
        let settled = uses_stamps
            .then(|| stat_cache::dependable_before(&workspace.dir, self.began, stamps.is_none()))
            .flatten();
        // A failed scan drops the watch, since the events that it consumed are lost.
        let reconsidered = self.reconsidered.clone();
        let (watch, changed) = self.consult_watch(scan);
        let walk = TreeWalk {
            coverage: RwLock::new(&mut self.coverage),
            content,
            first: self.first.as_ref(),
            scan,
            now: SystemTime::now(),
            began: self.began,
            previous_walk: self.walked,
            stamps: stamps.unwrap_or_default(),
            watch: watch.as_ref(),
            changed: changed.as_ref(),
            reconsidered: &reconsidered,
            notes: Mutex::default(),
            cancel,
        };
        let go = || walk.root(&workspace.dir, self.latest.as_ref());
        let root = match &changed {
            Some(changed) if changed.is_empty() => self.latest.clone().map_or_else(go, Ok)?,
            Some(changed) if changed.len() < project_size::MANY_ENTRIES => go()?,
            _ if self.is_large => parallel::spread(go)?,
            _ => go()?,
        };
        let (now, notes) = (walk.now, walk.notes.into_inner());
        let has_new_link =
            changed.is_some() && !notes.unwatchable.is_subset(&self.notes.unwatchable);
        let is_worth_keeping = project_size::is_much_to_read(notes.files_read, notes.bytes_read);
        self.can_watch &= !notes.has_unwatched_directory;
        self.watch = watch.filter(|_| self.can_watch);
        (self.walked, self.was_walked_in_full) = (now, changed.is_none());
        self.merge_findings(notes);
        self.first.get_or_insert_with(|| root.clone());
        let snapshot = self.latest.insert(root).snapshot;
        if let Some(settled) = settled.filter(|_| is_worth_keeping) {
            // A failure to save the stat cache only slows the next run.
            self.keep_stamps(workspace, settled, content).ok();
        }
        if has_new_link {
            // A file has hard links at unknown paths, so the next scan must look everywhere.
            self.reconsidered.insert(PathBuf::new());
            return self.scan(workspace, content, scan, cancel);
        }
        Ok(snapshot)
    }

    /// The watch for this scan, and the entries to look at if it need not look at all.
    fn consult_watch(&mut self, scan: ScanMode<'_>) -> (Option<Watch>, Option<BTreeSet<PathBuf>>) {
        let mut changed = std::mem::take(&mut self.reconsidered);
        let Some(mut watch) = self.watch.take() else {
            return ((self.is_large && self.can_watch).then(Watch::new).flatten(), None);
        };
        let trusts_watch = matches!(scan, ScanMode::Quick) && !changed.contains(Path::new(""));
        let seen = watch.changes().filter(|_| trusts_watch);
        let changed = seen.map(|seen| {
            changed.extend(seen.into_iter().chain(self.notes.unwatchable.iter().cloned()));
            changed
        });
        (Some(watch), changed)
    }

    /// Adds a partial walk's findings to the earlier ones. A full walk's replace them.
    fn merge_findings(&mut self, mut notes: ScanFindings) {
        notes.backdated.append(&mut self.notes.backdated);
        if self.was_walked_in_full {
            self.is_large |= notes.entries > project_size::MANY_ENTRIES;
            self.notes = notes;
        } else {
            self.notes.repositories.append(&mut notes.repositories);
            (self.notes.backdated, self.notes.unwatchable) = (notes.backdated, notes.unwatchable);
        }
    }

    /// Saves the stat cache for the files that have not changed since `settled`.
    fn keep_stamps(
        &self,
        workspace: &Workspace,
        settled: SystemTime,
        content: &dyn ContentStore,
    ) -> io::Result<()> {
        let mut files = Vec::new();
        self.visit_files(|path, node| {
            let stamp = node.stamp.filter(|stamp| node.covered && stamp.is_settled_at(settled));
            files.extend(stamp.map(|stamp| (path, stamp, node.entry.sha256)));
        });
        stat_cache::keep(workspace.root(), &files, content)
    }

    fn visit_files(&self, mut visit: impl FnMut(PathBuf, &ScannedEntry)) {
        self.latest.iter().for_each(|root| root.visit_files(Path::new(""), &mut visit));
    }

    /// Makes sure that a file which a tool is about to write is covered. Returns whether it was not.
    pub fn cover(&mut self, path: &Path) -> bool {
        !self.coverage.covers(path) && self.pin(path)
    }

    /// Has the next scan read `path`, whatever the watcher and its stamp say.
    pub fn reconsider(&mut self, path: &Path) {
        self.reconsidered.insert(path.to_owned());
    }

    /// Covers `path` and all below it for good, even if a check makes it. Returns whether it was not pinned before.
    pub fn pin(&mut self, path: &Path) -> bool {
        self.reconsider(path);
        self.coverage.pin(path)
    }

    /// Leaves a file out for as long as it is as the last scan found it, unless it is pinned.
    pub fn pass_over(&mut self, path: &Path) {
        if let Some(entry) = self.entry(path) {
            self.reconsider(path);
            self.coverage.credit_check(path, entry.sha256);
        }
    }

    /// Leaves the file out once a check has next rewritten it.
    pub fn expect_from_check(&mut self, path: &Path) {
        self.coverage.credit_check(path, probatum_core::Digest::of("no check has written it yet"));
    }

    /// The files that a check made, and that the last scan found with other content.
    pub fn remade(&self) -> Vec<PathBuf> {
        let made = self.coverage.paths_made_by_checks();
        made.filter(|path| self.entry(path).is_some()).map(Path::to_owned).collect()
    }

    /// Keeps the rules that say which files the tree covers.
    pub fn store_coverage(&self, content: &dyn ContentStore) -> io::Result<Body> {
        content.put(&serde_json::to_vec(&self.coverage)?)
    }

    /// The files that a tree of `root` would cover, and the topmost paths that it would leave out. Nothing is read.
    pub fn list(root: &Path, user_ignores: Option<&Path>) -> (Vec<PathBuf>, Vec<PathBuf>) {
        let mut coverage = Coverage::unsurveyed(root);
        coverage.survey(user_ignores);
        let (mut files, mut left_out) = (Vec::new(), Vec::new());
        let mut directories = vec![(PathBuf::new(), coverage::CoverageLevel::ByRules)];
        while let Some((directory, reach)) = directories.pop() {
            let entries = std::fs::read_dir(root.join(&directory)).into_iter().flatten().flatten();
            for entry in entries.filter(|entry| entry.file_name() != ".git") {
                let (path, is_dir) = (
                    directory.join(entry.file_name()),
                    entry.file_type().is_ok_and(|it| it.is_dir()),
                );
                match coverage.reach(reach, &path, is_dir) {
                    None => left_out.push(path),
                    Some(reach) if is_dir => directories.push((path, reach)),
                    Some(_) => files.push(path),
                }
            }
        }
        (files, left_out)
    }

    /// Those of `files` that a commit would leave out, by the ignore rules as they are now.
    pub fn ignored_among<'a>(
        workspace: &Workspace,
        user_ignores: Option<&Path>,
        files: impl Iterator<Item = &'a Path>,
    ) -> Vec<&'a Path> {
        let mut coverage = Coverage::unsurveyed(workspace.root());
        coverage.survey(user_ignores);
        files.filter(|file| !coverage.covers(file)).collect()
    }

    /// Some of the topmost paths that were passed over, at the start or by the last scan: ignored files, caches, and
    /// what only a check made.
    pub fn left_out(&self) -> BTreeSet<PathBuf> {
        let at_start = self.coverage.left_out.iter().map(|name| &name.0);
        at_start.chain(&self.notes.left_out).cloned().collect()
    }

    /// What the rules left out at the start, and is no longer there.
    pub fn left_out_and_gone(&self, workspace: &Workspace) -> Vec<PathBuf> {
        let left_out = self.coverage.left_out.iter().map(|name| name.0.clone());
        left_out.filter(|path| workspace.dir.symlink_metadata(path).is_err()).collect()
    }

    /// Where the last scan came upon what may be a git repository. It names none in an ignored directory.
    pub fn repositories(&self) -> Vec<PathBuf> {
        self.notes.repositories.iter().cloned().collect()
    }

    /// What the last scan found at `path`.
    pub fn entry(&self, path: &Path) -> Option<Entry> {
        self.latest.as_ref()?.entry(path)
    }

    /// The files that the last scan found, as far as they are `wanted`.
    pub fn files(&self, wanted: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
        let mut found = Vec::new();
        self.visit_files(|path, _| found.extend(wanted(&path).then_some(path)));
        found
    }

    /// Gives the present time to each file that was replaced by one with an older time. Cargo and make go by
    /// times, and would take what they built from the other content for fresh.
    pub fn touch_backdated(&mut self, workspace: &Workspace) {
        for path in std::mem::take(&mut self.notes.backdated) {
            // It may be gone, or a link.
            os::touch(&workspace.dir, &path).ok();
        }
    }
}
