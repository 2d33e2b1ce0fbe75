//! Gathers the evidence for a verdict: the checks, the guard's trials beside them, and the inspection of the code.

use std::io;

use probatum_checks::ResultWithTests;
use probatum_core::{Body, Check, CheckResult, CheckState, Effect, TreeId, Trial};

use super::comparison::Trials;
use super::tree_pair::TreePair;
use super::trial_plan::TrialPlan;
use super::{Verifier, effect};
use crate::trees::UnsettledPaths;
use crate::views::Beside;
use crate::{RunError, ToolError};

/// If something new has changed in the last one too, no result counts.
const MOST_ROUNDS: usize = 3;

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
    pub(super) fn is_doubtful(&self, before: &CheckResult, after: &CheckResult) -> bool {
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
        self.await_baselines_of_red_checks(allowed, tree)?;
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

    /// Whoever is to mend a failing test has to know whether it failed before their change too.
    fn await_baselines_of_red_checks(
        &self,
        allowed: &[Effect],
        tree: TreeId,
    ) -> Result<(), RunError> {
        let is_due = |state: CheckState| {
            let tally = state.latest.filter(|it| it.applies_to(tree)).and_then(|it| it.tests);
            state.baseline.is_none() && tally.is_some_and(|tally| tally.failed > 0)
        };
        for check in self.run.checks().iter().filter(|check| allowed.contains(&effect(check))) {
            if !self.jobs.has_open_jobs() && self.state_of(check).is_some_and(is_due) {
                let sides = TreePair::of(self)?;
                self.try_in_view(TrialPlan::of(&sides)?.request(check, Trial::Start)?)?;
            }
        }
        Ok(())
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
                let beside = if self.has_passed(check, tree) || self.checks_only_in_views() {
                    Beside::Nothing
                } else {
                    Beside::TheCheck
                };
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
                && (failing.is_empty() || state.looks_past_known_failures());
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
