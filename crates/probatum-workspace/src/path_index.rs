//! Keeps a list of some of a project's paths up to date, without walking the project again.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use cap_std::ambient_authority;
use cap_std::fs::Dir;

use crate::ignores::is_well_known_cache;
use crate::os::FileStamp;
use crate::watch::Watch;

/// With fewer directories, a `stat` of each costs less than closing the watcher.
const FEWEST_WATCHED_DIRECTORIES: usize = 200;

/// What an index wants of one directory.
#[derive(Default)]
pub(crate) struct DirectorySelection {
    pub matches: Vec<PathBuf>,
    pub subdirectories: Vec<PathBuf>,
}

/// A directory's entries, each by its path in the project.
pub(crate) type Entries<'a> = &'a mut dyn Iterator<Item = (PathBuf, fs::FileType)>;
type Select = Box<dyn FnMut(&Path, Entries<'_>) -> DirectorySelection + Send>;

struct IndexedDirectory {
    /// Absent where the directory changed so recently that another change could leave the same stamp.
    stamp: Option<FileStamp>,
    selection: DirectorySelection,
}

pub struct PathIndex {
    root: PathBuf,
    select: Select,
    listings: BTreeMap<PathBuf, IndexedDirectory>,
    matches: BTreeSet<PathBuf>,
    /// The directories to look at, the shallowest first.
    pending: VecDeque<PathBuf>,
    watch: Option<Watch>,
    unwatched: BTreeSet<PathBuf>,
}

impl PathIndex {
    pub(crate) fn new(
        root: &Path,
        select: impl FnMut(&Path, Entries<'_>) -> DirectorySelection + Send + 'static,
    ) -> Self {
        Self {
            root: root.to_owned(),
            select: Box::new(select),
            listings: BTreeMap::new(),
            matches: BTreeSet::new(),
            pending: [PathBuf::new()].into(),
            watch: None,
            unwatched: BTreeSet::new(),
        }
    }

    /// An index of the paths that match and have no matching ancestor. It includes ignored files, but not caches, git's
    /// own files or links: policy judges a link by its target.
    pub fn of_topmost(root: &Path, matches: impl Fn(&Path) -> bool + Send + 'static) -> Self {
        Self::new(root, move |directory, entries| {
            let mut selection = DirectorySelection::default();
            if directory.as_os_str().is_empty() && matches(directory) {
                selection.matches.push(PathBuf::new());
                return selection;
            }
            for (path, kind) in entries.filter(|(_, kind)| !kind.is_symlink()) {
                if matches(&path) {
                    selection.matches.push(path);
                } else if kind.is_dir() && !is_git_or_cache(&path) {
                    selection.subdirectories.push(path);
                }
            }
            selection
        })
    }

    /// The paths that match now, relative to the project.
    pub fn matches(&mut self) -> &BTreeSet<PathBuf> {
        self.matches_near_the_top(usize::MAX)
    }

    /// As [`Self::matches`], but it lists no further directory after `most_entries`. The next call goes on from there.
    pub(crate) fn matches_near_the_top(&mut self, most_entries: usize) -> &BTreeSet<PathBuf> {
        self.note_changes();
        let mut entries = 0;
        while let Some(directory) = self.pending.pop_front_if(|_| entries < most_entries) {
            entries += self.refresh(directory);
            if self.watch.is_none() && self.listings.len() == FEWEST_WATCHED_DIRECTORIES {
                self.start_watching();
            }
        }
        &self.matches
    }

    fn note_changes(&mut self) {
        let Some(changed) = self.watch.as_mut().and_then(Watch::changes) else {
            return self.pending.extend(self.listings.keys().cloned());
        };
        let around = changed.iter().flat_map(|path| path.ancestors().take(2));
        let listed = BTreeSet::from_iter(around.filter(|path| self.listings.contains_key(*path)));
        self.pending.extend(listed.into_iter().map(Path::to_owned).chain(self.unwatched.clone()));
    }

    fn start_watching(&mut self) {
        self.watch = Watch::new();
        if self.watch.is_some() {
            self.listings.values_mut().for_each(|listing| listing.stamp = None);
            self.pending.extend(self.listings.keys().cloned());
        }
    }

    /// Lists `directory` again if it has changed. Returns how many entries that took.
    fn refresh(&mut self, directory: PathBuf) -> usize {
        let absolute = self.root.join(&directory);
        let found = absolute.symlink_metadata().ok().filter(fs::Metadata::is_dir);
        let Some(stamp) = found.map(FileStamp::of_std) else {
            self.forget(&directory);
            return 0;
        };
        if self.listings.get(&directory).is_some_and(|listing| listing.stamp == Some(stamp)) {
            return 0;
        }
        if let Some(watch) = &self.watch {
            let opened = Dir::open_ambient_dir(&absolute, ambient_authority());
            match opened.and_then(|opened| watch.add(&opened, &directory)) {
                Ok(()) => self.unwatched.remove(&directory),
                Err(_) => self.unwatched.insert(directory.clone()),
            };
        }
        let stamp = Some(stamp).filter(|stamp| stamp.is_settled_at(SystemTime::now()));
        let mut count = 0;
        let mut entries =
            fs::read_dir(absolute).into_iter().flatten().flatten().filter_map(|entry| {
                count += 1;
                Some((directory.join(entry.file_name()), entry.file_type().ok()?))
            });
        let selection = (self.select)(&directory, &mut entries);
        if let Some(IndexedDirectory { selection: old, .. }) = self.listings.remove(&directory) {
            self.matches.retain(|path| !old.matches.contains(path));
            let kept = BTreeSet::from_iter(&selection.subdirectories);
            let gone = old.subdirectories.iter().filter(|it| !kept.contains(it));
            gone.for_each(|it| self.forget(it));
        }
        self.matches.extend(selection.matches.iter().cloned());
        self.pending.extend(selection.subdirectories.iter().cloned());
        self.listings.insert(directory, IndexedDirectory { stamp, selection });
        count
    }

    fn forget(&mut self, directory: &Path) {
        self.unwatched.remove(directory);
        if let Some(IndexedDirectory { selection, .. }) = self.listings.remove(directory) {
            for path in &selection.matches {
                self.matches.remove(path);
            }
            selection.subdirectories.iter().for_each(|below| self.forget(below));
        }
    }
}

pub(crate) fn is_git_or_cache(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name == ".git" || is_well_known_cache(name))
}
