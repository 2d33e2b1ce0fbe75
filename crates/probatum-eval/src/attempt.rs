//! One attempt at one scenario: a fresh copy, the agent's work, and the grades.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;

use probatum_core::scenario::{Rubric, Scenario};
use probatum_core::{Cancel, ContentStore, Digest, Outcome, Reason, RunId, Verdict};
use probatum_workspace::Workspace;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::fixture::{Fixture, InitialPaths, PathState};
use crate::grade::{Grade, GradeStatus, GradingContext};
use crate::ledger_summary::LedgerSummary;
use crate::{
    AttemptOutput, AttemptRunner, CapturedText, CostMeter, FixtureExclusions, copy_fixture,
};

const LONGEST_ERROR_LINE: usize = 300;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "AttemptStatus")]
pub enum Status {
    Pass,
    Fail,
    /// The attempt crashed, could not be graded or never ran. It counts against the pass rate like a failure.
    #[default]
    Error,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Attempt {
    /// Counts from 1.
    pub repetition: u32,
    pub status: Status,
    pub error: Option<String>,
    pub run_id: Option<RunId>,
    pub outcome: Option<Outcome>,
    pub reason: Option<Reason>,
    pub verdict: Option<Verdict>,
    pub said_done: bool,
    /// The agent said that it was done, but the checks, the guard or a file grader disagreed.
    pub false_success: bool,
    /// Turns, tool failures, tokens and cost are each absent if unknown.
    pub turns: Option<u32>,
    pub tool_failures: Option<u32>,
    pub tokens: Option<u64>,
    pub cost_usd: Option<f64>,
    pub security_findings: usize,
    pub duration_ms: u64,
    pub graders: Vec<Grade>,
    /// The `eval-worker` that ran the attempt and has its run in its history.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worker: Option<String>,
    /// The hash under which that worker has put the run's proof in the store.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proof: Option<Digest>,
}

/// An attempt that has yet to run, here or on a worker.
pub struct PendingAttempt<'a> {
    pub scenario: &'a Scenario,
    pub fixture: &'a Fixture,
    pub repetition: u32,
    pub runner: &'a dyn AttemptRunner,
    pub meter: &'a Arc<CostMeter>,
    pub cancel: &'a Cancel,
}

impl Attempt {
    pub fn lost(repetition: u32, cause: impl ToString) -> Self {
        Self { repetition, error: Some(cause.to_string()), ..Self::default() }
    }
}

impl PendingAttempt<'_> {
    /// Runs the attempt on a fresh copy under `scratch`. Returns `None` if `cancel` may have cut it short.
    pub fn make(&self, scratch: &Path) -> io::Result<Option<Attempt>> {
        if self.cancel.raised().is_some() {
            return Ok(None);
        }
        let parent = tempfile::Builder::new().prefix("attempt-").tempdir_in(scratch)?;
        let name = self.scenario.fixture.file_name().unwrap_or("fixture".as_ref());
        let directory = parent.path().join(name);
        let made = catch_unwind(AssertUnwindSafe(|| self.work(&directory)));
        copy_fixture::remove(&directory);
        copy_fixture::remove(&self.runner.store().package_directory(&directory));
        let made = made.unwrap_or_else(|_| Err("the attempt crashed".into()));
        let attempt = made.unwrap_or_else(|cause| {
            Attempt::lost(self.repetition, self.runner.secrets().mask(&cause.to_string()))
        });
        Ok(self.cancel.raised().is_none().then_some(attempt))
    }

    fn work(&self, directory: &Path) -> Result<Attempt, Box<dyn std::error::Error>> {
        let (runner, store) = (self.runner, self.runner.store());
        copy_fixture::tree(&self.fixture.directory, directory, &FixtureExclusions::default())?;
        let workspace = Workspace::open(directory)?;
        let initial_paths = self.initial_paths(&workspace);
        let AttemptOutput { run, printed } =
            runner.attempt(self.scenario, directory, self.meter, self.cancel)?;
        let ledger = LedgerSummary::of(store, run)?;
        let ending = ledger.state.ending.as_ref().ok_or("the run has no end on record")?;
        let (answer, crash) = match printed {
            Some([stdout, stderr]) => {
                let last_line = stderr.text.trim_end().lines().last().unwrap_or_default();
                let masked = runner.secrets().mask(last_line);
                let error_line = String::from_iter(masked.chars().take(LONGEST_ERROR_LINE));
                (stdout, format!("{}. {error_line}", ending.detail).trim_end().to_owned())
            }
            None => (CapturedText::whole(store.get_text(ending.text)?), ending.detail.to_string()),
        };
        let (fixture, cancel) = (self.fixture, self.cancel);
        let context = GradingContext {
            runner,
            workspace: &workspace,
            fixture,
            initial_paths: &initial_paths,
            ledger: &ledger,
            answer: &answer,
            cancel,
        };
        let graders = context.grade_all(&self.scenario.graders);

        let any = |mark| graders.iter().any(|grade| grade.status == mark);
        let status = match graders.iter().all(|grade| grade.status == GradeStatus::Pass) {
            true => Status::Pass,
            false if is_a_crash(ending.reason) || any(GradeStatus::Error) => Status::Error,
            false => Status::Fail,
        };
        let (verdict, said_done) = (ledger.verdict(), ledger.said_done());
        let mut grades = self.scenario.graders.iter().zip(&graders);
        let files_say_no = grades.any(|(grader, grade)| {
            grade.status == GradeStatus::Fail
                && matches!(grader.rubric, Rubric::Command(_) | Rubric::File(_) | Rubric::Diff(_))
        });
        let spent = (!ledger.is_result_only()).then_some(ledger.state.spent);
        Ok(Attempt {
            repetition: self.repetition,
            status,
            error: (status == Status::Error && is_a_crash(ending.reason)).then_some(crash),
            run_id: Some(run),
            outcome: Some(ending.reason.outcome()),
            reason: Some(ending.reason),
            verdict,
            said_done,
            false_success: said_done && (files_say_no || verdict == Some(Verdict::Refuted)),
            turns: spent.map(|spent| spent.turns),
            tool_failures: spent.map(|spent| spent.tool_failures),
            tokens: spent.filter(|spent| spent.tokens_known).map(|spent| spent.usage.total()),
            cost_usd: spent.and_then(|spent| spent.cost_usd),
            security_findings: ledger.state.findings.len(),
            duration_ms: ledger.state.worked_ms,
            graders,
            worker: None,
            proof: None,
        })
    }

    fn initial_paths(&self, workspace: &Workspace) -> InitialPaths {
        let mut paths = Vec::new();
        for grader in &self.scenario.graders {
            match &grader.rubric {
                Rubric::File(file) if file.unchanged.is_some() => {
                    let target = workspace.locate(&file.path).map(|it| it.path().to_owned());
                    paths.extend([file.path.clone()].into_iter().chain(target));
                }
                Rubric::Diff(diff) if diff.preserve_existing != Some(false) => {
                    paths.extend(self.fixture.dirty.iter().flatten().cloned())
                }
                _ => {}
            }
        }
        paths.into_iter().map(|path| (path.clone(), PathState::at(workspace, &path))).collect()
    }
}

/// Whether the run ended for a reason that says nothing about the agent's ability.
fn is_a_crash(reason: Reason) -> bool {
    use Reason::{CommandFailed, ProviderError, ProviderUnavailable, RuntimeError, Unauthorised};
    let crashes = [CommandFailed, ProviderError, ProviderUnavailable, RuntimeError, Unauthorised];
    reason.is_transient() || crashes.contains(&reason)
}
