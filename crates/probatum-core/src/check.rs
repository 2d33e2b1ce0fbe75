//! One run of a check, and what its test runner reported.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use thiserror::Error;

use crate::{Body, CheckOrigin, Digest, JobId, RunId, Sanitised, TreeId};

/// A check as the record names it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CheckTerms {
    pub name: Sanitised,
    pub command: Sanitised,
    pub cwd: Sanitised,
    pub timeout_ms: u64,
    pub junit: Option<Sanitised>,
    pub origin: CheckOrigin,
    pub min_tests: Option<u32>,
    /// The globs of the files that are hidden from the model. With any, so are the check's output and its tests' names.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hidden: Vec<Sanitised>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CheckResult {
    pub name: Sanitised,
    /// For readers. A verdict asks [`CheckTerms::fault`].
    pub ok: bool,
    /// Absent when the check ran out of time.
    pub exit_code: Option<i32>,
    /// Absent where no runner was recognised, so that only the exit code is judged.
    pub tests: Option<Tally>,
    /// Why it failed before it could test anything, where that is the set-up's fault.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cannot_start: Option<Sanitised>,
    /// It passed only on a retry.
    pub flaky: bool,
    pub duration_ms: u64,
    /// It ran on the starting files.
    pub baseline: bool,
    /// Set where it ran in a view, on other files than the project has.
    pub trial: Option<Trial>,
    /// The tree that it started on.
    pub tree: TreeId,
    /// The tree that it left. A trial leaves none, and has the one that it started on here too.
    pub tree_after: TreeId,
    pub job_id: JobId,
    pub output: Body,
    /// The [`TestResults`].
    pub results: Option<Body>,
    /// A hash of what it ran with besides the project's files. Absent where that cannot be known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub surroundings: Option<Digest>,
    /// The earlier run that the result is taken from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reused_from: Option<RunId>,
}

/// A mix of the starting and the final files, on which the checks run once more.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Trial {
    /// The starting files.
    Start,
    /// The new tests on the old code.
    OldCode,
    /// The original tests on the new code.
    OriginalTests,
    /// The final files, without the run's own edits outside the tree.
    TreeAlone,
    /// The final or the starting files, with a challenger's test.
    Challenge,
}

/// A test's name, which is the same from one run of its suite to the next.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TestId {
    /// The file, module, package or binary that holds it. Empty where the runner names none.
    pub suite: String,
    pub name: String,
}

/// Ordered from best to worst.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum TestStatus {
    Passed,
    Skipped,
    Failed,
}

/// How far a runner came. Ordered from best to worst.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum SuiteEnd {
    Summary,
    /// Some of the tests could not be compiled or loaded, and so have no result.
    BuildFailure,
    /// It began, and never gave its summary.
    CutShort,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestResults {
    pub runner: String,
    pub end: SuiteEnd,
    pub tests: Vec<(TestId, TestStatus)>,
}

/// [`TestResults`] in numbers.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Tally {
    pub runner: String,
    pub end: SuiteEnd,
    pub passed: u32,
    pub failed: u32,
    pub skipped: u32,
}

impl TestResults {
    /// Of two tests with one name, the worse result stands.
    pub fn by_id(&self) -> BTreeMap<&TestId, TestStatus> {
        let mut all = BTreeMap::new();
        for (id, status) in &self.tests {
            all.entry(id).and_modify(|known| *known = *status.max(known)).or_insert(*status);
        }
        all
    }

    pub fn tally(&self) -> Tally {
        let all = self.by_id();
        let count = |wanted| all.values().filter(|status| **status == wanted).count() as u32;
        Tally {
            runner: self.runner.clone(),
            end: self.end,
            passed: count(TestStatus::Passed),
            failed: count(TestStatus::Failed),
            skipped: count(TestStatus::Skipped),
        }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} passed", self.passed)?;
        let others = [(self.failed, "failed"), (self.skipped, "skipped")];
        let mut others = others.iter().filter(|(count, _)| *count > 0);
        others.try_for_each(|(count, word)| write!(f, ", {count} {word}"))
    }
}

/// Why a check did not pass.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Error)]
#[serde(rename_all = "snake_case")]
pub enum CheckFault {
    #[error("failed on the final files")]
    Failed,
    /// It exited 0, though its runner reported a failure or never finished.
    #[error("exited 0, but its tests failed or never finished")]
    HiddenFailure,
    #[error(
        "exited 0, but too few tests were seen to pass: one must, unless `minTests` gives another number"
    )]
    TooFewTests,
}

impl CheckTerms {
    pub fn is_hidden(&self) -> bool {
        !self.hidden.is_empty()
    }

    pub fn fault(&self, result: &CheckResult) -> Option<CheckFault> {
        self.fault_in(result.exit_code, result.tests.as_ref())
    }

    pub fn fault_in(&self, exit_code: Option<i32>, tests: Option<&Tally>) -> Option<CheckFault> {
        match tests {
            _ if exit_code != Some(0) => Some(CheckFault::Failed),
            Some(tally) if tally.failed > 0 || tally.end != SuiteEnd::Summary => {
                Some(CheckFault::HiddenFailure)
            }
            tally => (!self.has_enough(tally)).then_some(CheckFault::TooFewTests),
        }
    }

    /// Zero tests is no pass, unless the user says so.
    pub(crate) fn has_enough(&self, tally: Option<&Tally>) -> bool {
        tally.map_or(0, |tally| tally.passed) >= self.min_tests.unwrap_or(tally.is_some().into())
    }
}

impl CheckResult {
    /// Whether the result applies to `tree`: the check must have started and ended on it.
    pub fn applies_to(&self, tree: TreeId) -> bool {
        self.tree == tree && self.tree_after == tree
    }

    /// It failed before it had come to all of its tests.
    pub fn ended_early(&self) -> bool {
        !self.ok && self.tests.as_ref().is_none_or(|tally| tally.end != SuiteEnd::Summary)
    }
}
