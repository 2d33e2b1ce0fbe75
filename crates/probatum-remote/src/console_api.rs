//! What the owner can see of a runner's runs from afar, and do about them.

use probatum_core::{CallId, Digest, JobId, Outcome, Restore, RunId, TreeId, Verdict};
use probatum_mcp::PendingApproval;
use serde::{Deserialize, Serialize};

/// Each names the type of its answer, if it has one.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ConsoleRequest {
    /// An optional [`RunPage`]: none if the record still ends at `seen`
    View {
        seen: Option<u64>,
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
    },
    Review {
        tree: TreeId,
        is_accepted: bool,
    },
    Stop,
    /// [`RestorePreview`]
    Restore {
        restore: Restore,
        dry_run: bool,
    },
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
    /// Of the last event.
    pub seq: u64,
    pub headline: String,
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
    pub is_undone: bool,
    pub can_stop: bool,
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
    /// Each test's name and its diff.
    pub tests: Vec<(String, String)>,
    /// Each one's place, and what was found.
    #[serde(default)]
    pub suspicions: Vec<(String, String)>,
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
    pub files: Vec<FileChange>,
}
