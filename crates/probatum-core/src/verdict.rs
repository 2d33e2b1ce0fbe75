//! What the evidence shows. No model has a say in it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Body, CheckOrigin, Digest, JobId, Profile, Reason, RunState, Sanitised, Stop, TreeId};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Proven,
    Refuted,
    Unproven,
}

/// One run of one check.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckResult {
    pub name: Sanitised,
    pub ok: bool,
    /// Absent when the check ran out of time.
    pub exit_code: Option<i32>,
    pub duration_ms: u64,
    /// It ran before the run had changed anything.
    pub baseline: bool,
    /// The tree that it started on.
    pub tree: TreeId,
    /// The tree that it left.
    pub tree_after: TreeId,
    pub job_id: JobId,
    pub output: Body,
}

impl CheckResult {
    /// A result speaks only for files that were the same before and after it.
    pub fn speaks_for(&self, tree: TreeId) -> bool {
        self.tree == tree && self.tree_after == tree
    }
}

/// A declared output, as the runtime found it. The hash is absent when the file is.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct OutputFile {
    pub path: String,
    pub sha256: Option<Digest>,
    pub bytes: Option<u64>,
}

/// Something that stands between a tree and `proven`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Shortfall {
    CheckFailed { name: Sanitised },
    OutputMissing { path: String },
    CheckNotRun { name: Sanitised },
    CheckChangesFiles { name: Sanitised },
    JobRunning { job_id: JobId },
    NothingChecked,
}

impl fmt::Display for Shortfall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CheckFailed { name } => write!(f, "the check `{name}` failed on the final files"),
            Self::OutputMissing { path } => write!(f, "the declared output {path} is missing"),
            Self::CheckNotRun { name } => {
                write!(f, "the check `{name}` has not run on the final files")
            }
            Self::CheckChangesFiles { name } => {
                write!(f, "the files change each time the check `{name}` runs")
            }
            Self::JobRunning { job_id } => write!(f, "job {job_id} is still running"),
            Self::NothingChecked => write!(f, "nothing was checked"),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Judgement {
    pub verdict: Verdict,
    pub tree: TreeId,
    pub shortfalls: Vec<Shortfall>,
    pub outputs: Vec<OutputFile>,
}

impl Judgement {
    /// Judges `tree` by the run's recorded checks and jobs.
    pub fn of(state: &RunState, tree: TreeId, outputs: Vec<OutputFile>) -> Self {
        let mut shortfalls = Vec::new();
        let applied: Vec<_> =
            state.checks.iter().filter(|check| state.applies(check.terms.origin, tree)).collect();
        for check in &applied {
            let name = check.terms.name.clone();
            shortfalls.extend(match &check.latest {
                Some(result) if result.speaks_for(tree) => {
                    (!result.ok).then_some(Shortfall::CheckFailed { name })
                }
                Some(result) if result.tree_after == tree => {
                    Some(Shortfall::CheckChangesFiles { name })
                }
                _ => Some(Shortfall::CheckNotRun { name }),
            });
        }
        let missing = outputs.iter().filter(|output| output.sha256.is_none());
        shortfalls
            .extend(missing.map(|output| Shortfall::OutputMissing { path: output.path.clone() }));
        shortfalls
            .extend(state.running_jobs.keys().map(|&job_id| Shortfall::JobRunning { job_id }));
        shortfalls.extend(applied.is_empty().then_some(Shortfall::NothingChecked));

        let refutes = |shortfall| {
            matches!(shortfall, &Shortfall::CheckFailed { .. } | &Shortfall::OutputMissing { .. })
        };
        let verdict = if shortfalls.is_empty() {
            Verdict::Proven
        } else if shortfalls.iter().any(refutes) {
            Verdict::Refuted
        } else {
            Verdict::Unproven
        };
        Self { verdict, tree, shortfalls, outputs }
    }

    /// The shortfalls that more work could mend. Having no checks is not one of them.
    pub fn mendable(&self) -> impl Iterator<Item = &Shortfall> {
        self.shortfalls.iter().filter(|shortfall| **shortfall != Shortfall::NothingChecked)
    }

    pub fn permits_success(&self, profile: Profile) -> bool {
        match profile {
            Profile::Standard => self.mendable().next().is_none(),
            Profile::Strict => self.verdict == Verdict::Proven,
        }
    }
}

impl From<&Judgement> for Stop {
    /// The failure of a run that ends on this judgement.
    fn from(judgement: &Judgement) -> Self {
        let reason =
            if judgement.verdict == Verdict::Refuted { Reason::Refuted } else { Reason::Unproven };
        let mendable: Vec<_> = judgement.mendable().map(Shortfall::to_string).collect();
        if mendable.is_empty() {
            return Self::new(
                reason,
                "nothing was checked, and under quality.profile: strict only a proven run succeeds",
            );
        }
        Self::new(reason, mendable.join("; "))
    }
}

impl RunState {
    /// A detected check has no say over a run that only looked around.
    pub fn applies(&self, origin: CheckOrigin, tree: TreeId) -> bool {
        origin == CheckOrigin::Declared
            || self.timeline.has_worked
                && self.timeline.first.is_none_or(|first| first.tree != tree)
    }
}
