//! Walks that look for paths, in a stable order and through no link.

use std::path::Path;

use probatum_core::Place;
use walkdir::{DirEntry, WalkDir};

use crate::ignores::{Ignores, is_tagged_as_cache, is_well_known_cache};
use crate::{Workspace, git};

impl Workspace {
    /// `start` and what lies below it, without caches and what is ignored now.
    pub(crate) fn walk_unignored(&self, start: &Path) -> impl Iterator<Item = DirEntry> + use<> {
        let top = git::top(start).unwrap_or(self.root());
        let mut ignores = Ignores::inherited(start, top, None).unwrap_or_default();
        let start = start.to_owned();
        let walk = WalkDir::new(&start)
            .sort_by(|one, other| one.path().as_os_str().cmp(other.path().as_os_str()))
            .into_iter()
            .filter_entry(move |entry| {
                let (below, is_dir) =
                    (crate::os::below(entry.path(), &start), entry.file_type().is_dir());
                let is_skipped = || {
                    is_noise(entry)
                        || ignores.ignore(below, is_dir)
                        || is_dir && is_tagged_as_cache(entry.path())
                };
                let is_kept = entry.depth() == 0 || !is_skipped();
                if is_kept && is_dir {
                    ignores.learn(&start, below);
                }
                is_kept
            });
        walk.flatten()
    }

    /// The places in the project that match and have no match above them. Ignored files count, but nothing inside a
    /// cache or git's own files, and no link: it is a link's target that is judged.
    pub fn topmost_places(&self, matches: impl Fn(&Place) -> bool) -> Vec<Place> {
        let (mut walk, mut found) = (WalkDir::new(self.root()).into_iter(), Vec::new());
        while let Some(entry) = walk.next() {
            let Some(entry) = entry.ok().filter(|entry| !entry.path_is_symlink()) else { continue };
            let place = Some(self.place_of(entry.path().to_owned())).filter(&matches);
            if entry.file_type().is_dir()
                && (place.is_some() || entry.depth() > 0 && is_noise(&entry))
            {
                walk.skip_current_dir();
            }
            found.extend(place);
        }
        found
    }
}

fn is_noise(entry: &DirEntry) -> bool {
    entry.file_name() == ".git" || is_well_known_cache(entry.file_name())
}
