//! What the record says of a call: who made it, who approved it, and what is known of its effect.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Body, CallId, Digest, JobId, RecordedGrants, Sanitised};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Caller {
    Model,
    /// Made on the model's behalf, and so outside its budget of calls.
    Runtime,
    /// An MCP host.
    Host,
    /// A person, as with the chat's `/check`.
    User,
    /// Another call, such as a script.
    Parent(CallId),
}

impl Caller {
    /// Its calls are answered in order, as a batch. Any other caller waits for each one.
    pub fn is_batched(self) -> bool {
        matches!(self, Self::Model | Self::Runtime)
    }
}

/// How far a tool's calls can go, whatever their arguments.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reach {
    Looks,
    /// It looks beyond this machine.
    Fetches,
    /// It adds to the run's record, and changes nothing else.
    Notes,
    /// It makes other calls, each with a reach of its own.
    Calls,
    Edits,
    Runs,
}

/// The tools that the runtime calls itself, or whose results have a place of their own on the screen.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RuntimeTool {
    Ask,
    Bash,
    Command,
    Delegate,
    Diff,
    Finish,
    Plan,
    RunChecks,
}

impl RuntimeTool {
    pub const fn name(self) -> &'static str {
        match self {
            Self::Ask => "ask",
            Self::Bash => "bash",
            Self::Command => "command",
            Self::Delegate => "delegate",
            Self::Diff => "diff",
            Self::Finish => "finish",
            Self::Plan => "plan",
            Self::RunChecks => "run_checks",
        }
    }
}

/// A person's answer to an approval.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "Answer")]
pub enum ApprovalAnswer {
    Once,
    ForRun,
    /// As `ForRun`, and later runs of the project get the question's grants and rules too.
    ForProject,
    No,
}

impl ApprovalAnswer {
    /// A refusal comes first, and then the widest scope.
    pub fn of_flags(deny: bool, for_run: bool, for_project: bool) -> Self {
        match () {
            () if deny => Self::No,
            () if for_project => Self::ForProject,
            () if for_run => Self::ForRun,
            () => Self::Once,
        }
    }
}

/// An answer, with what the person says of a denial.
#[derive(Debug, Clone)]
pub struct ApprovalReply {
    pub answer: ApprovalAnswer,
    /// The model goes on with it, where a bare denial would pause the run.
    pub reason: Option<String>,
}

impl ApprovalReply {
    pub fn denial(reason: &str) -> Self {
        let reason = Some(reason.trim().to_owned()).filter(|it| !it.is_empty());
        Self { answer: ApprovalAnswer::No, reason }
    }

    /// Reads a denial as a person types it: `n` or `no`, and perhaps a reason.
    pub fn typed_denial(typed: &str) -> Option<Self> {
        let typed = typed.trim();
        let is_a_gap = |c: char| c.is_whitespace() || [',', ':', ';'].contains(&c);
        let (word, rest) = typed.split_once(is_a_gap).unwrap_or((typed, ""));
        // In "no new files", the first word is part of the reason.
        let is_a_sentence = typed[word.len()..].starts_with(char::is_whitespace);
        match word.to_ascii_lowercase().as_str() {
            "no" if is_a_sentence => Some(Self::denial(typed)),
            "n" | "no" => Some(Self::denial(rest)),
            _ => None,
        }
    }
}

impl From<ApprovalAnswer> for ApprovalReply {
    fn from(answer: ApprovalAnswer) -> Self {
        Self { answer, reason: None }
    }
}

/// What a person is asked to approve.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Question")]
pub struct ApprovalQuestion {
    pub target: Sanitised,
    /// The whole command or diff.
    pub shown: Body,
    /// Where the call would act, and what it could do there.
    pub places: Sanitised,
    pub risk: Sanitised,
    /// Stands for the exact effects. An answer holds for no others.
    pub subject: Digest,
    /// What an answer of [`ApprovalAnswer::ForRun`] would cover.
    pub scopes: Vec<Digest>,
    /// What the command would get beyond the usual sandbox.
    #[serde(default, skip_serializing_if = "RecordedGrants::is_empty")]
    pub grants: RecordedGrants,
    /// The allow rules that an answer of [`ApprovalAnswer::ForProject`] would keep.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<Sanitised>,
}

/// What to do about a started call whose result was never recorded.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "Recovery")]
pub enum RecoveryMethod {
    /// Doing it twice is the same as doing it once.
    Repeat,
    /// Compare the files with these stored changes.
    Settle(Body),
    /// Join the call's job. With no job on record, nothing has happened.
    Join,
    /// The calls that it made have receipts of their own. It is not taken up again.
    Drop,
    /// Only a person can tell.
    Ask,
}

/// The evidence on an effect that may or may not have happened.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct UnknownEffect {
    pub target: Sanitised,
    /// The job whose supervisor died without recording an exit.
    pub job_id: Option<JobId>,
    /// What that job had printed.
    pub log: Body,
}

/// A person's word on an unknown effect.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "Finding")]
pub enum EffectFinding {
    Committed,
    NotRun,
}

/// What the caller says of its task, and how that stands against the evidence.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Claim {
    pub standing: Standing,
    pub summary: Body,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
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
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FileWrite {
    pub path: Sanitised,
    pub before: Option<Digest>,
    pub after: Option<Digest>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SeenFile {
    pub path: Sanitised,
    pub sha256: Digest,
}

/// Why a call failed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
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
    /// It lies outside the project, where commands cannot look either.
    OutsideProject,
    NotAFile,
    AlreadyExists,
    TooLarge,
    StaleFileRevision,
    UnseenFile,
    NoMatch,
    AmbiguousMatch,
    CommandFailed,
    ScriptFailed,
    /// A web server or an MCP server failed the call, or could not be reached.
    RemoteFailed,
    /// A program's function threw.
    FunctionFailed,
    PrivateAddress,
    Timeout,
    /// A command was stopped at its limit on memory, processes or disk.
    LimitReached,
    NoSandbox,
    ChecksFailed,
    NotProven,
    Io,
    /// The call waits for the owner. The identical call goes through once they have approved it.
    ApprovalRequired,
    /// Nothing is changed until the owner has reconciled an earlier call.
    UnknownEffect,
    InvalidSelector,
    UnknownSession,
    SessionBusy,
    /// The owner has to mend the project's config, or the machine.
    ProjectUnready,
    /// The call goes on. The identical call gets its result.
    StillWorking,
    RunnerOffline,
}

impl ErrorKind {
    /// The runtime kept the call from its end, so the failure is not the caller's.
    pub fn is_held_back(self) -> bool {
        matches!(
            self,
            Self::Blocked | Self::BudgetExceeded | Self::Interrupted | Self::UnknownEffect
        )
    }
}
