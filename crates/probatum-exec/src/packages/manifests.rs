//! Finds which of the tools' manifests a project has.

use std::collections::{BTreeSet, VecDeque};
use std::fs;
use std::path::Path;

use super::caches::CACHES;

const MOST_DIRECTORIES: usize = 1000;
const NEVER_SOURCE: [&str; 2] = ["node_modules", "target"];

/// The names of those in the project's shallowest directories, and in the directories above it.
pub(super) fn find(project: &Path) -> BTreeSet<&'static str> {
    let lists = CACHES.iter().flat_map(|cache| [cache.manifests, cache.unless]);
    let known = BTreeSet::from_iter(lists.flat_map(str::split_whitespace));
    let mut found = BTreeSet::new();
    let top = project.ancestors().position(|above| above.join(".git").exists()).unwrap_or(0);
    for above in project.ancestors().skip(1).take(top) {
        found.extend(known.iter().filter(|name| above.join(name).is_file()));
    }
    let mut pending = VecDeque::from([project.to_owned()]);
    for _ in 0..MOST_DIRECTORIES {
        let Some(dir) = pending.pop_front() else { break };
        for entry in fs::read_dir(&dir).into_iter().flatten().flatten() {
            let name = entry.file_name();
            let name = name.to_string_lossy();
            if let Some(manifest) = known.get(&*name) {
                found.insert(*manifest);
            } else if entry.file_type().is_ok_and(|kind| kind.is_dir())
                && !name.starts_with('.')
                && !NEVER_SOURCE.contains(&&*name)
                && pending.len() < MOST_DIRECTORIES
            {
                pending.push_back(entry.path());
            }
        }
    }
    found
}
