//! Decides which files a tree covers. The rules are read once, so nothing written later can hide a file.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::OsStr;
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::{fs, io};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use probatum_core::Digest;
use serde::Serialize;

use super::git::{Checkout, read_text};
use super::listing::Name;
use super::scan::DEEPEST;
use crate::Workspace;

const CACHE_TAG: &str = "CACHEDIR.TAG";
const CACHE_TAG_SIGNATURE: &str = "Signature: 8a477f597d28d172789f06886806bc55";

pub(crate) fn is_well_known_cache(name: &OsStr) -> bool {
    ["__pycache__", "node_modules", ".pytest_cache", ".mypy_cache", ".ruff_cache"]
        .iter()
        .any(|cache| name == *cache)
}

fn is_tagged_as_cache(directory: &Path) -> bool {
    read_text(&directory.join(CACHE_TAG)).is_some_and(|tag| tag.starts_with(CACHE_TAG_SIGNATURE))
}

/// How much of what lies at and below a path is covered.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    Everything,
    ByRules,
    PinnedOnly,
}

/// All that is needed to arrive at the same tree somewhere else.
#[derive(Debug, Default, Serialize)]
pub(super) struct Rules {
    /// The project's path in its repository.
    prefix: Name,
    /// Ignore files by their directory in the repository. Of two for one directory, the later wins.
    ignores: Vec<(Name, String)>,
    caches: BTreeSet<Name>,
    /// Covered whatever the rules say: tracked files, files that a tool wrote, and declared outputs.
    pinned: BTreeSet<Name>,
    /// Left out for as long as they hold what a check put there.
    #[serde(serialize_with = "as_pairs")]
    made_by_checks: BTreeMap<Name, Digest>,
}

/// A name need not be text, so it cannot be a JSON key.
fn as_pairs<S: serde::Serializer>(
    map: &BTreeMap<Name, Digest>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(map)
}

#[derive(Default)]
pub(super) struct Coverage {
    root: PathBuf,
    rules: Rules,
    matchers: HashMap<PathBuf, Vec<Gitignore>>,
}

impl Coverage {
    pub(super) fn survey(workspace: &Workspace, user_ignores: Option<&Path>) -> io::Result<Self> {
        let root = workspace.root();
        let mut tracked = BTreeSet::new();
        let mut coverage = Self::inherited(root, user_ignores, &mut tracked).unwrap_or_default();
        coverage.root = root.to_owned();
        fs::read_dir(root)?;
        coverage.survey_directory(Path::new(""), &mut tracked);
        Ok(coverage)
    }

    /// The rules that reach the project from the repository around it.
    fn inherited(
        root: &Path,
        user_ignores: Option<&Path>,
        tracked: &mut BTreeSet<Name>,
    ) -> Option<Self> {
        let (top, checkout) = root.ancestors().find_map(|top| Some((top, Checkout::at(top)?)))?;
        let prefix = root.strip_prefix(top).ok()?;
        let mut coverage = Self::default();
        for rules in [user_ignores.and_then(read_text), checkout.excludes()] {
            coverage.add_ignores(Path::new(""), rules);
        }
        for above in prefix.ancestors().skip(1) {
            coverage.add_ignores(above, read_text(&top.join(above).join(".gitignore")));
        }
        // A project that its surroundings ignore is no part of their repository.
        if prefix.ancestors().any(|part| coverage.is_ignored(part, true)) {
            return None;
        }
        tracked.extend(
            checkout
                .tracked()
                .iter()
                .filter_map(|file| Some(Name(file.strip_prefix(prefix).ok()?.to_owned()))),
        );
        coverage.rules.prefix = Name(prefix.to_owned());
        Some(coverage)
    }

    fn survey_directory(&mut self, path: &Path, tracked: &mut BTreeSet<Name>) {
        let absolute = self.root.join(path);
        let mut entries: Vec<_> = fs::read_dir(&absolute).into_iter().flatten().flatten().collect();
        entries.sort_by_cached_key(fs::DirEntry::file_name);
        let has = |name: &str| entries.iter().any(|entry| entry.file_name() == name);
        if has(".gitignore") {
            self.add_ignores(
                &self.rules.prefix.0.join(path),
                read_text(&absolute.join(".gitignore")),
            );
        }
        if has(".git") && path.parent().is_some() {
            tracked.extend(
                Checkout::at(&absolute)
                    .iter()
                    .flat_map(Checkout::tracked)
                    .map(|file| Name(path.join(file))),
            );
        }
        // Cargo will tag this directory, but only once it has built something.
        if has("Cargo.toml") && !has("target") {
            self.rules.caches.insert(Name(path.join("target")));
        }
        for entry in entries.iter().filter(|entry| entry.file_name() != ".git") {
            let (child, is_dir) =
                (path.join(entry.file_name()), entry.file_type().is_ok_and(|kind| kind.is_dir()));
            if is_dir && is_tagged_as_cache(&entry.path()) {
                self.rules.caches.insert(Name(child.clone()));
            }
            if self.leaves_out(&child, is_dir) {
                self.rules.pinned.extend(at_or_below(tracked, &child).cloned());
            } else if is_dir && child.components().count() < DEEPEST {
                self.survey_directory(&child, tracked);
            }
        }
    }

    fn add_ignores(&mut self, directory: &Path, text: Option<String>) {
        let Some(text) = text else { return };
        let mut builder = GitignoreBuilder::new(".");
        for line in text.lines() {
            // Git, too, passes over a pattern that it cannot read.
            builder.add_line(None, line).ok();
        }
        self.matchers.entry(directory.to_owned()).or_default().extend(builder.build());
        self.rules.ignores.push((Name(directory.to_owned()), text));
    }

    fn is_ignored(&self, in_repository: &Path, is_dir: bool) -> bool {
        let mut rulings = in_repository.ancestors().skip(1).flat_map(|directory| {
            let below = in_repository.strip_prefix(directory).unwrap_or(in_repository);
            self.matchers
                .get(directory)
                .into_iter()
                .flatten()
                .rev()
                .map(move |rules| rules.matched(below, is_dir))
        });
        rulings.find(|ruling| !ruling.is_none()).is_some_and(|ruling| ruling.is_ignore())
    }

    fn leaves_out(&self, path: &Path, is_dir: bool) -> bool {
        is_dir
            && (path.file_name().is_some_and(is_well_known_cache)
                || self.rules.caches.contains(path))
            || self.is_ignored(&self.rules.prefix.0.join(path), is_dir)
    }

    /// The reach of `path`, given its parent's. `None` leaves it out whole.
    pub(super) fn reach(&self, parent: Reach, path: &Path, is_dir: bool) -> Option<Reach> {
        if parent == Reach::Everything || self.rules.pinned.contains(path) {
            Some(Reach::Everything)
        } else if parent == Reach::ByRules && !self.leaves_out(path, is_dir) {
            Some(Reach::ByRules)
        } else {
            (is_dir && at_or_below(&self.rules.pinned, path).next().is_some())
                .then_some(Reach::PinnedOnly)
        }
    }

    pub(super) fn covers(&self, file: &Path) -> bool {
        let mut downwards = file.ancestors().collect::<Vec<_>>().into_iter().rev().skip(1);
        let reach = downwards
            .try_fold(Reach::ByRules, |parent, part| self.reach(parent, part, part != file));
        reach == Some(Reach::Everything)
            || reach.is_some() && !self.rules.made_by_checks.contains_key(file)
    }

    pub(super) fn pin(&mut self, path: &Path) -> bool {
        self.rules.pinned.insert(Name(path.to_owned()))
    }

    pub(super) fn made_by_check(&self, path: &Path) -> Option<Digest> {
        self.rules.made_by_checks.get(path).copied()
    }

    pub(super) fn credit_check_with_file(&mut self, path: &Path, content: Digest) {
        self.rules.made_by_checks.insert(Name(path.to_owned()), content);
    }

    /// Leaves out a directory that a check has just made, if it is tagged as a cache.
    pub(super) fn credit_check_with_directory(&mut self, path: &Path) {
        if is_tagged_as_cache(&self.root.join(path)) {
            self.rules.caches.insert(Name(path.to_owned()));
        }
    }

    pub(super) fn rules(&self) -> &Rules {
        &self.rules
    }
}

fn at_or_below<'a>(names: &'a BTreeSet<Name>, path: &'a Path) -> impl Iterator<Item = &'a Name> {
    names
        .range::<Path, _>((Bound::Included(path), Bound::Unbounded))
        .take_while(move |name| name.0.starts_with(path))
}
