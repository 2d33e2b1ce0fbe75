//! Finds a project's `.env` and similar files, and reads each again when it has changed.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use probatum_core::{Place, Secrets, Span, is_secret_file};
use probatum_writelog::is_installed;

use crate::ignores::{Ignores, is_python_environment, is_tagged_as_cache};
use crate::os::FileStamp;
use crate::path_index::{DirectorySelection, Entries, PathIndex, is_git_or_cache};
use crate::project::decode;
use crate::version::PathVersion;
use crate::{GitIndex, KeptContentStore, Kind, Workspace, WriteSet};

const LARGEST_SECRET_FILE: u64 = 1 << 20;
/// About as many entries as can be listed in a few milliseconds.
const ENTRIES_NEAR_THE_TOP: usize = 1000;
/// An ignored directory with more entries or subdirectories holds data or build output, and is searched no further.
const MOST_IGNORED_ENTRIES: usize = 1000;
const MOST_IGNORED_SUBDIRECTORIES: usize = 16;

#[derive(Clone, Copy)]
pub enum SearchDepth {
    NearTheTop,
    Whole,
}

pub struct SecretFiles {
    root: PathBuf,
    index: PathIndex,
    stamps: HashMap<PathBuf, FileStamp>,
}

impl SecretFiles {
    pub fn below(root: &Path) -> Self {
        let mut search =
            SecretFileSelector { root: root.to_owned(), ..SecretFileSelector::default() };
        let index =
            PathIndex::new(root, move |directory, entries| search.select(directory, entries));
        Self { root: root.to_owned(), index, stamps: HashMap::new() }
    }

    /// Each file that may have changed since this was last asked, with its text.
    pub fn changed(&mut self, extent: SearchDepth) -> Vec<(PathBuf, String)> {
        let paths = match extent {
            SearchDepth::NearTheTop => self.index.matches_near_the_top(ENTRIES_NEAR_THE_TOP),
            SearchDepth::Whole => self.index.matches(),
        };
        let read = |path: &PathBuf| {
            // A link counts, since commands read what it leads to.
            let absolute = self.root.join(path);
            let found = absolute.metadata().ok();
            let found = found.filter(|it| it.is_file() && it.len() <= LARGEST_SECRET_FILE)?;
            let stamp = FileStamp::of_std(found);
            if self.stamps.get(path) == Some(&stamp) {
                return None;
            }
            if stamp.is_settled_at(SystemTime::now()) {
                self.stamps.insert(path.clone(), stamp);
            }
            Some((path.clone(), decode(&fs::read(absolute).ok()?).into_owned()))
        };
        paths.iter().filter_map(read).collect()
    }

    /// The files whose content git does not have. Git fails where it cannot read the others, and shows them anyway.
    pub fn unstaged(&mut self, project: &Workspace) -> Vec<PathBuf> {
        let mut paths = Vec::from_iter(self.index.matches().iter().cloned());
        let index = (!paths.is_empty()).then(|| GitIndex::of(project)).flatten();
        let is_staged = |index: &GitIndex, path: &PathBuf| {
            let content = || project.read_bytes(&Place::Inside(path.clone())).ok();
            index.has(path) && content().and_then(|it| index.holds(path, &it)) == Some(true)
        };
        paths.retain(|path| !index.as_ref().is_some_and(|index| is_staged(index, path)));
        paths
    }

    /// Learns the secrets below `root` once, for a directory whose later changes do not matter. Returns their files.
    pub fn learn_once(root: &Path, secrets: &Secrets) -> Vec<PathBuf> {
        let mut holders = Vec::new();
        for (path, text) in Self::below(root).changed(SearchDepth::NearTheTop) {
            secrets.learn_file(&path, &text);
            if !secrets.masked_ranges(text.as_bytes()).is_empty() {
                holders.push(root.join(path));
            }
        }
        holders
    }
}

impl KeptContentStore<'_> {
    /// The secret files as they were before `spans` changed them. Their values may now lie under any name.
    pub fn replaced_secret_files(&self, spans: &[Span]) -> Vec<(PathBuf, String)> {
        let sets = spans.iter().filter_map(|span| WriteSet::load(span.writes?, self.content).ok());
        let replaced = sets.flat_map(|set| set.writes).filter_map(|write| {
            let is_small = |before: &PathVersion| {
                before.kind == Kind::File && before.bytes <= LARGEST_SECRET_FILE
            };
            let path = write.path.0;
            let before = write.before.filter(is_small);
            let before = before.filter(|_| is_secret_file(&path) && !is_installed(&path))?;
            Some((path, decode(&self.read(&before).ok()?).into_owned()))
        });
        replaced.collect()
    }
}

/// Has `secrets` learn from a file that is about to be shown, whole or in part.
pub(crate) fn learn_secrets(secrets: &Secrets, path: &Path, bytes: &[u8]) {
    if bytes.len() as u64 <= LARGEST_SECRET_FILE {
        secrets.learn_file(path, &decode(bytes));
    }
}

#[derive(Default)]
struct SecretFileSelector {
    root: PathBuf,
    ignores: Ignores,
    /// The directories whose rules are in `ignores`.
    learnt: HashSet<PathBuf>,
}

impl SecretFileSelector {
    fn select(&mut self, directory: &Path, entries: Entries<'_>) -> DirectorySelection {
        let above = directory.ancestors().filter(|above| above.file_name().is_some());
        let is_ignored = { above }.any(|above| self.ignores.ignore(above, true));
        let most = if is_ignored { MOST_IGNORED_ENTRIES } else { usize::MAX };
        let (mut selection, mut is_tools) = (DirectorySelection::default(), false);
        for (path, kind) in entries.take(most) {
            match path.file_name().and_then(|name| name.to_str()) {
                Some(".gitignore") if self.learnt.insert(directory.to_owned()) => {
                    self.ignores.learn(&self.root, directory);
                }
                Some("pyvenv.cfg") => is_tools |= is_python_environment(&self.root.join(directory)),
                Some("CACHEDIR.TAG") => is_tools |= is_tagged_as_cache(&self.root.join(directory)),
                _ if kind.is_dir() && !is_git_or_cache(&path) => {
                    selection.subdirectories.push(path)
                }
                _ if !kind.is_dir() && is_secret_file(&path) => selection.matches.push(path),
                _ => {}
            }
        }
        // A virtual environment is sometimes made in the project's own directory.
        let is_top = directory.as_os_str().is_empty();
        if is_tools && !is_top
            || is_ignored && selection.subdirectories.len() > MOST_IGNORED_SUBDIRECTORIES
        {
            selection.subdirectories.clear();
        }
        selection
    }
}
