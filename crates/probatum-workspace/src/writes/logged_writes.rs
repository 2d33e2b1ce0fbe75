//! What the write logs have recorded since the last scan, path by path.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use probatum_core::{Body, ContentStore};
use probatum_writelog::{GitPart, LogDirectory, LogScope, Record, Stamp, nanos};
use serde::{Deserialize, Serialize};

use super::unseen_start::{FileListing, UnseenStart};
use crate::Workspace;
use crate::tree::StoredPath;
use crate::version::{PathVersion, are_alike};

/// One writer's log.
#[derive(Debug, Clone)]
pub struct WriterLog {
    pub name: String,
    /// A moment after which the writer changed nothing. Absent while it lives.
    pub ended: Option<SystemTime>,
}

impl WriterLog {
    fn ended_before(&self, moment: i64) -> bool {
        self.ended.is_some_and(|ended| nanos(ended) < moment)
    }
}

/// How far the write logs have been read, saved for the next scan.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LogProgress {
    /// How many bytes of each log have been taken in.
    pub(super) offsets: BTreeMap<String, u64>,
    /// The paths that running writers have touched. A writer keeps a path only once, so its state at this scan is saved
    /// here.
    pub(super) carried: Vec<PendingPath>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct PendingPath {
    pub path: StoredPath,
    pub stamp: Option<Stamp>,
    pub version: Option<PathVersion>,
    /// The logs whose writers may still be changing it.
    pub open_in: BTreeSet<String>,
}

impl LogProgress {
    pub fn load(stored: Body, content: &dyn ContentStore) -> io::Result<Self> {
        Ok(serde_json::from_slice(&content.get(stored.sha256)?)?)
    }

    pub fn store(&self, content: &dyn ContentStore) -> io::Result<Body> {
        content.put(&serde_json::to_vec(self)?)
    }
}

/// A path at one moment.
#[derive(Clone, Default)]
pub(super) struct PathState {
    pub found: Option<Stamp>,
    /// The file that holds its content.
    pub kept: Option<String>,
    /// The version that an earlier scan recorded.
    pub version: Option<PathVersion>,
}

/// A period in which the run was writing a path.
#[derive(Default)]
pub(super) struct WriteInterval {
    pub began: i64,
    pub before: PathState,
    /// Absent until its writers are done.
    pub after: Option<PathState>,
    /// One of its writers saw another at work.
    pub has_other_writer: bool,
    /// More than one of the run's own had the path open.
    pub has_own_writers: bool,
}

impl WriteInterval {
    /// Whether someone else wrote the file while the run had it open.
    pub(super) fn is_shared(&self) -> bool {
        self.has_other_writer && !self.has_own_writers
    }
}

#[derive(Default)]
pub(super) struct PathHistory {
    pub stretches: Vec<WriteInterval>,
    /// By their place in the list of logs.
    pub open_in: BTreeSet<usize>,
}

impl PathHistory {
    /// The state that its writers left, once they are done.
    pub(super) fn settled(&self) -> Option<&PathState> {
        self.stretches.last()?.after.as_ref()
    }

    /// If someone else changed the path after its writers were killed, an undo must return to that version.
    fn forget_killed_writers(&mut self, logs: &[WriterLog], found: Stamp) {
        let are_outdated = self.open_in.iter().all(|&log| logs[log].ended_before(found.modified));
        if let Some(last) =
            self.stretches.last_mut().filter(|it| are_outdated && it.after.is_none())
        {
            last.after = Some(PathState { found: last.before.found, ..PathState::default() });
            self.open_in.clear();
        }
    }

    /// What was found before each interval, and at `ends`.
    pub(super) fn stamps(&self, ends: &[PathState]) -> impl Iterator<Item = Stamp> {
        let befores = self.stretches.iter().map(|stretch| stretch.before.found);
        befores.chain(ends.iter().map(|end| end.found)).flatten()
    }
}

pub struct LoggedWrites {
    pub(super) directory: LogDirectory,
    pub(super) scope: LogScope,
    pub(super) logs: Vec<WriterLog>,
    /// The logs of writers whose writes are not intercepted.
    pub(super) unseen: BTreeSet<usize>,
    pub(super) unseen_start: Option<UnseenStart>,
    pub(super) paths: HashMap<PathBuf, PathHistory>,
    /// The paths that earlier scans carried over, and that nobody has touched since.
    pub(super) settled_earlier: BTreeMap<PathBuf, PendingPath>,
    pub(super) earlier_offsets: BTreeMap<String, u64>,
    pub(super) offsets: BTreeMap<String, u64>,
    /// Touched while the project was being scanned. The next scan records those writes.
    late: BTreeSet<PathBuf>,
}

impl LoggedWrites {
    pub fn read(
        directory: &LogDirectory,
        scope: LogScope,
        logs: Vec<WriterLog>,
        progress: LogProgress,
        last_scan: SystemTime,
    ) -> io::Result<Self> {
        let mut activity = Self {
            directory: directory.clone(),
            scope,
            logs,
            unseen: BTreeSet::new(),
            unseen_start: None,
            paths: HashMap::new(),
            settled_earlier: BTreeMap::new(),
            earlier_offsets: progress.offsets,
            offsets: BTreeMap::new(),
            late: BTreeSet::new(),
        };
        progress.carried.into_iter().for_each(|carried| activity.carry(carried));
        let mut unread = Vec::new();
        for (index, log) in activity.logs.iter().enumerate() {
            let from = activity.earlier_offsets.get(&log.name).copied().unwrap_or(0);
            let (mut read, mut end) = directory.read(&log.name, from)?;
            if let Some(listing) = FileListing::among(&read) {
                activity.unseen.insert(index);
                read.retain(|record| !listing.voids(record, last_scan));
                // The listing is read again when its writer has ended, to tell which files are new.
                end = if log.ended.is_none() { from } else { end };
            }
            activity.offsets.insert(log.name.clone(), end);
            unread.push(read);
        }
        activity.unseen_start = UnseenStart::of(&unread, activity.paths(), last_scan);
        let is_due =
            |log: usize| !activity.unseen.contains(&log) || activity.logs[log].ended.is_some();
        let mut records = Vec::new();
        for (log, read) in unread.into_iter().enumerate().filter(|(log, _)| is_due(*log)) {
            records.extend(read.into_iter().map(|record| (log, record)));
        }
        records.sort_by_key(|(_, record)| match record {
            Record::Before { at, .. }
            | Record::After { at, .. }
            | Record::OtherWriter { at, .. } => *at,
            Record::Unseen { .. } => 0,
        });
        records.into_iter().for_each(|(log, record)| activity.follow(log, record));
        Ok(activity)
    }

    fn carry(&mut self, carried: PendingPath) {
        let is_open = |(_, log): &(usize, &WriterLog)| carried.open_in.contains(&log.name);
        let open = self.logs.iter().enumerate().filter(is_open);
        let open_in = BTreeSet::from_iter(open.map(|(index, _)| index));
        if open_in.is_empty() {
            self.settled_earlier.insert(carried.path.0.clone(), carried);
            return;
        }
        let before = PathState { found: carried.stamp, kept: None, version: carried.version };
        let has_own_writers = open_in.len() > 1;
        let stretches = vec![WriteInterval { before, has_own_writers, ..WriteInterval::default() }];
        let history = PathHistory { stretches, open_in };
        self.paths.insert(carried.path.0, history);
    }

    fn follow(&mut self, log: usize, record: Record) {
        match record {
            Record::Before { path, at, found, kept } => {
                let path = PathBuf::from(path);
                let version =
                    self.settled_earlier.remove(&path).and_then(|carried| carried.version);
                let version = version
                    .filter(|known| are_alike(Some(known), found.map(PathVersion::from).as_ref()));
                let history = self.paths.entry(path).or_default();
                if let Some(found) = found {
                    history.forget_killed_writers(&self.logs, found);
                }
                history.open_in.insert(log);
                match history.stretches.last_mut() {
                    Some(last) if last.after.as_ref().is_none_or(|after| after.found == found) => {
                        last.after = None;
                        last.has_own_writers |= history.open_in.len() > 1;
                    }
                    _ => history.stretches.push(WriteInterval {
                        began: at,
                        before: PathState { found, kept, version },
                        ..WriteInterval::default()
                    }),
                }
            }
            Record::After { path, at, found, kept } => {
                let Some(history) = self.paths.get_mut(Path::new(&path)) else { return };
                // A killed writer logs no `After`, so a later writer's stands for it.
                history.open_in.retain(|&other| other != log && !self.logs[other].ended_before(at));
                let is_closed = history.open_in.is_empty();
                if let Some(last) = history.stretches.last_mut().filter(|_| is_closed) {
                    last.after = Some(PathState { found, kept, version: None });
                }
            }
            Record::OtherWriter { path, .. } => {
                let history = self.paths.get_mut(Path::new(&path));
                if let Some(last) = history.and_then(|history| history.stretches.last_mut()) {
                    last.has_other_writer = true;
                }
            }
            Record::Unseen { .. } => {}
        }
    }

    /// Comes after the scan, whose changes may have been logged since [`Self::read`].
    pub fn note_late_writes(&mut self) -> io::Result<()> {
        self.late = self.paths_logged_since_read()?;
        Ok(())
    }

    fn paths_logged_since_read(&self) -> io::Result<BTreeSet<PathBuf>> {
        let mut paths = BTreeSet::new();
        for (index, log) in self.logs.iter().enumerate() {
            if log.ended.is_none() && !self.unseen.contains(&index) {
                for record in self.directory.read(&log.name, self.offsets[&log.name])?.0 {
                    if let Record::Before { path, .. } = record {
                        paths.insert(path.into());
                    }
                }
            }
        }
        Ok(paths)
    }

    /// Attributes the current state of each touched path to the run, which has itself changed some since their writers
    /// did.
    pub fn claim_all(&mut self, log: WriterLog) {
        self.logs.push(log);
        for history in self.paths.values_mut() {
            history.open_in.insert(self.logs.len() - 1);
            history.stretches.last_mut().into_iter().for_each(|last| last.after = None);
        }
    }

    /// The logs of writers whose writes are not intercepted. Any change during such a writer's life may be that
    /// writer's.
    pub fn unseen(&self) -> impl Iterator<Item = &WriterLog> {
        self.unseen.iter().map(|&index| &self.logs[index])
    }

    /// Whether the log has records that were not read before.
    pub(super) fn has_news(&self, name: &str) -> bool {
        let earlier = self.earlier_offsets.get(name).copied().unwrap_or(0);
        self.offsets.get(name).is_some_and(|end| *end > earlier)
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.paths.keys().map(PathBuf::as_path)
    }

    /// The indexes of git's that a writer was seen to touch.
    pub fn git_indexes(&self) -> impl Iterator<Item = &Path> {
        let is_index =
            |path: &&Path| self.scope.git_path(path).is_some_and(|git| git.part == GitPart::Index);
        let named = self.paths().filter(|path| self.unseen.is_empty() && path.ends_with("index"));
        named.filter(is_index)
    }

    /// Whether what is at `path` now is a writer's doing.
    pub fn has_written(&self, workspace: &Workspace, path: &Path) -> bool {
        let is_as_left = |history: &PathHistory| match history.settled() {
            Some(after) => self.scope.stamper()(path).is_ok_and(|now| now == after.found),
            None => self.is_unchanged_since_its_writers(workspace, path, history),
        };
        // A living writer may have changed it again just now. It logs a change first, so the logs are read last.
        let is_changed_again = || self.paths_logged_since_read().is_ok_and(|it| it.contains(path));
        self.late.contains(path)
            || self.paths.get(path).is_some_and(|it| is_as_left(it) || is_changed_again())
    }

    /// A killed writer did not log its final state, so the time of the path's last change decides.
    pub(super) fn is_unchanged_since_its_writers(
        &self,
        workspace: &Workspace,
        path: &Path,
        history: &PathHistory,
    ) -> bool {
        let mut ends = history.open_in.iter().map(|&index| self.logs[index].ended);
        ends.any(|ended| ended.is_none_or(|ended| !workspace.has_changed_since(path, ended)))
    }

    /// Removes the logs whose writers have ended. Their records must be in the ledger already.
    pub fn remove_ended(&self) {
        let ended = self.logs.iter().filter(|log| log.ended.is_some());
        ended.for_each(|log| self.directory.remove(&log.name));
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use probatum_writelog::{Recorder, UpcomingChange};

    use super::*;

    #[test]
    fn a_path_stays_its_writers_when_that_changes_it_again_after_the_logs_were_read() {
        let [project, logs] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let (workspace, path) = (Workspace::open(project.path()).unwrap(), Path::new("file"));
        let (directory, real) = (LogDirectory::at(logs.path().into()), workspace.root().join(path));
        let scope = || LogScope::new(workspace.root(), [], []);
        let mut job = Recorder::open(directory.create("job".into(), scope()).unwrap()).unwrap();
        fs::write(&real, "old").unwrap();
        job.touch(path, UpcomingChange::Unlink).unwrap();
        fs::remove_file(&real).unwrap();
        job.settle_all();

        let living = vec![WriterLog { name: "job".into(), ended: None }];
        let mut writes = LoggedWrites::read(
            &directory,
            scope(),
            living,
            LogProgress::default(),
            SystemTime::UNIX_EPOCH,
        )
        .unwrap();
        writes.note_late_writes().unwrap();
        fs::write(&real, "a person's").unwrap();
        assert!(!writes.has_written(&workspace, path));

        fs::remove_file(&real).unwrap();
        job.touch(path, UpcomingChange::Create).unwrap();
        fs::create_dir(&real).unwrap();
        assert!(writes.has_written(&workspace, path));
    }

    #[test]
    fn a_later_writer_takes_over_from_a_killed_one_unless_a_person_came_between() {
        for (has_person_saved, expected) in [(false, &[(3, 5)][..]), (true, &[(3, 3), (6, 5)])] {
            let [project, logs] = [(); 2].map(|()| tempfile::tempdir().unwrap());
            let (directory, path) = (LogDirectory::at(logs.path().into()), Path::new("file"));
            let (real, scope) =
                (project.path().join(path), || LogScope::new(project.path(), [], []));
            let write = |writer: &str| {
                let mut log =
                    Recorder::open(directory.create(writer.into(), scope()).unwrap()).unwrap();
                log.touch(path, UpcomingChange::Write).unwrap();
                fs::write(&real, writer).unwrap();
                log
            };
            fs::write(&real, "old").unwrap();
            drop(write("killed"));
            let ended = SystemTime::now();
            if has_person_saved {
                let file = fs::File::options().write(true).open(&real).unwrap();
                file.set_modified(ended + std::time::Duration::from_secs(1)).unwrap();
            }
            write("later").settle_all();

            let logs = [("killed", Some(ended)), ("later", None)];
            let logs = logs.map(|(name, ended)| WriterLog { name: name.into(), ended });
            let writes = LoggedWrites::read(
                &directory,
                scope(),
                logs.into(),
                LogProgress::default(),
                SystemTime::UNIX_EPOCH,
            )
            .unwrap();
            let size = |state: &PathState| state.found.unwrap().bytes;
            let sizes = writes.paths[path].stretches.iter();
            let sizes = sizes.map(|it| (size(&it.before), size(it.after.as_ref().unwrap())));
            assert_eq!(Vec::from_iter(sizes), expected);
        }
    }
}
