//! Compares one check's tests on the starting files, on the final ones, and on the two mixes of them. Only the runs
//! that the answer depends on are made.

use std::io;

use probatum_checks::{ChangedTestText, ComparedTrees, Guard, GuardRuns};
use probatum_core::{
    Check, CheckResult, Comparison, Digest, Event, Sanitised, Snapshot, SuiteEnd, Tally,
    TestHistory, TreeId, Trial,
};
use probatum_workspace::{Patch, Reverts};

use super::Verifier;
use super::trial_plan::TrialPlan;
use crate::RunError;
use crate::views::ViewRequest;

/// How many of the tests that show a change are named on the record.
const MOST_SHOWN: usize = 1000;

/// The trials of one check.
pub(super) struct Trials<'a> {
    pub verifier: &'a Verifier<'a>,
    pub plan: &'a TrialPlan<'a>,
    pub check: &'a Check,
    /// Without it, only the results on record can be used.
    pub may_run: bool,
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
    pub(super) fn compare(&self, tree: TreeId) -> Result<Option<()>, RunError> {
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

fn count(tally: &Tally) -> u32 {
    tally.passed + tally.failed + tally.skipped
}

/// Whether a trial fared as well as the check did on the final files, where known failures may be allowed.
pub(super) fn is_no_worse(trial: &CheckResult, after: &CheckResult) -> bool {
    let failed = |result: &CheckResult| result.tests.as_ref().map(|it| (it.end, it.failed));
    trial.ok || !after.ok && trial.exit_code == after.exit_code && failed(trial) <= failed(after)
}
