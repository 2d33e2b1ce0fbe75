//! Gathers what the guard judges by: each test's results on the starting files, on the final ones, and on the two
//! mixes of them. Only the runs that its answer depends on are made.

use std::io;
use std::path::Path;

use probatum_checks::{ChangedTestText, ComparedTrees, Guard, GuardRuns, ResultWithTests};
use probatum_core::{
    Body, Check, CheckResult, Comparison, Digest, Effect, Event, Sanitised, Snapshot, SuiteEnd,
    TestHistory, TreeId, Trial, Waiver,
};
use probatum_workspace::{IgnoredEdits, Patch, Reverts};

use super::tree_pair::TreePair;
use super::{Verifier, effect};
use crate::trees::UnsettledPaths;
use crate::views::{Beside, ViewRequest};
use crate::{RunError, ToolError};

/// If something new has changed in the last one too, no result counts.
const MOST_ROUNDS: usize = 3;
/// How many of the tests that show a change are named on the record.
const MOST_SHOWN: usize = 1000;

/// The change, and the files that each trial of it takes.
pub(super) struct TrialPlan<'a> {
    pub sides: &'a TreePair<'a>,
    pub guard: Guard<'a>,
    pub edits: IgnoredEdits,
    /// The changed files of the tree that a commit would leave out.
    pub ignored: Vec<&'a Path>,
    /// Whether the checks may rest on something that a fresh clone would lack.
    pub may_need_more_than_tree: bool,
    /// The project's own way to make what the run has written outside the tree.
    build: Option<Check>,
}

impl<'a> TrialPlan<'a> {
    pub(super) fn of(sides: &'a TreePair<'a>) -> io::Result<Self> {
        let (guard, edits, ignored) =
            (sides.guard(true), sides.ignored_edits()?, sides.changed_but_ignored());
        let mut plan =
            Self { sides, guard, edits, ignored, may_need_more_than_tree: false, build: None };
        plan.may_need_more_than_tree =
            plan.outside_tree().next().is_some() || sides.names_scratch_space();
        let has_output = plan.outside_tree().any(|path| !probatum_writelog::is_installed(path));
        plan.build = has_output.then(|| sides.build()).flatten();
        Ok(plan)
    }

    /// What the run has written by hand, and a fresh clone would lack.
    pub(super) fn outside_tree(&self) -> impl Iterator<Item = &Path> {
        self.ignored.iter().copied().chain(self.edits.by_hand.paths())
    }

    pub(super) fn request(&self, check: &Check, trial: Trial) -> io::Result<ViewRequest> {
        let (files, reverts) = match trial {
            Trial::Start => (self.sides.reverting(|_| true)?, &self.edits.all),
            Trial::TreeAlone => {
                (self.sides.reverting(|path| self.ignored.contains(&path))?, &self.edits.by_hand)
            }
            _ => (self.sides.mix(&self.guard, trial)?, &self.edits.by_hand),
        };
        Ok(self.request_on(check, trial, files, reverts))
    }

    fn request_on(
        &self,
        check: &Check,
        trial: Trial,
        files: Snapshot,
        reverts: &Reverts,
    ) -> ViewRequest {
        let build = self.build.clone().filter(|_| trial != Trial::Start);
        ViewRequest { build, ..ViewRequest::new(check, trial, files, reverts) }
    }
}

impl Verifier<'_> {
    /// Whether a verdict on `tree`, which is the latest, takes a run of this check.
    pub fn must_run(&self, check: &Check, tree: TreeId) -> bool {
        let has_trials = || {
            let sides = TreePair::of(self)?;
            let plan = TrialPlan::of(&sides)?;
            io::Result::Ok(plan.may_need_more_than_tree || plan.guard.paths().next().is_some())
        };
        !self.has_passed(check, tree)
            || self.run.read(|state| state.code_review.challenge_to_repeat(tree).is_some())
            || self.state_of(check).is_none_or(|state| {
                let runs = state.baseline.as_ref().zip(state.latest.as_ref());
                state.comparison_for(tree).is_none()
                    && (runs.is_none_or(|(before, after)| self.is_doubtful(before, after))
                        || has_trials().unwrap_or(true))
            })
    }

    /// Whether the baseline may have failed only because it ran in a view.
    fn is_doubtful(&self, before: &CheckResult, after: &CheckResult) -> bool {
        !before.ok
            && (self.views.lie_elsewhere() || before.tests.is_none() && after.tests.is_some())
    }

    /// Runs the checks that `allowed` covers, puts their tests before the guard, and inspects the change.
    pub fn gather_evidence(&self, allowed: &[Effect]) -> Result<(), ToolError> {
        // Anyone can change a file while the checks run.
        let mut unsettled = UnsettledPaths::default();
        for round in 0..MOST_ROUNDS {
            let gathered = self.gather_once(allowed);
            self.drop_early_trials();
            let tree = gathered?;
            let is_done = match allowed.is_empty() || self.trees.tree()? == tree {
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

    /// Returns the tree that the evidence is for.
    fn gather_once(&self, allowed: &[Effect]) -> Result<TreeId, ToolError> {
        self.start_trials_early(allowed)?;
        let tree = self.run_checks(allowed)?;
        let checks = self.awaiting_comparison(tree);
        if checks.is_empty() && !self.awaits_inspection(tree) {
            return Ok(tree);
        }
        let sides = TreePair::of(self)?;
        let plan = TrialPlan::of(&sides)?;
        for check in checks {
            let trials = Trials {
                verifier: self,
                plan: &plan,
                check,
                may_run: allowed.contains(&effect(check)),
            };
            trials.compare(tree)?;
        }
        if self.awaits_inspection(tree) {
            self.inspect(&plan, tree)?;
            self.repeat_challenge(allowed, tree)?;
        }
        Ok(tree)
    }

    /// Starts the trials that are sure to be needed if the checks pass, so that they run beside those.
    fn start_trials_early(&self, allowed: &[Effect]) -> Result<(), RunError> {
        if allowed.is_empty()
            || self.jobs.has_open_jobs()
            || !self.views.can_run_side_by_side(self.run)
        {
            return Ok(());
        }
        let tree = self.trees.tree()?;
        let sides = TreePair::of(self)?;
        let plan = TrialPlan::of(&sides)?;
        let has_changed = self.run.read(|state| !state.timeline.spans.is_empty());
        for check in self.run.checks().iter().filter(|check| allowed.contains(&effect(check))) {
            let is_due = |trial: &Trial| match trial {
                Trial::Start => has_changed && !self.has_baseline(check),
                Trial::TreeAlone => plan.may_need_more_than_tree,
                _ => plan.guard.paths().next().is_some(),
            };
            let is_open =
                self.state_of(check).is_some_and(|state| state.comparison_for(tree).is_none());
            for trial in [Trial::OriginalTests, Trial::Start, Trial::TreeAlone]
                .iter()
                .filter(|it| is_open && is_due(it))
            {
                let request = plan.request(check, *trial)?;
                let beside =
                    if self.has_passed(check, tree) { Beside::Nothing } else { Beside::TheCheck };
                if *trial != Trial::OriginalTests || request.files.tree != tree {
                    self.start_early(request, beside)?;
                }
            }
        }
        Ok(())
    }

    /// None while a check fails in the open, or a job could still change the files.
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

    pub(super) fn load(&self, result: CheckResult) -> io::Result<ResultWithTests> {
        let load = |body: Body| {
            io::Result::Ok(serde_json::from_slice(&self.run.content().get(body.sha256)?)?)
        };
        Ok(ResultWithTests { tests: result.results.map(load).transpose()?, result })
    }
}

/// The trials of one check.
struct Trials<'a> {
    verifier: &'a Verifier<'a>,
    plan: &'a TrialPlan<'a>,
    check: &'a Check,
    /// Without it, only the results on record can be used.
    may_run: bool,
}

impl Trials<'_> {
    /// The result that is `known` if it is for the request's files, and else a new one.
    fn result(
        &self,
        request: ViewRequest,
        known: Option<CheckResult>,
    ) -> Result<Option<CheckResult>, RunError> {
        match known.filter(|result| result.tree == request.files.tree) {
            None if self.may_run => self.verifier.try_in_view(request),
            known => Ok(known),
        }
    }

    /// Records the comparison, unless a run that it takes cannot be had.
    fn compare(&self, tree: TreeId) -> Result<Option<()>, RunError> {
        let Self { verifier, plan, check, .. } = *self;
        let Some(state) = verifier.state_of(check) else { return Ok(None) };
        let Some(after) = state.latest.clone() else { return Ok(None) };
        let run = |trial, known| self.result(plan.request(check, trial)?, known);
        let Some(mut before) =
            state.baseline.clone().map_or_else(|| run(Trial::Start, None), |it| Ok(Some(it)))?
        else {
            return Ok(None);
        };
        let is_sound = |result: &CheckResult| is_no_worse(result, &after);
        let mut needs_edits = false;
        if plan.may_need_more_than_tree {
            let Some(alone) = run(Trial::TreeAlone, state.on_tree_alone.clone())? else {
                return Ok(None);
            };
            needs_edits = !is_sound(&alone);
        }
        let original_under = |guard: &Guard<'_>, known| {
            let reverts = if needs_edits { &Reverts::default() } else { &plan.edits.by_hand };
            let files = plan.sides.mix(guard, Trial::OriginalTests)?;
            let known = if files.tree == tree { Some(after.clone()) } else { known };
            self.result(plan.request_on(check, Trial::OriginalTests, files, reverts), known)
        };
        let Some(mut original) = original_under(&plan.guard, state.original.clone())? else {
            return Ok(None);
        };
        // An altered test that no longer compiles would hide how the others fare.
        let did_not_build =
            original.tests.as_ref().is_none_or(|it| it.end == SuiteEnd::BuildFailure)
                && !original.ok;
        let cautious =
            (did_not_build && plan.guard.restores_altered_tests()).then(|| plan.sides.guard(false));
        if let Some(guard) = &cautious {
            let Some(again) = original_under(guard, None)? else { return Ok(None) };
            original = again;
        }
        // Failures say nothing about the tests unless the check can pass in a view at all.
        let is_in_doubt = before.trial.is_some()
            && !before.ok
            && !plan.may_need_more_than_tree
            && if original.trial.is_some() {
                !is_sound(&original)
            } else {
                verifier.is_doubtful(&before, &after)
            };
        if is_in_doubt
            || before.reused_from.is_some()
                && !is_sound(&original)
                && verifier.views.lie_elsewhere()
        {
            let Some(control) = run(Trial::TreeAlone, state.on_tree_alone.clone())? else {
                return Ok(None);
            };
            if !is_sound(&control) {
                return self.record(self.without_views(before, original, after)?);
            }
        }
        let guard = cautious.as_ref().unwrap_or(&plan.guard);
        loop {
            let known = [&before, &original, &after];
            let Some(comparison) =
                self.with_old_code(guard, known, state.on_old_code.clone(), tree)?
            else {
                return Ok(None);
            };
            // No objection rests on another run's word.
            if before.reused_from.is_none() || comparison.objections().next().is_none() {
                return self.record(comparison);
            }
            let Some(fresh) = run(Trial::Start, None)? else { return Ok(None) };
            before = fresh;
        }
    }

    /// The comparison for a check that cannot pass in a view. No test shows the change, and changed ones go to review.
    fn without_views(
        &self,
        before: CheckResult,
        original: CheckResult,
        after: CheckResult,
    ) -> Result<Comparison, RunError> {
        let (guard, tree) = (&self.plan.guard, after.tree);
        let before = if original.trial.is_some() { after.clone() } else { before };
        let mut comparison =
            self.comparison(guard, [before, original, after.clone(), after], tree)?;
        comparison.tests.retain(|test| !test.shows_the_change() || test.objection(true).is_some());
        Ok(Comparison { more_shown: None, ..comparison })
    }

    /// Tries on the old code the tests that have changed, and all of them only if those show nothing.
    fn with_old_code(
        &self,
        guard: &Guard<'_>,
        [before, original, after]: [&CheckResult; 3],
        known: Option<CheckResult>,
        tree: TreeId,
    ) -> Result<Option<Comparison>, RunError> {
        let Self { verifier, plan, check, .. } = *self;
        let compare = |on_old_code: &CheckResult| {
            self.comparison(guard, [before, original, after, on_old_code].map(Clone::clone), tree)
        };
        let whole = plan.request(check, Trial::OldCode)?;
        let is_the_start =
            |files: Snapshot| io::Result::Ok(files.tree == plan.sides.reverting(|_| true)?.tree);
        if after.tests.is_none() || is_the_start(whole.files)? {
            return compare(before).map(Some);
        }
        let runs = [
            verifier.load(before.clone())?,
            verifier.load(original.clone())?,
            verifier.load(after.clone())?,
        ];
        if let Some(selected) = guard.tests_for_old_code(runs.each_ref()) {
            let spared = plan.sides.at_start(&|file| guard.can_spare(file, &selected));
            let result = match selected.is_empty() {
                true => Some(before.clone()),
                false => self.result(
                    ViewRequest { selected: Some(selected), spared, ..whole.clone() },
                    None,
                )?,
            };
            let Some(comparison) = result.as_ref().map(compare).transpose()? else {
                return Ok(None);
            };
            if comparison.tests.iter().any(TestHistory::shows_the_change)
                || !guard.changes_more_than_tests()
            {
                return Ok(Some(comparison));
            }
        }
        let is_whole = |result: &CheckResult| {
            result.tests.as_ref().map(count) >= after.tests.as_ref().map(count)
        };
        self.result(whole, known.filter(is_whole))?.as_ref().map(compare).transpose()
    }

    fn comparison(
        &self,
        guard: &Guard<'_>,
        runs: [CheckResult; 4],
        tree: TreeId,
    ) -> Result<Comparison, RunError> {
        let Self { verifier, check, .. } = *self;
        let [before, original, after, on_old_code] = runs.map(|result| verifier.load(result));
        let runs = GuardRuns {
            before: before?,
            original: original?,
            after: after?,
            on_old_code: on_old_code?,
        };
        let (secrets, mut tests, mut shown) = (verifier.run.secrets(), Vec::new(), 0);
        for (mut history, excerpts) in guard.compare(check, &runs, secrets) {
            if history.shows_the_change() && history.objection(true).is_none() {
                shown += 1;
                if shown > MOST_SHOWN {
                    continue;
                }
            }
            let diff = |ChangedTestText { path, before, after }: &ChangedTestText| {
                Patch::of_texts(path, before, after).text
            };
            let change: String = excerpts.iter().map(diff).collect();
            history.change =
                (!change.is_empty()).then(|| verifier.run.keep_masked(&change)).transpose()?;
            if !check.hidden.is_empty() {
                history.name = self.disguise(&history.name);
            }
            tests.push(history);
        }
        Ok(Comparison {
            check: verifier.name_of(check),
            tree,
            guarded: guard.paths().map(|path| secrets.sanitise(&path.to_string_lossy())).collect(),
            has_doubtful_data: guard.has_doubtful_data,
            tests,
            more_shown: shown.checked_sub(MOST_SHOWN + 1).map(|more| more as u32 + 1),
        })
    }

    /// The comparison's names reach the model, in refusals and results.
    fn disguise(&self, name: &Sanitised) -> Sanitised {
        let run = self.verifier.run;
        run.secrets()
            .sanitise(&format!("hidden test {:.8}", Digest::of(format!("{}{name}", run.id()))))
    }

    fn record(&self, comparison: Comparison) -> Result<Option<()>, RunError> {
        self.verifier.ledger.record(Event::TestsCompared(comparison)).map(Some)
    }
}

fn count(tally: &probatum_core::Tally) -> u32 {
    tally.passed + tally.failed + tally.skipped
}

/// Whether a trial fared as well as the check did on the final files, where known failures may be allowed.
pub(super) fn is_no_worse(trial: &CheckResult, after: &CheckResult) -> bool {
    let failed = |result: &CheckResult| result.tests.as_ref().map(|it| (it.end, it.failed));
    trial.ok || !after.ok && trial.exit_code == after.exit_code && failed(trial) <= failed(after)
}
