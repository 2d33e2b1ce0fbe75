//! Decides which files a tree covers. The rules are read once, so nothing written later can hide a file.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::{fs, io};

use probatum_core::Digest;
use serde::{Deserialize, Serialize};

use super::listing::StoredPath;
use super::scan::{DEEPEST, MOST_LEFT_OUT};
use crate::git::{self, GitCheckout};
use crate::ignores::{Ignores, is_python_environment, is_tagged_as_cache, is_well_known_cache};
use crate::parallel;

/// How much of a path and its descendants the tree covers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum CoverageLevel {
    Everything,
    ByRules,
    PinnedOnly,
}

/// The rules for which files the tree covers. Serialised, they give the same tree on another machine.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Coverage {
    #[serde(skip)]
    root: PathBuf,
    ignores: Ignores,
    caches: BTreeSet<StoredPath>,
    /// The caches that are Python environments. Some tools tag those, though only the network could bring one back.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    environments: BTreeSet<StoredPath>,
    /// Covered whatever the rules say: tracked files, files that a tool wrote, and declared outputs.
    pinned: BTreeSet<StoredPath>,
    /// Some of what the rules left out at the start, which a command may since have removed.
    pub left_out: Vec<StoredPath>,
    /// Left out for as long as they hold what a check put there.
    #[serde(with = "super::pairs")]
    made_by_checks: BTreeMap<StoredPath, Digest>,
}

impl Coverage {
    pub(super) fn parse(root: &Path, rules: &[u8]) -> io::Result<Self> {
        let mut coverage = Self { root: root.to_owned(), ..serde_json::from_slice(rules)? };
        coverage.ignores.compile();
        Ok(coverage)
    }

    pub(super) fn unsurveyed(root: &Path) -> Self {
        Self { root: root.to_owned(), ..Self::default() }
    }

    /// Reads the rules as they are now.
    pub(super) fn survey(&mut self, user_ignores: Option<&Path>) {
        let root = self.root.clone();
        let top = git::top(&root).unwrap_or(&root);
        self.ignores = Ignores::inherited(&root, top, user_ignores).unwrap_or_default();
        let (mut checkouts, mut left_out) = (vec![top.to_owned()], BTreeSet::new());
        // A level's directories are read together, and the rules that they hold decide the next level.
        let mut level = vec![PathBuf::new()];
        while !level.is_empty() {
            let listed =
                parallel::map(level, || (), |(), path| (names_in(&root.join(&path)), path));
            let below = |(names, path): (Names, PathBuf)| {
                self.survey_directory(&path, names, &mut checkouts, &mut left_out)
            };
            level = listed.into_iter().flat_map(below).collect();
        }
        // An index takes long to read, and matters only for what the rules leave out.
        for top in checkouts.iter().filter(|_| !left_out.is_empty()) {
            let files = GitCheckout::at(top).map(|checkout| checkout.tracked()).unwrap_or_default();
            let inside = |file: &PathBuf| Some(top.join(file).strip_prefix(&root).ok()?.to_owned());
            let is_left_out = |file: &PathBuf| {
                let mut up_to =
                    left_out.range::<Path, _>((Bound::Unbounded, Bound::Included(&**file)));
                up_to.next_back().is_some_and(|nearest| file.starts_with(nearest))
            };
            self.pinned.extend(files.iter().filter_map(inside).filter(is_left_out).map(StoredPath));
        }
        let untracked = left_out.into_iter().filter(|path| !self.pinned.contains(&**path));
        self.left_out = untracked.take(MOST_LEFT_OUT).map(StoredPath).collect();
    }

    /// Returns the directories in it that are to be surveyed too.
    fn survey_directory(
        &mut self,
        path: &Path,
        names: Names,
        checkouts: &mut Vec<PathBuf>,
        left_out: &mut BTreeSet<PathBuf>,
    ) -> Vec<PathBuf> {
        let has = |name: &str| names.iter().any(|(found, _)| found == name);
        let is_root = path.parent().is_none();
        if !is_root && has("CACHEDIR.TAG") {
            self.note_if_tagged(path);
            if self.caches.contains(path) {
                left_out.insert(path.to_owned());
                return Vec::new();
            }
        }
        if has(".gitignore") {
            self.ignores.learn(&self.root, path);
        }
        if has(".git") && !is_root {
            checkouts.push(self.root.join(path));
        }
        // Cargo will tag this directory, but only once it has built something.
        if has("Cargo.toml") && !has("target") {
            self.caches.insert(StoredPath(path.join("target")));
        }
        let mut below = Vec::new();
        for (name, is_dir) in names.into_iter().filter(|(name, _)| name != ".git") {
            let child = path.join(name);
            if self.leaves_out(&child, is_dir) {
                if is_dir {
                    self.note_if_tagged(&child);
                }
                left_out.insert(child);
            } else if is_dir && child.components().count() < DEEPEST {
                below.push(child);
            }
        }
        below
    }

    /// Leaves a directory out if it is tagged as a cache. Only the start of the run and a check may say so.
    pub(super) fn note_if_tagged(&mut self, directory: &Path) {
        let (real, name) = (self.root.join(directory), || StoredPath(directory.to_owned()));
        if is_tagged_as_cache(&real) {
            self.caches.insert(name());
            self.environments.extend(is_python_environment(&real).then(name));
        }
    }

    pub(super) fn build_directories(&self) -> impl Iterator<Item = PathBuf> {
        self.caches.difference(&self.environments).map(|name| name.0.clone())
    }

    fn leaves_out(&self, path: &Path, is_dir: bool) -> bool {
        let is_cache =
            || path.file_name().is_some_and(is_well_known_cache) || self.caches.contains(path);
        is_dir && is_cache() || self.ignores.ignore(path, is_dir)
    }

    /// The coverage of `path`, given its parent's. `None` leaves it out whole.
    pub(super) fn reach(
        &self,
        parent: CoverageLevel,
        path: &Path,
        is_dir: bool,
    ) -> Option<CoverageLevel> {
        if parent == CoverageLevel::Everything || self.pinned.contains(path) {
            Some(CoverageLevel::Everything)
        } else if parent == CoverageLevel::ByRules && !self.leaves_out(path, is_dir) {
            Some(CoverageLevel::ByRules)
        } else {
            let mut below = self.pinned.range::<Path, _>((Bound::Included(path), Bound::Unbounded));
            let holds_pinned = is_dir && below.next().is_some_and(|name| name.0.starts_with(path));
            holds_pinned.then_some(CoverageLevel::PinnedOnly)
        }
    }

    pub(super) fn covers(&self, file: &Path) -> bool {
        let mut downwards = file.ancestors().collect::<Vec<_>>().into_iter().rev().skip(1);
        let reach = downwards.try_fold(CoverageLevel::ByRules, |parent, part| {
            self.reach(parent, part, part != file)
        });
        reach == Some(CoverageLevel::Everything)
            || reach.is_some() && !self.made_by_checks.contains_key(file)
    }

    pub(super) fn pin(&mut self, path: &Path) -> bool {
        self.pinned.insert(StoredPath(path.to_owned()))
    }

    pub(super) fn made_by_check(&self, path: &Path) -> Option<Digest> {
        self.made_by_checks.get(path).copied()
    }

    pub(super) fn paths_made_by_checks(&self) -> impl Iterator<Item = &Path> {
        self.made_by_checks.keys().map(|name| name.0.as_path())
    }

    pub(super) fn credit_check(&mut self, path: &Path, content: Digest) {
        self.made_by_checks.insert(StoredPath(path.to_owned()), content);
    }
}

/// In order, each with whether it is a directory.
type Names = Vec<(OsString, bool)>;

fn names_in(directory: &Path) -> Names {
    let found = fs::read_dir(directory).into_iter().flatten().flatten();
    let is_dir = |entry: &fs::DirEntry| entry.file_type().is_ok_and(|kind| kind.is_dir());
    let mut names = Vec::from_iter(found.map(|entry| (entry.file_name(), is_dir(&entry))));
    names.sort_unstable();
    names
}
