//! Watches large ignored directories, such as `node_modules`, so that one that nothing touches is never walked again.

use std::path::{Path, PathBuf};
use std::thread::{self, JoinHandle};
use std::time::SystemTime;

use cap_std::ambient_authority;
use cap_std::fs::Dir;
use probatum_os::Identity;
use walkdir::WalkDir;

use crate::git_guard::hints_at_repository;
use crate::watch::Watch;

/// With fewer files and directories, a walk costs less than closing the watcher.
const FEWEST_ENTRIES: usize = 2000;
/// The user's editor shares the system's limit on inotify watches.
const MOST_DIRECTORIES: usize = 20_000;

/// An ignored directory in which nothing has changed for a while.
#[derive(Clone)]
pub(super) struct UnchangedDirectory {
    pub path: PathBuf,
    pub since: SystemTime,
    pub may_hold_repository: bool,
    identity: Identity,
}

type Watched = (Watch, Vec<UnchangedDirectory>);

#[derive(Default)]
pub(super) enum UntouchedDirectories {
    #[default]
    NotStarted,
    Starting(JoinHandle<Option<Watched>>),
    /// `None` where there is nothing to watch, or the watcher has lost track.
    Started(Option<Watched>),
}

impl UntouchedDirectories {
    pub(super) fn start(root: &Path, directories: Vec<PathBuf>) -> Self {
        let root = root.to_owned();
        let thread = (!directories.is_empty())
            .then(|| thread::Builder::new().spawn(move || watch_all(&root, directories)).ok());
        thread.flatten().map_or(Self::Started(None), Self::Starting)
    }

    pub(super) fn untouched(&mut self, root: &Path) -> Vec<UnchangedDirectory> {
        *self = match std::mem::take(self) {
            Self::Starting(thread) if thread.is_finished() => {
                Self::Started(thread.join().ok().flatten())
            }
            other => other,
        };
        let Self::Started(Some((watch, directories))) = self else { return Vec::new() };
        let changes = watch.changes();
        directories.retain(|directory| {
            Identity::at(&root.join(&directory.path)).is_ok_and(|now| now == directory.identity)
                && changes.as_ref().is_some_and(|changed| {
                    !changed.iter().any(|path| path.starts_with(&directory.path))
                })
        });
        directories.clone()
    }
}

fn watch_all(root: &Path, mut directories: Vec<PathBuf>) -> Option<Watched> {
    let walk = |path: &Path| WalkDir::new(root.join(path)).follow_root_links(false).into_iter();
    directories.retain(|path| walk(path).nth(FEWEST_ENTRIES).is_some());
    let (watch, mut room) = (directories.first().and_then(|_| Watch::new())?, MOST_DIRECTORIES);
    let watched = |path: PathBuf| {
        let (identity, mut may_hold_repository) = (Identity::at(&root.join(&path)).ok()?, false);
        // The walk yields a directory before it lists it, so the watch misses no change.
        for entry in walk(&path) {
            let entry = entry.ok()?;
            may_hold_repository |= hints_at_repository(entry.file_name());
            if entry.file_type().is_dir() {
                room = room.checked_sub(1)?;
                let opened = Dir::open_ambient_dir(entry.path(), ambient_authority()).ok()?;
                watch.add(&opened, &path).ok()?;
            }
        }
        Some(UnchangedDirectory { path, since: SystemTime::now(), identity, may_hold_repository })
    };
    let untouched = Vec::from_iter(directories.into_iter().filter_map(watched));
    (!untouched.is_empty()).then_some((watch, untouched))
}
