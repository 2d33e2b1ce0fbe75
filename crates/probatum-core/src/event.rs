//! What the ledger records. An event holds no body and no secret, so all of them can be shown or shared.

use serde::{Deserialize, Serialize};

use crate::{
    Body, CallId, CheckOrigin, CheckResult, Digest, EffectKind, Isolation, JobId, Judgement,
    Limits, Mode, Network, Outcome, Profile, Reason, RunId, Sanitised, Snapshot, Usage, Verdict,
};

/// The version of the events that this build writes.
pub const EVENT_VERSION: u32 = 1;

/// An event in its place in a run's chain.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    #[serde(flatten)]
    pub event: Event,
    pub run_id: RunId,
    /// Counts from 1.
    pub seq: u64,
    /// Since the Unix epoch.
    pub time_ms: i64,
    pub v: u32,
    /// The hash of the previous record's stored bytes.
    pub prev: Option<Digest>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    RunStarted(Box<Charter>),
    /// The project's files differ from when they were last seen.
    TreeObserved {
        #[serde(flatten)]
        snapshot: Snapshot,
        author: Author,
        /// The rules for which files the tree covers.
        coverage: Body,
    },
    SystemPrompt {
        text: Body,
    },
    /// The model takes up the task, or a repair.
    StepStarted {
        step: u32,
    },
    /// Text for the model, from the user or the runtime.
    MessageSent {
        text: Body,
    },
    ModelRetried {
        attempt: u32,
        wait_ms: u64,
        reason: Sanitised,
        /// What the discarded attempt was billed, where the provider said.
        usage: Option<Usage>,
        cost_usd: Option<f64>,
    },
    /// A request failed for good, and was billed all the same.
    ModelAbandoned {
        usage: Usage,
        cost_usd: Option<f64>,
    },
    ModelReplied {
        /// The turn exactly as it is sent back.
        turn: Body,
        text: Body,
        usage: Option<Usage>,
        cost_usd: Option<f64>,
    },
    CallRequested {
        call_id: CallId,
        tool: Sanitised,
        arguments: Body,
        caller: Caller,
    },
    ApprovalRequested {
        call_id: CallId,
        target: Sanitised,
        /// What an answer of [`Answer::ForRun`] would cover.
        scopes: Vec<Digest>,
    },
    ApprovalSettled {
        call_id: CallId,
        answer: Answer,
    },
    /// The `started` receipt. It is on disk before a mutating call has any effect.
    CallStarted {
        call_id: CallId,
        tool: Sanitised,
        target: Sanitised,
        effects: Vec<EffectKind>,
        /// The files that an edit is about to change.
        writes: Vec<FileWrite>,
    },
    /// The call's result. After [`Event::CallStarted`] it is also the `committed` receipt.
    CallFinished {
        call_id: CallId,
        tool: Sanitised,
        target: Sanitised,
        ok: bool,
        error_kind: Option<ErrorKind>,
        result: Body,
        /// The files whose content the caller now knows.
        seen: Vec<SeenFile>,
        /// Equal for calls that repeat the same call with the same result on the same tree.
        fingerprint: Option<Digest>,
    },
    JobStarted {
        job_id: JobId,
        command: Sanitised,
        network: bool,
    },
    JobFinished {
        job_id: JobId,
        /// Absent when the job was ended from outside.
        exit_code: Option<i32>,
    },
    CheckStarted {
        name: Sanitised,
        baseline: bool,
    },
    CheckFinished(CheckResult),
    PlanUpdated {
        plan: Body,
        durable: bool,
    },
    /// The caller named the files that its work produces, in place of any that it named before.
    OutputsDeclared {
        paths: Vec<String>,
    },
    VerdictReached(Judgement),
    RunFinished {
        outcome: Outcome,
        reason: Reason,
        verdict: Verdict,
        /// The cause, in words for a person.
        detail: Sanitised,
        /// The final answer.
        text: Body,
    },
}

/// The terms of a run, fixed before anything happens.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Charter {
    pub version: String,
    pub project: Sanitised,
    pub prompt: Body,
    pub config: Body,
    #[serde(flatten)]
    pub driver: Driver,
    pub mode: Mode,
    pub network: Network,
    pub profile: Profile,
    pub limits: Limits,
    pub sandbox: Isolation,
    pub checks: Vec<CheckTerms>,
    pub outputs: Vec<String>,
    pub waivers: Vec<Waiver>,
}

/// The model behind a run.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Driver {
    pub provider: Sanitised,
    pub model: Sanitised,
    pub endpoint: Option<Sanitised>,
    pub simulated: bool,
}

/// A check as the record names it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckTerms {
    pub name: Sanitised,
    pub command: Sanitised,
    pub origin: CheckOrigin,
}

/// A guarantee that the user gave up.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Waiver {
    NoCheck,
    NoSandbox,
}

/// Whose change an observation found.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Author {
    /// It happened while one of the run's calls or jobs lived.
    Run,
    Check,
    /// It was there at the start, or someone else made it.
    Others,
    /// No file changed, but the tree now covers more of them.
    Coverage,
}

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

/// The body of [`Event::PlanUpdated`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plan {
    pub steps: Vec<String>,
    pub done_when: Vec<String>,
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
