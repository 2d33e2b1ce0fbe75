//! What the owner can see of a runner's runs from afar, and do about them.

use probatum_core::{CallId, Digest, JobId, Outcome, Restore, RunId, TreeId, Verdict};
use probatum_mcp::PendingApproval;
use serde::{Deserialize, Serialize};

/// Each names the type of its answer, if it has one.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ConsoleRequest {
    /// An optional [`RunPage`]: none if its version is still `seen`
    View {
        seen: Option<String>,
        before: Option<u64>,
    },
    /// A list of [`FileChange`]
    Diff,
    /// [`JobLog`]
    Log(JobId),
    /// Its text
    Proof,
    /// It holds only if the call still asks this very thing.
    Approve {
        call: CallId,
        subject: Digest,
        is_approved: bool,
        /// For a denial.
        reason: Option<String>,
    },
    Review {
        tree: TreeId,
        is_accepted: bool,
    },
    Stop,
    /// [`RestorePreview`]
    Restore {
        restore: Restore,
        /// The preview's `subject`. Without it, or if the run has moved on since, nothing changes.
        previewed: Option<Digest>,
    },
}

pub const RUNS_IN_A_PAGE: usize = 50;

/// The answer has one run more than a page holds, if there is one. A first page also has every run that waits.
#[derive(Clone, Serialize, Deserialize)]
pub struct RunQuery {
    /// Each of its words must be in the task, the project, the id, the status or the verdict.
    pub filter: String,
    /// The start and the id of the last run on the page before.
    pub after: Option<(i64, RunId)>,
}

#[derive(Serialize, Deserialize)]
pub struct RunRow {
    pub id: RunId,
    pub started_ms: i64,
    pub project: String,
    pub task: String,
    pub status: Status,
    pub verdict: Option<Verdict>,
    /// It waits for a person.
    pub waits: bool,
    pub is_undone: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// A session that has not finished.
    Open,
    Running,
    Killed,
    #[serde(untagged)]
    Ended(Outcome),
}

#[derive(Serialize, Deserialize)]
pub struct RunPage {
    pub row: RunRow,
    /// It changes with each event, and when the run's process goes.
    pub version: String,
    /// All that the person has said, whole and oldest first, as far as the newest fit.
    pub requests: Vec<String>,
    pub answer: String,
    pub headline: String,
    /// What the person does to have the run go on, once they have answered.
    pub way_on: String,
    /// The latest approvals and reviews, oldest first.
    pub answered: Vec<Answered>,
    /// What the model asks, each with its options.
    pub models_questions: Vec<(String, Vec<String>)>,
    /// Titles, each with its lines.
    pub facts: Vec<(String, Vec<String>)>,
    pub checks: Vec<CheckRow>,
    pub changed: Vec<FileChange>,
    pub questions: Vec<PendingApproval>,
    pub review: Option<Review>,
    pub running_jobs: Vec<(JobId, String)>,
    /// A stretch of it, oldest first.
    pub timeline: Vec<TimelineEntry>,
    pub has_earlier: bool,
    pub can_redo: bool,
    pub can_stop: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Answered {
    /// Absent for a review.
    pub call: Option<CallId>,
    pub in_words: String,
}

#[derive(Serialize, Deserialize)]
pub struct CheckRow {
    pub command: String,
    pub before: Option<CheckRun>,
    pub after: Option<CheckRun>,
}

#[derive(Serialize, Deserialize)]
pub struct CheckRun {
    pub ok: bool,
    pub tests: Option<String>,
    pub job: JobId,
}

#[derive(Serialize, Deserialize)]
pub struct FileChange {
    pub path: String,
    pub status: String,
    /// Absent where it was not asked for, or is not to be shown.
    pub diff: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Review {
    pub tree: TreeId,
    /// Each test's name, how it does on the old code, and its diff.
    pub tests: Vec<(String, String, String)>,
    /// Each one's place, and what was found.
    pub suspicions: Vec<(String, String)>,
    /// The challenger's test, if that is among them.
    pub challenge: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct TimelineEntry {
    pub seq: u64,
    pub time_ms: i64,
    /// Absent where it went neither well nor badly.
    pub ok: Option<bool>,
    pub title: String,
    pub detail: String,
    pub job: Option<JobId>,
}

#[derive(Serialize, Deserialize)]
pub struct JobLog {
    pub command: String,
    pub is_running: bool,
    pub state: String,
    pub stdout: String,
    pub stderr: String,
}

#[derive(Serialize, Deserialize)]
pub struct RestorePreview {
    /// What came of it, or would, in the words of `probatum undo`.
    pub account: String,
    pub is_blocked: bool,
    pub is_applied: bool,
    /// Stands for all that it would change.
    pub subject: Digest,
    pub files: Vec<FileChange>,
}
