//! Names what a run did outside its tree. It holds paths and the names of refs, and never content.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use probatum_core::{ContentStore, Span};
use probatum_writelog::{GitPart, is_installed, is_tool_cache};

use super::{NetWrites, PathArea, RefChange, prefix};
use crate::tree::status;
use crate::version::{PathVersion, is_directory, stage_the_same};

/// An ignored directory with one of these names is one entry, however little in it has changed.
const GENERATED: [&str; 7] = [".venv", "build", "dist", "out", "target", "vendor", "venv"];
/// Any other ignored directory is one entry once more files than this have changed in it.
const MOST_NAMED: usize = 3;

#[derive(Debug, Default)]
pub struct ChangesOutsideTree {
    /// Each with `added`, `deleted` or `modified`.
    pub ignored: Vec<(PathBuf, &'static str)>,
    /// In words, as in `branch main moved`.
    pub git: Vec<String>,
    /// The remote branches that were pushed to, as in `origin/main`.
    pub pushed: Vec<String>,
    /// Build output and caches that were written, and not kept.
    pub rebuilt: Vec<PathBuf>,
}

/// A path with what it held before and after.
pub(crate) type Sides<'a> = (&'a Path, PathArea, [Option<&'a PathVersion>; 2]);

impl ChangesOutsideTree {
    /// Leaves out the files that only checks wrote.
    pub fn of(spans: &[Span], content: &dyn ContentStore) -> io::Result<Self> {
        let net = NetWrites::outside_tree(spans, content)?;
        let writes =
            net.paths.iter().filter(|(_, write)| !write.is_byproduct || write.before.is_some());
        let sides = writes.map(|(path, write)| (path.as_path(), write.area, write.sides()));
        let refs = Vec::from_iter(net.refs.values().map(|(change, _)| change));
        let mut changes = Self::among(&Vec::from_iter(sides), &refs);
        let is_listed = |directory: &Path, listed: &[(PathBuf, _)]| {
            listed.iter().any(|(path, _)| directory.starts_with(path))
        };
        for (directory, is_byproduct) in net.rebuilt {
            if !is_installed(&directory) && !is_listed(&directory, &changes.ignored) {
                if !is_byproduct && !directory.file_name().is_some_and(is_tool_cache) {
                    changes.ignored.push((directory.clone(), "modified"));
                }
                changes.rebuilt.push(directory);
            }
        }
        changes.ignored.sort();
        Ok(changes)
    }

    pub(crate) fn among(writes: &[Sides<'_>], refs: &[&RefChange]) -> Self {
        let pushed = refs.iter().filter(|change| change.is_pushed);
        let pushed = pushed.map(|change| short_name(&change.name.0).1).collect();
        Self { ignored: ignored(writes), git: git(writes, refs), pushed, rebuilt: Vec::new() }
    }

    pub fn ignored_paths(&self) -> Vec<String> {
        self.ignored.iter().map(|(path, _)| path.to_string_lossy().into_owned()).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.ignored.is_empty() && self.git.is_empty()
    }
}

fn ignored(writes: &[Sides<'_>]) -> Vec<(PathBuf, &'static str)> {
    let mut groups = BTreeMap::<PathBuf, Vec<&Sides<'_>>>::new();
    for write @ (path, area, _) in writes {
        if let PathArea::Ignored(depth) = area {
            groups.entry(prefix(path, *depth)).or_default().push(write);
        }
    }
    let entries = |(top, below): (PathBuf, Vec<&Sides<'_>>)| {
        if let Some((.., sides)) = below.iter().find(|(path, ..)| *path == top) {
            return vec![(top, status(*sides))];
        }
        let is_file = |(.., sides): &&&Sides<'_>| {
            sides.iter().any(|side| side.is_some() && !is_directory(*side))
        };
        let files = below.iter().filter(is_file);
        let files =
            Vec::from_iter(files.map(|(path, _, sides)| (path.to_path_buf(), status(*sides))));
        let is_one_entry = !(1..=MOST_NAMED).contains(&files.len())
            || GENERATED.iter().any(|name| top.ends_with(name))
            || files.iter().any(|(path, _)| is_installed(path));
        if is_one_entry { vec![(top, "modified")] } else { files }
    };
    groups.into_iter().flat_map(entries).collect()
}

fn git(writes: &[Sides<'_>], refs: &[&RefChange]) -> Vec<String> {
    let in_git = writes.iter().filter_map(|&(path, area, sides)| Some((path, area.git()?, sides)));
    let in_git = Vec::from_iter(in_git);
    // A repository that was made or removed whole is reported without its details.
    let tops = in_git.iter().filter(|(path, git, _)| path.iter().count() == git.top);
    let whole = tops.filter(|(.., sides)| sides.contains(&None));
    let whole = BTreeMap::from_iter(whole.map(|(path, _, sides)| (*path, status(*sides))));
    let is_told = |path: &Path| whole.keys().any(|top| path.starts_with(top));
    let within = |repository: &Path, phrase: String| {
        let is_own = repository.is_absolute() || repository == Path::new(".git");
        if is_own { phrase } else { format!("{phrase} in {}", repository.display()) }
    };

    let mut phrases = Vec::from_iter(
        whole.iter().map(|(top, status)| format!("the repository {} {status}", top.display())),
    );
    let refs = refs.iter().filter(|change| !is_told(&change.repository.0));
    phrases.extend(refs.map(|change| within(&change.repository.0, describe(change))));
    let mut others = BTreeSet::new();
    for (path, git, [before, after]) in in_git.into_iter().filter(|(path, ..)| !is_told(path)) {
        let name = PathBuf::from_iter(path.iter().skip(git.own));
        let phrase = match git.part {
            GitPart::Index if !stage_the_same(before, after) => "the index changed",
            GitPart::Objects if after.is_none() && !is_directory(before) => {
                "objects pruned or repacked"
            }
            GitPart::State if name == Path::new("config") => "remotes or settings changed",
            GitPart::State if name.ends_with("refs/stash") => "the stash changed",
            GitPart::State if name.starts_with("reftable") => "refs changed",
            GitPart::State if name != Path::new("HEAD") && !is_directory(before.or(after)) => {
                "other files of git's changed"
            }
            _ => continue,
        };
        others.insert(within(&prefix(path, git.own), phrase.to_owned()));
    }
    others.retain(|phrase| !phrases.contains(phrase));
    phrases.extend(others);
    phrases
}

fn describe(change: &RefChange) -> String {
    let (kind, name) = short_name(&change.name.0);
    match (name.as_str(), &change.before, &change.after) {
        ("refs/stash", ..) => "the stash changed".to_owned(),
        ("HEAD", _, Some(target)) => match target.strip_prefix("ref: ") {
            Some(branch) => format!("HEAD moved to {}", short_name(Path::new(branch)).1),
            None => format!("HEAD moved to {target:.10}"),
        },
        (_, None, _) => format!("{kind}{name} added"),
        (_, _, None) => format!("{kind}{name} deleted"),
        _ => format!("{kind}{name} moved"),
    }
}

/// What kind of ref it is, and its name as people write it.
fn short_name(name: &Path) -> (&'static str, String) {
    let name = name.to_string_lossy().replace('\\', "/");
    let kinds = [("refs/heads/", "branch "), ("refs/tags/", "tag "), ("refs/remotes/", "")];
    let short = kinds.iter().find_map(|&(start, kind)| Some((kind, name.strip_prefix(start)?)));
    let (kind, short) = short.unwrap_or(("", &name));
    (kind, short.to_owned())
}
