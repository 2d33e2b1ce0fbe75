//! Splits a change into what it did to the tests and what it did to the code, so that each can be tried with the other
//! as it was at the start.

mod compare;
mod excerpt;
mod fixtures;
mod inline;
mod manifest;
mod renamed;
mod runner_files;
mod scripts;
mod selection;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::slice;

pub use compare::{GuardRuns, ResultWithTests};
pub use excerpt::ChangedTestText;
use globset::{GlobBuilder, GlobSet};
use inline::InlineTestEdits;
pub(crate) use inline::doctest_code;
use manifest::ManifestFormat;
pub(crate) use manifest::{MAKEFILES, split_rule};
use probatum_core::{Check, Trial};
use scripts::CheckScripts;
pub(crate) use selection::is_same;

use crate::is_test_file;
use crate::syntax::lists;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TreeSide {
    Start,
    Final,
}

/// The starting and the final files.
pub trait ComparedTrees {
    /// `None` where there is no file, or none that is kept.
    fn read(&self, side: TreeSide, path: &Path) -> Option<Vec<u8>>;
    fn has(&self, side: TreeSide, path: &Path) -> bool;
    fn at_start(&self, wanted: &dyn Fn(&Path) -> bool) -> Vec<PathBuf>;

    fn text(&self, side: TreeSide, path: &Path) -> Option<String> {
        Some(encoding_rs::UTF_8.decode(&self.read(side, path)?).0.into_owned())
    }
}

/// What stands at a changed path in a trial.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum TrialVersion {
    Start,
    Final,
    /// The tests of one side in the code of the other.
    Mixed(String),
}

/// What a changed file is to the checks.
enum FileRole {
    Code,
    Tests,
    /// The runner's settings and hooks, or a script that a check names.
    Harness,
    /// It would be loaded in the runner's place, or keep a recipe or a package's tests from running.
    Shadow,
    /// Code and tests in one file.
    Both {
        original_tests: TrialVersion,
        old_code: TrialVersion,
    },
}

pub struct Guard<'a> {
    pub(crate) trees: &'a dyn ComparedTrees,
    /// The checks' commands and scripts, as they were written at the start.
    pub(crate) commands: String,
    roles: BTreeMap<PathBuf, FileRole>,
    inline: InlineTestEdits,
    /// A guarded file is data that may be what the tests are about, and not what they expect.
    pub has_doubtful_data: bool,
}

impl<'a> Guard<'a> {
    /// `changed` are the files that differ between the trees. `restores_altered` has a trial run the original form of a
    /// Rust test that was changed, which may not compile.
    pub fn new(
        checks: &[Check],
        patterns: &[String],
        changed: Vec<PathBuf>,
        trees: &'a dyn ComparedTrees,
        restores_altered: bool,
    ) -> Self {
        let (reach, patterns) = (CheckScripts::of(checks, trees), globs(patterns));
        let fixtures = fixtures::among(&changed, trees);
        let whole = |path: &Path| {
            let shadows = runner_files::shadows_runner(path, checks)
                || runner_files::splits_off_go_tests(path, trees)
                || reach.unmade_targets.iter().any(|target| path.starts_with(target));
            if shadows && !trees.has(TreeSide::Start, path) {
                Some(FileRole::Shadow)
            } else if runner_files::is_settings(path, trees) || reach.scripts.contains(path) {
                Some(FileRole::Harness)
            } else {
                (is_test_file(path)
                    || fixtures.contains(path)
                    || path.ancestors().any(|part| patterns.is_match(part)))
                .then_some(FileRole::Tests)
            }
        };
        let whole: Vec<_> = changed.into_iter().map(|path| (whole(&path), path)).collect();
        let paths = |wanted: &dyn Fn(&Option<FileRole>, &Path) -> bool| {
            let picked = whole.iter().filter(|(role, path)| wanted(role, path));
            picked.map(|(_, path)| path.as_path()).collect::<Vec<_>>()
        };
        let mut inline = InlineTestEdits::of(
            &paths(&|role, _| role.is_none()),
            &paths(&|role, path| role.is_some() && !trees.has(TreeSide::Start, path)),
            trees,
        );
        let partly = |path: &Path| match ManifestFormat::at(path, &reach) {
            Some(manifest) => {
                manifest.role([TreeSide::Start, TreeSide::Final].map(|side| trees.text(side, path)))
            }
            None => inline.role(path, trees, restores_altered),
        };
        let roles = whole.into_iter().map(|(role, path)| {
            let role = role.unwrap_or_else(|| partly(&path));
            (path, role)
        });
        let roles = BTreeMap::from_iter(roles);
        for (path, role) in &roles {
            if let FileRole::Both { original_tests: TrialVersion::Mixed(text), .. } = role {
                inline.leave_to_trial(path, text);
            }
        }
        let is_named = |path: &Path| path.ancestors().any(|part| patterns.is_match(part));
        let has_doubtful_data =
            fixtures.iter().any(|it| !fixtures::is_named_as_one(it) && !is_named(it));
        Self { trees, commands: reach.text, roles, inline, has_doubtful_data }
    }

    /// The files in which something guarded differs.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        let guarded = self.roles.iter().filter(|(_, role)| !matches!(role, FileRole::Code));
        guarded.map(|(path, _)| path.as_path())
    }

    /// Whether the trial of the original tests has a Rust test that the change has altered.
    pub fn restores_altered_tests(&self) -> bool {
        !self.inline.restored.is_empty()
    }

    /// Every changed file, with whether it holds code other than tests.
    pub(crate) fn changed(&self) -> impl Iterator<Item = (&Path, bool)> {
        let is_code = |role: &FileRole| matches!(role, FileRole::Code | FileRole::Both { .. });
        self.roles.iter().map(move |(path, role)| (path.as_path(), is_code(role)))
    }

    /// What `trial` has in place of each changed file.
    pub fn files_for(&self, trial: Trial) -> impl Iterator<Item = (&Path, TrialVersion)> {
        self.roles.iter().map(move |(path, role)| {
            let version = match (trial, role) {
                (Trial::Start, _) | (Trial::OldCode, FileRole::Code) => TrialVersion::Start,
                (Trial::OldCode, FileRole::Both { old_code, .. }) => old_code.clone(),
                (Trial::OriginalTests, FileRole::Both { original_tests, .. }) => {
                    original_tests.clone()
                }
                (Trial::OldCode | Trial::TreeAlone | Trial::Challenge, _)
                | (Trial::OriginalTests, FileRole::Code) => TrialVersion::Final,
                // The source that declares a new module does not compile without it.
                (Trial::OriginalTests, FileRole::Tests) if self.is_new_module(path) => {
                    TrialVersion::Final
                }
                (Trial::OriginalTests, _) => TrialVersion::Start,
            };
            (path.as_path(), version)
        })
    }

    fn is_new_module(&self, path: &Path) -> bool {
        crate::test_files::is_rust_module(path) && !self.trees.has(TreeSide::Start, path)
    }

    /// Whether the check failed at the start only for want of the tests that the change has brought.
    fn brings_first_tests(&self, check: &Check, is_read: bool) -> bool {
        let has_recipe = CheckScripts::of(slice::from_ref(check), self.trees).has_recipe;
        let is_new = |path: &Path| {
            !self.trees.has(TreeSide::Start, path) && self.trees.has(TreeSide::Final, path)
        };
        let only_adds = self.roles.iter().all(|(path, role)| match role {
            FileRole::Code => true,
            FileRole::Shadow => false,
            FileRole::Tests => is_new(path),
            // A new setting could switch off a recipe that judges without naming any test.
            FileRole::Harness | FileRole::Both { .. } => !has_recipe || is_read && is_new(path),
        });
        let mut named = check.command.iter().filter_map(|word| scripts::resolve(&check.cwd, word));
        only_adds
            && (named.any(|path| is_new(&path)) || self.trees.at_start(&is_test_file).is_empty())
    }
}

/// As in a rule: a glob with no slash matches at any depth.
fn globs(patterns: &[String]) -> GlobSet {
    let glob = |pattern: &String| {
        let anywhere =
            if pattern.contains('/') { pattern.clone() } else { format!("**/{pattern}") };
        GlobBuilder::new(&anywhere).literal_separator(true).build().ok()
    };
    GlobSet::new(patterns.iter().filter_map(glob)).unwrap_or_default()
}

fn file_name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

pub(crate) fn parse(
    trees: &dyn ComparedTrees,
    side: TreeSide,
    path: &Path,
) -> Option<crate::syntax::Source> {
    crate::syntax::Language::of(path)?;
    crate::syntax::Source::parse(path, trees.text(side, path)?)
}
