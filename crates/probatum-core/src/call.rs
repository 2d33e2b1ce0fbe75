//! What the record says of a call: who made it, who approved it, and what is known of its effect.

use serde::{Deserialize, Serialize};

use crate::{Body, Digest, JobId, Sanitised};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Caller {
    Model,
    /// Made on the model's behalf, and so outside its budget of calls.
    Runtime,
}

/// A person's answer to an approval.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Once,
    ForRun,
    No,
}

/// What a person is asked to approve.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Question {
    pub target: Sanitised,
    /// The whole command or diff.
    pub shown: Body,
    /// Where the call would act, and what it could do there.
    pub places: Sanitised,
    pub risk: Sanitised,
    /// Stands for the exact effects. An answer holds for no others.
    pub subject: Digest,
    /// What an answer of [`Answer::ForRun`] would cover.
    pub scopes: Vec<Digest>,
}

/// What to do about a started call whose result was never recorded.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Recovery {
    /// Doing it twice is the same as doing it once.
    Repeat,
    /// Compare the files with these stored changes.
    Settle(Body),
    /// Its job knows. With no job on record, nothing has happened.
    Join,
    /// Only a person can tell.
    Ask,
}

/// The evidence on an effect that may or may not have happened.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct UnknownEffect {
    pub target: Sanitised,
    /// The job whose supervisor died without recording an exit.
    pub job_id: Option<JobId>,
    /// What that job had printed.
    pub log: Body,
}

/// A person's word on an unknown effect.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Finding {
    Committed,
    NotRun,
}

/// What the caller says of its task, and how that stands against the evidence.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claim {
    pub standing: Standing,
    pub summary: Body,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Accepted,
    /// More work could mend what the verdict lacks.
    Refused,
    /// Only a person's word on changed tests is lacking.
    InReview,
    /// The caller says that it cannot go on.
    Blocked,
}

/// A file's content before and after an edit, where `None` is no file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileWrite {
    pub path: Sanitised,
    pub before: Option<Digest>,
    pub after: Option<Digest>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SeenFile {
    pub path: Sanitised,
    pub sha256: Digest,
}

/// Why a call failed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrorKind {
    UnknownTool,
    InvalidArguments,
    Denied,
    /// An earlier call of the batch was denied, or ended the run.
    Blocked,
    BudgetExceeded,
    Interrupted,
    NotFound,
    NotAFile,
    AlreadyExists,
    TooLarge,
    StaleFileRevision,
    UnseenFile,
    NoMatch,
    AmbiguousMatch,
    CommandFailed,
    Timeout,
    NoSandbox,
    ChecksFailed,
    NotProven,
    Io,
}

impl ErrorKind {
    /// The runtime kept the call from its end, so the failure is not the caller's.
    pub fn is_held_back(self) -> bool {
        matches!(self, Self::Blocked | Self::BudgetExceeded | Self::Interrupted)
    }
}
