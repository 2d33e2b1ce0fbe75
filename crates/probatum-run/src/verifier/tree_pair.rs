//! The starting and the final files, and the mixes of them that the trials run on.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use probatum_checks::{ComparedTrees, Guard, TreeSide, TrialVersion, is_test_file};
use probatum_core::{Author, Check, Decision, Place, Snapshot, Trial};
use probatum_workspace::{
    Change, Entry, IgnoredEdits, Kind, TreeTracker, edit_snapshot, runner_output_name,
};

use super::{Verifier, effect};
use crate::RunView;

/// A package that none of these names is not the project's to install.
const MANIFESTS: [&str; 9] = [
    "package.json",
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "tox.ini",
    "Pipfile",
    "environment.yml",
    "package-lock.json",
    "pnpm-lock.yaml",
];

/// Code that names none of these cannot find what the run has left in a tool's cache or its temporary directory.
const SCRATCH_SPACE: [&str; 8] =
    ["__pycache__", "_cache/", "TMPDIR", "tmpdir", "gettempdir", "temp_dir", "TempDir", "/tmp"];
const TEMPLATE_ENDINGS: [&str; 4] = [".example", ".sample", ".template", ".dist"];

/// The final files, and how the starting ones differ from them.
pub(super) struct TreePair<'a> {
    run: &'a RunView,
    tracker: &'a Mutex<TreeTracker>,
    pub now: Snapshot,
    changes: BTreeMap<PathBuf, Change>,
}

impl<'a> TreePair<'a> {
    pub(super) fn of(Verifier { run, trees, .. }: &Verifier<'a>) -> io::Result<Self> {
        let (spans, now) = run.read(|state| (state.timeline.spans.clone(), state.timeline.latest));
        let changes = probatum_workspace::changes_by_anyone(&spans, run.content())?;
        let changes = changes.into_iter().map(|change| (change.path.clone(), change)).collect();
        Ok(Self { run, tracker: trees.tracker, now: now.ok_or(io::ErrorKind::NotFound)?, changes })
    }

    pub(super) fn guard(&self, restores_altered: bool) -> Guard<'_> {
        let (patterns, changed) = (&self.run.terms.guard.patterns, self.changes.keys().cloned());
        Guard::new(self.run.checks(), patterns, changed.collect(), self, restores_altered)
    }

    /// The final files, with those that `wanted` picks as they were at the start.
    pub(super) fn reverting(&self, wanted: impl Fn(&Path) -> bool) -> io::Result<Snapshot> {
        let changes = self.changes.values().filter(|change| wanted(&change.path));
        edit_snapshot(
            self.now,
            changes.map(|it| (&*it.path, it.before)).collect(),
            self.run.content(),
        )
    }

    /// The changed files that the tree covers only because a file tool wrote them, or by ignore rules that have changed.
    pub(super) fn changed_but_ignored(&self) -> Vec<&Path> {
        let outputs =
            self.run.read(|state| Vec::from_iter(state.outputs().into_iter().map(PathBuf::from)));
        let files =
            self.changes.values().filter(|change| change.after.is_some()).map(|it| &*it.path);
        let files = files.filter(|path| {
            !outputs.iter().any(|output| path.starts_with(output))
                && !self.follows_template(path)
                && self.run.workspace.root().join(path).symlink_metadata().is_ok()
        });
        match self.changes.is_empty() {
            true => Vec::new(),
            false => TreeTracker::ignored_among(
                &self.run.workspace,
                self.run.terms.user_ignores.as_deref(),
                files,
            ),
        }
    }

    pub(super) fn ignored_edits(&self) -> io::Result<IgnoredEdits> {
        let normalised = |text: &str| text.to_lowercase().replace('_', "-");
        let manifests = std::cell::LazyCell::new(|| {
            let is_manifest = |path: &Path| {
                let name = path.file_name().unwrap_or_default().to_string_lossy();
                MANIFESTS.contains(&&*name)
                    || name.ends_with(".lock")
                    || path.to_string_lossy().contains("requirements")
            };
            let files = self.tracker.lock().files(is_manifest);
            normalised(
                &Vec::from_iter(files.iter().filter_map(|it| self.text(TreeSide::Final, it)))
                    .join("\n"),
            )
        });
        let is_declared = |package: &str| {
            let is_word = |c: char| c.is_alphanumeric() || c == '-';
            manifests.match_indices(&normalised(package)).any(|(at, found)| {
                !manifests[..at].ends_with(is_word)
                    && !manifests[at + found.len()..].starts_with(is_word)
            })
        };
        let spans = self.run.read(|state| state.timeline.spans.clone());
        let mut edits =
            IgnoredEdits::of(&self.run.workspace, &spans, self.run.content(), &is_declared)?;
        let mut is_named = HashMap::new();
        edits.by_hand.retain(|path| match runner_output_name(path) {
            Some(name) => *is_named
                .entry(name.to_owned())
                .or_insert_with(|| self.has_brought(&[name], |_| true)),
            None => !self.follows_template(path),
        });
        Ok(edits)
    }

    pub(super) fn new_files_changed_by_checks(&self) -> io::Result<Vec<PathBuf>> {
        let mut spans = self.run.read(|state| state.timeline.spans.clone());
        spans.retain(|span| span.author == Author::Check);
        let changes = probatum_workspace::changes_by_anyone(&spans, self.run.content())?;
        let is_new = |path: &PathBuf| self.changes.get(path).is_some_and(|it| it.before.is_none());
        Ok(changes.into_iter().map(|change| change.path).filter(is_new).collect())
    }

    pub(super) fn names_scratch_space(&self) -> bool {
        self.has_brought(&SCRATCH_SPACE, |path| !is_test_file(path))
    }

    /// Whether one of the changed files that `wanted` picks has one of `words` more often than it had.
    fn has_brought(&self, words: &[&str], wanted: impl Fn(&Path) -> bool) -> bool {
        let count = |side, path| {
            let text = self.text(side, path).unwrap_or_default();
            words.iter().map(|word| text.matches(word).count()).sum::<usize>()
        };
        let mut paths =
            self.changes.keys().filter(|path| wanted(path) && !path.ends_with(".gitignore"));
        paths.any(|path| match count(TreeSide::Final, path) {
            0 => false,
            now => now > count(TreeSide::Start, path),
        })
    }

    /// Whether it is a plain copy of the template beside it, as `.env` may be of `.env.example`.
    fn follows_template(&self, path: &Path) -> bool {
        let template = |ending| {
            let mut name = path.as_os_str().to_owned();
            name.push(ending);
            self.read(TreeSide::Final, name.as_ref())
        };
        let is_copy = |content| {
            self.run
                .workspace
                .read_bytes(&Place::Inside(path.to_owned()))
                .is_ok_and(|it| it == content)
        };
        TEMPLATE_ENDINGS.into_iter().filter_map(template).any(is_copy)
    }

    /// The manifest's script for building, unless a rule denies that or a check runs it anyway.
    pub(super) fn build(&self) -> Option<Check> {
        let build =
            probatum_checks::detect_build(&self.text(TreeSide::Final, "package.json".as_ref())?)?;
        let is_denied =
            matches!(self.run.policy().decide("exec", &[effect(&build)]), Decision::Deny(_));
        let is_a_check = self.run.checks().iter().any(|it| it.command == build.command);
        (!is_denied && !is_a_check).then_some(build)
    }

    fn entry(&self, side: TreeSide, path: &Path) -> Option<Entry> {
        match (self.changes.get(path), side) {
            (Some(change), TreeSide::Start) => change.before,
            _ => self.tracker.lock().entry(path),
        }
    }

    pub(super) fn mix(&self, guard: &Guard<'_>, trial: Trial) -> io::Result<Snapshot> {
        let mut files = Vec::new();
        for (path, version) in guard.files_for(trial) {
            match version {
                TrialVersion::Final => {}
                TrialVersion::Start => files.push((path, self.entry(TreeSide::Start, path))),
                TrialVersion::Mixed(text) => {
                    let (body, mode) = (
                        self.run.content().put(text.as_bytes())?,
                        self.entry(TreeSide::Final, path).map_or(0o644, |entry| entry.mode),
                    );
                    files.push((
                        path,
                        Some(Entry {
                            kind: Kind::File,
                            sha256: body.sha256,
                            bytes: body.bytes,
                            mode,
                        }),
                    ));
                }
            }
        }
        edit_snapshot(self.now, files, self.run.content())
    }
}

impl ComparedTrees for TreePair<'_> {
    fn read(&self, side: TreeSide, path: &Path) -> Option<Vec<u8>> {
        self.run
            .content()
            .get(self.entry(side, path).filter(|entry| entry.kind == Kind::File)?.sha256)
            .ok()
    }

    fn has(&self, side: TreeSide, path: &Path) -> bool {
        self.entry(side, path).is_some()
    }

    fn at_start(&self, wanted: &dyn Fn(&Path) -> bool) -> Vec<PathBuf> {
        let unchanged =
            self.tracker.lock().files(|path| wanted(path) && !self.changes.contains_key(path));
        let changed =
            self.changes.values().filter(|change| change.before.is_some() && wanted(&change.path));
        unchanged.into_iter().chain(changed.map(|change| change.path.clone())).collect()
    }
}
