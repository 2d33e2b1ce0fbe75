//! Runs the checks and judges the tree.

mod guard;
mod trial;

use std::path::PathBuf;
use std::time::Duration;

use probatum_checks::{CheckJob, FinishedCheck};
use probatum_core::{
    Author, Check, CheckOrigin, CheckResult, CheckState, Command, Effect, Event, Judgement, Place,
    Reason, Stop, TestResults, TreeId, Trial,
};
use probatum_exec::{JobStatus, WaitFor};
use serde_json::json;

use super::LaunchRequest;
use crate::git_watch::GitWatch;
use crate::write_logs::WriteLogs;
use crate::{Jobs, Launcher, Ledger, RunError, RunView, ToolError, Trees};

pub(crate) use trial::EditsInTrial;

struct CheckAttempt {
    tree: TreeId,
    trial: Option<Trial>,
    baseline: bool,
    is_retry: bool,
}

#[derive(Clone, Copy)]
pub struct Verifier<'a> {
    pub(crate) run: &'a RunView,
    pub(crate) ledger: Ledger<'a>,
    pub(crate) jobs: Jobs<'a>,
    pub(crate) git: GitWatch<'a>,
    pub(crate) logs: WriteLogs<'a>,
    pub(crate) trees: Trees<'a>,
    pub(crate) launcher: Launcher<'a>,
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

    /// Whether the check has a say in the verdict on `tree`.
    pub fn applies(&self, check: &Check, tree: TreeId) -> bool {
        self.run.read(|state| state.applies(check.origin, tree))
    }

    /// Runs the checks that `allowed` covers, and returns the tree that they leave. A check that changes a covered
    /// file, such as a lock file, gets one more run to show that it has settled.
    pub fn run_checks(&self, allowed: &[Effect]) -> Result<TreeId, ToolError> {
        let before = self.trees.tree()?;
        let after = self.run_checks_once(allowed, before)?;
        let mut tree = if after == before { after } else { self.run_checks_once(allowed, after)? };
        // So does a check after which another has changed an ignored file.
        let behind = self.trees.freshness.lock().take_behind();
        for check in self.run.checks().iter().filter(|check| behind.contains(&check.name)) {
            if allowed.contains(&effect(check)) && self.has_passed(check, tree) {
                tree = self.run_check(check, tree, None)?;
            }
        }
        self.trees.freshness.lock().take_behind();
        Ok(tree)
    }

    pub fn run_checks_once(
        &self,
        allowed: &[Effect],
        mut tree: TreeId,
    ) -> Result<TreeId, ToolError> {
        for check in self.run.checks().iter().filter(|check| allowed.contains(&effect(check))) {
            if self.run.cancel.raised().is_none() && !self.has_passed(check, tree) {
                tree = self.run_check(check, tree, None)?;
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

    /// Runs the check until it passes or has no retry left, and returns the tree that it left.
    pub(crate) fn run_check(
        &self,
        check: &Check,
        mut tree: TreeId,
        trial: Option<Trial>,
    ) -> Result<TreeId, ToolError> {
        let baseline = match trial {
            Some(trial) => trial == Trial::Start,
            None => {
                self.run
                    .read(|state| state.timeline.changes().all(|span| span.author == Author::Check))
                    && self.state_of(check).is_some_and(|state| state.baseline.is_none())
            }
        };
        for retry in 0..=check.retries {
            if self.run.cancel.raised().is_some() {
                break;
            }
            let (left, has_failed) =
                self.attempt(check, CheckAttempt { tree, trial, baseline, is_retry: retry > 0 })?;
            tree = left;
            if !has_failed {
                break;
            }
        }
        Ok(tree)
    }

    /// Returns the tree that the check left, and whether it failed.
    fn attempt(
        &self,
        check: &Check,
        CheckAttempt { tree, trial, baseline, is_retry }: CheckAttempt,
    ) -> Result<(TreeId, bool), ToolError> {
        // The record knows a check by its name as that was masked at the start.
        let name = self.state_of(check).map(|state| state.terms.name).unwrap_or_default();
        self.ledger.record(Event::CheckStarted { name: name.clone(), baseline })?;
        let timeout = Duration::from_millis(check.timeout_ms);
        let launch = LaunchRequest {
            command: &Command::Argv(check.command.clone()),
            cwd: &Place::Inside(check.cwd.clone()),
            timeout,
            interactive: false,
            network: self.run.has_open_network(),
        };
        self.trees.tracker.lock().touch_backdated(&self.run.workspace);
        let scratch = self.jobs.scratch_directory()?;
        let check_job = CheckJob::new(check, &self.run.policy().project, scratch.path())?;
        let (job_id, job) = self
            .launcher
            .launch(None, &launch, &self.denied_tests(), |spec| check_job.prepare(spec))?;
        // The supervisor keeps the deadline. An interrupt ends the wait, and then the job.
        probatum_exec::wait(&[&job], WaitFor::All, Duration::MAX, &self.run.cancel);
        let status = job.stop();

        let tree_after = match trial {
            Some(_) => {
                self.git.guard_git_everywhere()?;
                self.jobs
                    .open_jobs()
                    .iter()
                    .try_for_each(|job| self.jobs.record_end(job))
                    .map(|()| tree)?
            }
            None => {
                let left = self.trees.tree()?;
                self.trees.freshness.lock().note_end_of(check, self.run.checks());
                left
            }
        };
        let JobStatus::Ended(exit) = status else { return Ok((tree_after, false)) };
        let Some(FinishedCheck { exit_code, mut output, tests }) = check_job.read(&job, &exit)?
        else {
            return Ok((tree_after, false));
        };
        if exit_code != Some(0)
            && let Some(hint) = self.jobs.explain(job_id, &output)
        {
            output = format!("{output}\n[{hint}]");
        }
        let mut result = CheckResult {
            name,
            ok: false,
            exit_code,
            tests: tests.as_ref().map(TestResults::tally),
            flaky: false,
            duration_ms: exit.duration_ms,
            baseline,
            trial,
            tree,
            tree_after,
            job_id,
            output: self.run.keep(&output)?,
            // Tests that differ only by a password in a URL must stay apart.
            results: tests
                .map(|tests| {
                    self.run.keep(&self.run.secrets().mask_values(&json!(tests).to_string()))
                })
                .transpose()?,
        };
        let ok = self.state_of(check).is_some_and(|state| state.terms.fault(&result).is_none());
        (result.ok, result.flaky) = (ok, ok && is_retry);
        self.ledger.record(Event::CheckFinished(result))?;
        Ok((tree_after, !ok))
    }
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
