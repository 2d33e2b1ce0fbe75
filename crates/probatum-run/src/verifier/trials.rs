//! Starts checks in views, early where that is safe, and records what they showed.

use std::time::Duration;

use probatum_core::{Check, CheckResult, Effect, Event, JobId, Snapshot, Trial};
use probatum_workspace::Reverts;

use super::tree_pair::TreePair;
use super::{Verifier, effect};
use crate::RunError;
use crate::views::{Beside, RunningView, ViewOutcome, ViewRequest, ViewResult};

impl ViewRequest {
    pub(super) fn new(check: &Check, trial: Trial, files: Snapshot, reverts: &Reverts) -> Self {
        let (check, trial, reverts) = (check.clone(), Some(trial), reverts.clone());
        Self {
            check,
            trial,
            files,
            reverts,
            selected: None,
            spared: Vec::new(),
            awaited: Vec::new(),
            build: None,
        }
    }

    fn is_baseline_of(&self, check: &Check) -> bool {
        self.check.name == check.name && self.trial == Some(Trial::Start)
    }

    /// Whether the two would show the same.
    fn is_like(&self, other: &Self) -> bool {
        other.trial == Some(Trial::Start) && self.is_baseline_of(&other.check)
            || (&self.check.name, self.trial, self.files)
                == (&other.check.name, other.trial, other.files)
                && self.reverts.is_empty() == other.reverts.is_empty()
    }
}

impl Verifier<'_> {
    /// Starts the checks that `allowed` covers on the starting files. Nothing waits for them before the verdict.
    pub fn start_baselines(&self, allowed: &[Effect]) -> Result<(), RunError> {
        let checks = self
            .run
            .checks()
            .iter()
            .filter(|it| allowed.contains(&effect(it)) && !self.has_baseline(it));
        for check in checks {
            let start = TreePair::of(self)?.reverting(|_| true)?;
            let request = ViewRequest::new(check, Trial::Start, start, &Reverts::default());
            self.start_early(request, Beside::TheModelsWork)?;
        }
        Ok(())
    }

    /// Whether it has one, or one is under way.
    pub(super) fn has_baseline(&self, check: &Check) -> bool {
        self.state_of(check).is_some_and(|state| state.baseline.is_some())
            || self.views.started.lock().iter().any(|view| view.request.is_baseline_of(check))
    }

    /// Records the baselines that have ended, or with `waits` all, and stops whatever else runs in a view.
    pub(crate) fn settle_baselines(&self, waits: bool) -> Result<(), RunError> {
        let started = std::mem::take(&mut *self.views.started.lock());
        for view in started.into_iter().filter(|view| view.request.trial == Some(Trial::Start)) {
            if waits || view.has_ended() {
                self.conclude(view)?;
            }
        }
        self.views.drop_handovers();
        Ok(())
    }

    /// Stops the trials that were started early, and turned out not to be needed.
    pub(super) fn drop_early_trials(&self) {
        self.views.started.lock().retain(|view| view.request.trial == Some(Trial::Start));
        self.views.drop_handovers();
    }

    /// Does nothing where it is not safe, or no processor is left.
    pub(super) fn start_early(&self, request: ViewRequest, beside: Beside) -> Result<(), RunError> {
        let processors = std::thread::available_parallelism().map_or(1, usize::from);
        let mut started = self.views.started.lock();
        let has_room = started.iter().filter(|view| !view.has_ended()).count() < processors;
        if (has_room || self.views.would_follow(self.run, &request, beside))
            && self.views.can_run_side_by_side(self.run)
            && !started.iter().any(|it| it.request.is_like(&request))
        {
            let mut view = self.start(request, beside, false)?;
            if beside == Beside::TheCheck {
                view.wait_until_filled();
            }
            started.push(view);
        }
        Ok(())
    }

    /// The result of a check in a view, which is on record by then. `None` if it was interrupted.
    pub(super) fn try_in_view(
        &self,
        request: ViewRequest,
    ) -> Result<Option<CheckResult>, RunError> {
        let early =
            self.views.started.lock().extract_if(.., |it| it.request.is_like(&request)).next();
        match early.map(|view| self.conclude(view)).transpose()?.flatten() {
            None if self.run.cancel.raised().is_none() => {
                self.conclude(self.start(request, Beside::Nothing, false)?)
            }
            result => Ok(result),
        }
    }

    /// A command of the model's may have been the first to make a report that each run of a check rewrites. Such a file is
    /// the check's if the check makes it from the starting files too. Returns whether there are any.
    pub(super) fn claim_reports(&self, allowed: &[Effect]) -> Result<bool, RunError> {
        let sides = TreePair::of(self)?;
        let (awaited, start) = (sides.new_files_changed_by_checks()?, sides.reverting(|_| true)?);
        let last = self.run.checks().iter().rfind(|it| allowed.contains(&effect(it)));
        let Some(check) = last.filter(|_| !awaited.is_empty()) else { return Ok(false) };
        let request = ViewRequest::new(check, Trial::Start, start, &sides.ignored_edits()?.all);
        self.conclude(self.start(ViewRequest { awaited, ..request }, Beside::Nothing, true)?)?;
        Ok(!self.trees.tracker.lock().remade().is_empty())
    }

    /// Runs the check on the final files, in a view.
    pub(super) fn check_in_view(
        &self,
        check: &Check,
        baseline: bool,
    ) -> Result<(), crate::ToolError> {
        let request =
            ViewRequest::new(check, Trial::TreeAlone, TreePair::of(self)?.now, &Reverts::default());
        let view = self.start(ViewRequest { trial: None, ..request }, Beside::Nothing, baseline)?;
        let result = self.result_in(view)?.map(|result| CheckResult { baseline, ..result });
        Ok(result.map_or(Ok(()), |result| self.ledger.record(Event::CheckFinished(result)))?)
    }

    fn start(
        &self,
        request: ViewRequest,
        beside: Beside,
        baseline: bool,
    ) -> Result<RunningView, RunError> {
        let build = request.build.clone().or_else(|| self.build_for_other_commit());
        let request = ViewRequest { build, ..request };
        let (name, trial) = (self.name_of(&request.check), request.trial);
        let baseline = baseline || trial == Some(Trial::Start);
        self.trees.tracker.lock().touch_backdated(&self.run.workspace);
        let job_id = self.ledger.record_next(|state| {
            let job_id = JobId(state.last_job + 1);
            (Some(Event::CheckStarted { name, baseline, trial, job_id: Some(job_id) }), job_id)
        })?;
        Ok(self.views.start(self.run, job_id, request, beside)?)
    }

    fn conclude(&self, view: RunningView) -> Result<Option<CheckResult>, RunError> {
        let result = self.result_in(view)?;
        result
            .iter()
            .try_for_each(|result| self.ledger.record(Event::CheckFinished(result.clone())))?;
        Ok(result)
    }

    /// Whether the work beside it has changed ignored files before they were copied, or under a layer while it ran.
    fn was_disturbed(&self, ran: &ViewResult, beside: Beside) -> Result<bool, RunError> {
        // This walks every layered file, so the write logs are asked first where they can tell.
        let has_shifted = || ran.view.has_shifted_since(self.run.workspace(), ran.period.start);
        Ok(match beside {
            Beside::Nothing => false,
            Beside::TheCheck => has_shifted(),
            Beside::TheModelsWork => {
                TreePair::of(self)?.ignored_edits()?.began.is_some_and(|began| {
                    began <= ran.filled_at || began <= ran.period.end && has_shifted()
                })
            }
        })
    }

    /// `None` also where the work beside it may have got into the view.
    fn result_in(&self, view: RunningView) -> Result<Option<CheckResult>, RunError> {
        let (ViewRequest { check, trial, files, .. }, job_id, beside) =
            (view.request.clone(), view.job_id, view.beside);
        let passed = self
            .state_of(&check)
            .and_then(|state| state.latest)
            .filter(|it| (it.ok || !it.ended_early() && it.exit_code.is_some()) && trial.is_some());
        let passed_in = passed.map(|result| Duration::from_millis(result.duration_ms));
        let result = match view.finish(passed_in, &self.run.cancel) {
            Err(_) if beside != Beside::Nothing => return Ok(None),
            Err(error) => return Err(error.into()),
            Ok(ViewOutcome::Nothing) => return Ok(None),
            Ok(ViewOutcome::Reused(earlier)) => CheckResult { job_id, ..earlier },
            Ok(ViewOutcome::Ran(ran)) => {
                if self.was_disturbed(&ran, beside)? {
                    return Ok(None);
                }
                ran.made.iter().for_each(|it| self.trees.tracker.lock().expect_from_check(it));
                let result = self.result_of(&check, job_id, files.tree, ran.finished)?;
                CheckResult {
                    duration_ms: ran.duration_ms,
                    flaky: result.ok && ran.is_retry,
                    ..result
                }
            }
        };
        Ok(Some(CheckResult { trial, baseline: trial == Some(Trial::Start), ..result }))
    }
}
