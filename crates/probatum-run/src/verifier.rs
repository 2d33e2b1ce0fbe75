//! Runs the checks and judges the tree.

mod challenge;
mod comparison;
mod guard;
mod inspection;
mod tree_pair;
mod trial_plan;
mod trials;

use std::path::{Path, PathBuf};
use std::time::Duration;

use probatum_checks::{CheckJob, CheckSite, FinishedCheck};
use probatum_core::{
    Author, Check, CheckOrigin, CheckResult, CheckState, Command, Effect, Event, JobId, Judgement,
    Place, Reason, Sanitised, Span, Stop, TestResults, TreeId,
};
use probatum_exec::{JobStatus, WaitFor};
use serde_json::json;

use super::LaunchRequest;
use crate::git_watch::GitWatch;
use crate::views::{Views, surroundings};
use crate::{CommandReach, Jobs, Launcher, Ledger, RunError, RunView, ToolError, Trees};

pub use challenge::ChallengeOutcome;

#[derive(Clone, Copy)]
pub struct Verifier<'a> {
    pub(crate) run: &'a RunView,
    pub(crate) ledger: Ledger<'a>,
    pub(crate) jobs: Jobs<'a>,
    pub(crate) git: GitWatch<'a>,
    pub(crate) trees: Trees<'a>,
    pub(crate) launcher: Launcher<'a>,
    pub(crate) views: &'a Views,
}

impl Verifier<'_> {
    /// The commands of the checks that `wanted` picks, and the effects of running them.
    pub fn commands_and_effects(&self, wanted: impl Fn(&Check) -> bool) -> (String, Vec<Effect>) {
        let checks = self.run.checks().iter().filter(|check| wanted(check));
        let (commands, effects): (Vec<_>, _) = checks
            .map(|check| (Command::Argv(check.command.clone()).to_string(), effect(check)))
            .unzip();
        (commands.join("; "), effects)
    }

    /// Judges the files that the user is left with. After a plant the run pauses, unless it was ended from outside.
    pub(crate) fn judge_after_sweep(&self, stop: &mut Stop) -> Result<Judgement, RunError> {
        let mut judgement = self.judge()?;
        if self.git.sweep_git()? {
            judgement = self.judge()?;
        }
        if let Some(pause) = self.run.pause_for_git_tampering()
            && self.run.cancel.raised().is_none()
            && stop.reason != Reason::RuntimeError
        {
            *stop = pause;
        }
        Ok(judgement)
    }

    /// Runs the checks that `allowed` covers, and returns the tree that they leave. A check that changes a covered
    /// file, such as a lock file, gets one more run to show that it has settled.
    pub fn run_checks(&self, allowed: &[Effect]) -> Result<TreeId, ToolError> {
        self.views.drop_handovers();
        let before = self.trees.tree()?;
        let after = self.run_checks_once(allowed, before)?;
        let mut tree = if after == before { after } else { self.run_checks_once(allowed, after)? };
        if tree != after && self.claim_reports(allowed)? {
            tree = self.run_checks_once(allowed, self.run_checks_once(allowed, tree)?)?;
        }
        // So does a check after which another has changed an ignored file.
        let behind = self.trees.freshness.lock().take_behind();
        for check in self.run.checks().iter().filter(|check| behind.contains(&check.name)) {
            if allowed.contains(&effect(check)) && self.has_passed(check, tree) {
                tree = self.run_check(check, tree)?;
            }
        }
        self.trees.freshness.lock().take_behind();
        Ok(tree)
    }

    fn run_checks_once(&self, allowed: &[Effect], mut tree: TreeId) -> Result<TreeId, ToolError> {
        for check in self.run.checks().iter().filter(|check| allowed.contains(&effect(check))) {
            if self.run.cancel.raised().is_none() && !self.has_passed(check, tree) {
                tree = self.run_check(check, tree)?;
            }
        }
        Ok(tree)
    }

    /// Judges the files as they are now, by the evidence that is on record.
    pub fn judge(&self) -> Result<Judgement, RunError> {
        let tree = self.trees.tree()?;
        let outputs = self.trees.output_files();
        let judgement = self.run.read(|state| Judgement::of(state, tree, outputs));
        if self.run.read(|state| state.judgement.as_ref() != Some(&judgement)) {
            self.ledger.find_breaches(&judgement)?;
            self.ledger.record(Event::VerdictReached(judgement.clone()))?;
        }
        Ok(judgement)
    }

    pub(crate) fn state_of(&self, check: &Check) -> Option<CheckState> {
        let position = self.run.checks().iter().position(|known| known.name == check.name)?;
        self.run.read(|state| state.checks.get(position).cloned())
    }

    pub fn has_passed(&self, check: &Check, tree: TreeId) -> bool {
        self.state_of(check)
            .and_then(|state| state.latest)
            .is_some_and(|result| result.ok && result.applies_to(tree))
    }

    /// The tests that a rule keeps from the caller. A check that could not see them would pass without them.
    fn denied_tests(&self) -> Vec<PathBuf> {
        if !self.run.policy().has_denied_paths() {
            return Vec::new();
        }
        self.trees.tracker.lock().files(|path| {
            probatum_checks::is_test_file(path)
                && !self.run.policy().may_read(&Place::Inside(path.to_owned()))
        })
    }

    pub(crate) fn build_script(&self) -> Option<Check> {
        tree_pair::TreePair::of(self).ok()?.build()
    }

    /// Only there can a check have files that the project lacks, or that another check must not find.
    /// And while a run plans, not even a check may change the project.
    fn checks_only_in_views(&self) -> bool {
        self.run.judges_existing_change()
            || self.run.read(|state| state.is_planning)
            || self.run.checks().iter().any(|it| !it.hidden.is_empty())
    }

    /// Runs the check on the final files until it passes or has no retry left, and returns the tree that it left.
    fn run_check(&self, check: &Check, mut tree: TreeId) -> Result<TreeId, ToolError> {
        let baseline = !self.has_baseline(check)
            && self.run.read(|state| {
                let is_by_a_check =
                    |span: &Span| matches!(span.author, Author::Check | Author::Coverage);
                state.timeline.spans.iter().all(is_by_a_check)
            });
        if self.checks_only_in_views() {
            return self.check_in_view(check, baseline).map(|()| tree);
        }
        let (mut retries, mut is_forced) = (0, false);
        while self.run.cancel.raised().is_none() {
            let name = self.name_of(check);
            self.ledger.record(Event::CheckStarted {
                name,
                baseline,
                trial: None,
                job_id: None,
            })?;
            let (job_id, ended) = self.attempt(check, is_forced)?;
            let began_on = std::mem::replace(&mut tree, self.trees.tree()?);
            self.trees.freshness.lock().note_end_of(check, self.run.checks());
            let Some((finished, duration_ms)) = ended else { break };
            if finished.is_up_to_date {
                is_forced = true;
                continue;
            }
            let result = self.result_of(check, job_id, began_on, finished)?;
            let (ok, flaky) = (result.ok, result.ok && retries > 0);
            let result = CheckResult { baseline, duration_ms, flaky, tree_after: tree, ..result };
            self.ledger.record(Event::CheckFinished(result))?;
            if ok || retries == check.retries {
                break;
            }
            retries += 1;
        }
        Ok(tree)
    }

    /// Returns the job and, unless that was stopped, what the check showed and how long it took.
    fn attempt(
        &self,
        check: &Check,
        is_forced: bool,
    ) -> Result<(JobId, Option<(FinishedCheck, u64)>), ToolError> {
        let launch = LaunchRequest {
            command: &Command::Argv(check.command.clone()),
            cwd: &Place::Inside(check.cwd.clone()),
            timeout: Duration::from_millis(check.timeout_ms),
            interactive: false,
            reach: CommandReach::online_if(self.run.has_open_network()),
        };
        self.trees.tracker.lock().touch_backdated(&self.run.workspace);
        let (scratch, site) =
            (self.jobs.scratch_directory()?, CheckSite::at(&self.run.policy().project));
        let mut check_job = CheckJob::new(check, &site, scratch.path())?;
        if is_forced {
            check_job.force()?;
        }
        let (job_id, job) = self
            .launcher
            .launch(None, &launch, &self.denied_tests(), |spec| check_job.prepare(spec))?;
        // The supervisor keeps the deadline. An interrupt ends the wait, and then the job.
        probatum_exec::wait(&[&job], WaitFor::All, Duration::MAX, &self.run.cancel);
        let JobStatus::Ended(exit) = job.stop() else { return Ok((job_id, None)) };
        Ok((job_id, check_job.read(&job, &exit)?.map(|finished| (finished, exit.duration_ms))))
    }

    /// The record knows a check by its name as that was masked at the start.
    fn name_of(&self, check: &Check) -> Sanitised {
        self.state_of(check).map(|state| state.terms.name).unwrap_or_default()
    }

    /// Stores the output and the tests' results.
    fn result_of(
        &self,
        check: &Check,
        job_id: JobId,
        tree: TreeId,
        FinishedCheck { exit_code, mut output, tests, cannot_start, .. }: FinishedCheck,
    ) -> Result<CheckResult, RunError> {
        // Tests that differ only by a password in a URL must stay apart.
        let keep = |tests: &TestResults| {
            self.run.keep(&self.run.secrets().mask_values(&json!(tests).to_string()))
        };
        if exit_code != Some(0) {
            output.extend(self.jobs.explain(job_id, &output).map(|hint| format!("\n[{hint}]")));
        }
        let mut result = CheckResult {
            name: self.name_of(check),
            ok: false,
            exit_code,
            tests: tests.as_ref().map(TestResults::tally),
            cannot_start: cannot_start.map(|cause| {
                self.run.secrets().sanitise(if check.hidden.is_empty() {
                    &cause
                } else {
                    "its output is hidden"
                })
            }),
            flaky: false,
            duration_ms: 0,
            baseline: false,
            trial: None,
            tree,
            tree_after: tree,
            job_id,
            output: self.run.keep(&output)?,
            results: tests.as_ref().map(keep).transpose()?,
            surroundings: surroundings(self.run, self.jobs.state, check),
            reused_from: None,
        };
        result.ok = self.state_of(check).is_some_and(|state| state.terms.fault(&result).is_none());
        Ok(result)
    }
}

/// Whether the file is one of a hidden check's.
pub(crate) fn is_hidden(checks: &[Check], path: &Path) -> bool {
    checks.iter().flat_map(Check::hiding_rules).any(|rule| rule.covers_path(path))
}

pub(crate) fn effect(check: &Check) -> Effect {
    match check.origin {
        CheckOrigin::Declared => Effect::Supervise,
        CheckOrigin::Detected => Effect::Start {
            command: Command::Argv(check.command.clone()),
            cwd: Place::Inside(check.cwd.clone()),
            network: false,
        },
    }
}
