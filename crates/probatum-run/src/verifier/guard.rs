//! Gathers what the guard judges by: each test's results on the starting files, on the final ones, and on the two
//! mixes of them.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use probatum_checks::{ChangedTestText, Guard, GuardRuns, ResultWithTests, TreeSide, TrialVersion};
use probatum_core::{
    Check, CheckResult, CheckState, Comparison, Effect, Event, Snapshot, TreeId, Trial, Waiver,
};
use probatum_workspace::{Change, Entry, Kind, Patch, TreeTracker};

use super::{Verifier, effect};
use crate::trees::UnsettledPaths;
use crate::{RunError, RunView, ToolError};

/// If something new has changed in the last one too, no result counts.
const MOST_ROUNDS: usize = 3;

/// The final files, and how the starting ones differ from them.
struct TreePair<'a> {
    run: &'a RunView,
    tracker: &'a Mutex<TreeTracker>,
    now: Snapshot,
    changes: BTreeMap<PathBuf, Change>,
}

impl<'a> TreePair<'a> {
    fn of(Verifier { run, trees, .. }: &Verifier<'a>) -> io::Result<Self> {
        let (spans, now) = run.read(|state| (state.timeline.spans.clone(), state.timeline.latest));
        let changes = probatum_workspace::changes_by_anyone(&spans, run.content())?;
        let changes = changes.into_iter().map(|change| (change.path.clone(), change)).collect();
        Ok(Self { run, tracker: trees.tracker, now: now.ok_or(io::ErrorKind::NotFound)?, changes })
    }

    fn guard(&self) -> Guard<'_> {
        Guard::new(
            self.run.checks(),
            &self.run.terms.guard.patterns,
            self.changes.keys().cloned().collect(),
            self,
        )
    }

    fn entry(&self, side: TreeSide, path: &Path) -> Option<Entry> {
        match (self.changes.get(path), side) {
            (Some(change), TreeSide::Start) => change.before,
            _ => self.tracker.lock().entry(path),
        }
    }

    fn mix(&self, guard: &Guard<'_>, trial: Trial) -> io::Result<Snapshot> {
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
        probatum_workspace::edit_snapshot(self.now, files, self.run.content())
    }
}

impl probatum_checks::ComparedTrees for TreePair<'_> {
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

impl Verifier<'_> {
    /// Whether a verdict on `tree`, which is the latest, takes a run of this check.
    pub fn must_run(&self, check: &Check, tree: TreeId) -> bool {
        let has_trials =
            || TreePair::of(self).is_ok_and(|sides| sides.guard().paths().next().is_some());
        !self.has_passed(check, tree)
            || self.state_of(check).is_none_or(|state| {
                state.comparison_for(tree).is_none() && (state.baseline.is_none() || has_trials())
            })
    }

    /// Runs the checks that `allowed` covers, and puts their tests before the guard.
    pub fn gather_evidence(&self, allowed: &[Effect]) -> Result<(), ToolError> {
        // A trial's check can change a covered file, as any check can, and anyone can change an ignored one meanwhile.
        let mut unsettled = UnsettledPaths::default();
        for round in 0..MOST_ROUNDS {
            let tree = self.run_checks(allowed)?;
            let is_done = match self.compare_tests(allowed, tree)? == tree {
                true => {
                    allowed.is_empty() || !self.trees.outdate_stale_results(tree, &mut unsettled)?
                }
                false => round > 0,
            };
            if is_done {
                break;
            }
        }
        Ok(())
    }

    /// Returns the tree that the trials leave.
    fn compare_tests(&self, allowed: &[Effect], tree: TreeId) -> Result<TreeId, ToolError> {
        let checks = self.awaiting_comparison(tree);
        if checks.is_empty() {
            return Ok(tree);
        }
        let sides = TreePair::of(self)?;
        let guard = sides.guard();
        let [start, old_code, original] = [Trial::Start, Trial::OldCode, Trial::OriginalTests]
            .map(|trial| sides.mix(&guard, trial));
        let (start, old_code, original) = (start?, old_code?, original?);
        let runs_of = |check: &Check| {
            let CheckState { baseline, latest, on_old_code, original: tried, .. } =
                self.state_of(check)?;
            let on = |files: Snapshot, result: Option<CheckResult>| {
                result.filter(|result| result.tree == files.tree)
            };
            let on_old_code = on(old_code, on_old_code)
                .or(baseline.clone().filter(|_| old_code.tree == start.tree));
            Some([
                baseline,
                on_old_code,
                on(original, tried).or(on(original, latest.clone())),
                latest,
            ])
        };

        let mut has_tried = false;
        for (index, (trial, files)) in
            [(Trial::Start, start), (Trial::OldCode, old_code), (Trial::OriginalTests, original)]
                .into_iter()
                .enumerate()
        {
            // The new code goes last in any case, so that what the checks have built is built from it.
            let is_due = |check: &&Check| {
                allowed.contains(&effect(check))
                    && (trial == Trial::OriginalTests && has_tried
                        || runs_of(check).is_some_and(|runs| runs[index].is_none()))
            };
            let due: Vec<_> = checks.iter().copied().filter(is_due).collect();
            if !due.is_empty() {
                self.try_checks(&due, trial, sides.now, files)?;
                has_tried = true;
            }
        }

        for check in checks {
            if let Some([Some(before), Some(on_old_code), Some(original), Some(after)]) =
                runs_of(check)
            {
                let runs = GuardRuns {
                    before: self.load(before)?,
                    on_old_code: self.load(on_old_code)?,
                    original: self.load(original)?,
                    after: self.load(after)?,
                };
                self.record_comparison(&guard, check, &runs, tree)?;
            }
        }
        Ok(if has_tried { self.trees.tree()? } else { tree })
    }

    /// None while a check fails in the open, or a job could get at a trial's files.
    fn awaiting_comparison(&self, tree: TreeId) -> Vec<&Check> {
        self.run.read(|state| {
            let applied = self
                .run
                .checks()
                .iter()
                .zip(&state.checks)
                .filter(|(check, _)| state.applies(check.origin, tree));
            let (passing, failing): (Vec<_>, Vec<_>) =
                applied.partition(|(_, check)| state.claimed_pass(check, tree).is_some());
            let is_worth_it = state.running_jobs.is_empty()
                && (failing.is_empty() || state.waives(Waiver::AllowKnownFailures));
            let uncompared = passing
                .into_iter()
                .filter(|(_, check)| is_worth_it && check.comparison_for(tree).is_none());
            uncompared.map(|(check, _)| check).collect()
        })
    }

    fn load(&self, result: CheckResult) -> io::Result<ResultWithTests> {
        let tests = result.results.map(|body| {
            Ok::<_, io::Error>(serde_json::from_slice(&self.run.content().get(body.sha256)?)?)
        });
        Ok(ResultWithTests { tests: tests.transpose()?, result })
    }

    fn record_comparison(
        &self,
        guard: &Guard<'_>,
        check: &Check,
        runs: &GuardRuns,
        tree: TreeId,
    ) -> Result<(), RunError> {
        let (secrets, mut tests) = (self.run.secrets(), Vec::new());
        for (mut course, excerpts) in guard.compare(check, runs, secrets) {
            let diff = |ChangedTestText { path, before, after }: &ChangedTestText| {
                Patch::of_texts(path, before, after).text
            };
            let change: String = excerpts.iter().map(diff).collect();
            course.change =
                (!change.is_empty()).then(|| self.run.keep_masked(&change)).transpose()?;
            tests.push(course);
        }
        let guarded = guard.paths().map(|path| secrets.sanitise(&path.to_string_lossy())).collect();
        self.ledger.record(Event::TestsCompared(Comparison {
            check: self.state_of(check).map(|state| state.terms.name).unwrap_or_default(),
            tree,
            guarded,
            tests,
        }))
    }
}
