//! What the ledger records. An event holds no body and no secret, so all of them can be shown or shared.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    ApprovalAnswer, ApprovalQuestion, Body, CallId, CallKey, Caller, ChallengeTest, CheckResult,
    Claim, Comparison, Digest, EffectFinding, EffectKind, ErrorKind, FileWrite, Inspection, JobId,
    Judgement, Lane, LoopPosition, Mode, Outcome, Reason, RecordedTerms, RecoveryMethod, RunId,
    Sanitised, SecurityFinding, SeenFile, Snapshot, StoredImage, Suspicion, TreeId, Trial,
    UnknownEffect, Usage, Verdict,
};

/// The version of the events that this build writes.
pub const EVENT_VERSION: u32 = 1;

/// An event in its place in a run's chain.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Record {
    #[serde(flatten)]
    pub event: Event,
    pub run_id: RunId,
    /// The step of a workflow or a loop that it belongs to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lane: Option<Lane>,
    /// Counts from 1.
    pub seq: u64,
    /// Since the Unix epoch.
    pub time_ms: i64,
    pub v: u32,
    /// The hash of the previous record's stored bytes.
    pub prev: Option<Digest>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    RunStarted(Box<RecordedTerms>),
    /// Another process takes the run up, under these terms.
    RunResumed {
        #[serde(flatten)]
        #[serde(rename = "charter")]
        terms: Box<RecordedTerms>,
        /// What the user has to add. It is sent once every open call has its result.
        message: Option<Body>,
    },
    /// The project's files differ from when they were last seen.
    TreeObserved {
        #[serde(flatten)]
        snapshot: Snapshot,
        author: Author,
        /// The rules for which files the tree covers.
        coverage: Body,
        #[serde(flatten)]
        outside: WritesOutsideTree,
    },
    SystemPrompt {
        text: Body,
    },
    /// The model takes up the task, a repair, or a step of a workflow or a loop.
    StepStarted {
        step: u32,
        /// Counts from 1 after each of the user's messages. The task itself is 0.
        repair: u32,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        assignment: Option<StepAssignment>,
    },
    /// A step with an assignment has its output, and is never run again.
    StepFinished {
        name: String,
        output: Body,
    },
    LoopState(LoopPosition),
    VerificationFailed {
        iteration: u32,
        text: Body,
        /// Equal for the same candidate on the same files.
        fingerprint: Digest,
    },
    /// The user spoke while the run was at work. It is sent before the next turn.
    MessageQueued {
        text: Body,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        images: Vec<StoredImage>,
    },
    MessageSent {
        text: Body,
        speaker: MessageSender,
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
        /// It ended at the token limit.
        truncated: bool,
        usage: Option<Usage>,
        cost_usd: Option<f64>,
    },
    ContextCompacted(Compaction),
    /// The history stays as it is.
    ContextCompactionFailed {
        tokens: u64,
        reason: Sanitised,
    },
    /// The provider refused a request that held images from tools, so the history goes on without them.
    ImagesWithdrawn {
        reason: Sanitised,
    },
    /// The provider refused the model's earlier reasoning, so the history goes on without it.
    ReasoningWithdrawn {
        reason: Sanitised,
    },
    CallRequested {
        call_id: CallId,
        tool: Sanitised,
        /// Absent where the token limit cut them off.
        arguments: Option<Body>,
        caller: Caller,
    },
    /// A call that comes again under this key is this one.
    CallIdentified {
        call_id: CallId,
        key: CallKey,
    },
    ApprovalRequested {
        call_id: CallId,
        #[serde(flatten)]
        question: ApprovalQuestion,
    },
    ApprovalSettled {
        call_id: CallId,
        answer: ApprovalAnswer,
        /// Why the person said no.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        reason: Option<Body>,
    },
    /// The person has changed the mode while the run was at work. It holds until the next resume.
    ModeChanged {
        mode: Mode,
    },
    /// While a run is planning, the model can only read.
    PlanningSet {
        is_planning: bool,
    },
    /// The model forgets the events from number `from_seq` up to this one.
    ConversationRewound {
        from_seq: u64,
    },
    /// The `started` receipt. It is on disk before a mutating call has any effect.
    CallStarted {
        call_id: CallId,
        tool: Sanitised,
        target: Sanitised,
        effects: Vec<EffectKind>,
        /// The files that an edit is about to change.
        writes: Vec<FileWrite>,
        recovery: RecoveryMethod,
    },
    /// An interrupted edit was completed, or taken back, whole.
    EditSettled {
        call_id: CallId,
        applied: bool,
    },
    /// The `unknown` receipt. Nothing more runs until a person has reconciled it.
    EffectUnknown {
        call_id: CallId,
        #[serde(flatten)]
        effect: UnknownEffect,
    },
    EffectReconciled {
        call_id: CallId,
        finding: EffectFinding,
    },
    /// The call's result. After [`Event::CallStarted`] it is also the `committed` receipt.
    CallFinished {
        call_id: CallId,
        tool: Sanitised,
        target: Sanitised,
        ok: bool,
        error_kind: Option<ErrorKind>,
        result: Body,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        image: Option<StoredImage>,
        /// The files whose content the caller now knows.
        seen: Vec<SeenFile>,
        /// Equal for calls that repeat the same call with the same result on the same tree.
        fingerprint: Option<Digest>,
        claim: Option<Claim>,
        /// The secrets whose mask made the call fail, each by its variable and its file.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        masks_in_the_way: Vec<Sanitised>,
    },
    JobStarted {
        job_id: JobId,
        /// Absent for a check.
        call_id: Option<CallId>,
        command: Sanitised,
        network: bool,
        /// The sandbox holds it to reading.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        read_only: bool,
    },
    JobFinished {
        job_id: JobId,
        /// Absent when the job was ended from outside.
        exit_code: Option<i32>,
    },
    /// Where a job's connections went, each as `HOST:PORT`.
    HostsReached {
        job_id: JobId,
        reached: Vec<Sanitised>,
        refused: Vec<Sanitised>,
    },
    CheckStarted {
        name: Sanitised,
        baseline: bool,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        trial: Option<Trial>,
        /// Set for a check in a view. It cannot change the project, so its job has no events of its own.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        job_id: Option<JobId>,
    },
    CheckFinished(CheckResult),
    /// Only version 0.1.0 wrote this, when it swapped other files into the project for a trial.
    TrialStarted {
        trial: Trial,
        /// Each path as it is, and as it will be.
        plan: Body,
    },
    /// The project's own files are back.
    TrialFinished {
        /// Where files were put that had changed while they stood in.
        displaced: Option<Sanitised>,
    },
    TestsCompared(Comparison),
    /// A person's word on changes to tests. It holds for this tree alone.
    TestsReviewed {
        tree: TreeId,
        tests: Vec<Sanitised>,
        accepted: bool,
    },
    CodeInspected(Inspection),
    /// A person's word on suspicious code. It holds for this tree alone.
    CodeReviewed {
        tree: TreeId,
        suspicions: Vec<Suspicion>,
        accepted: bool,
    },
    ChallengeTried(ChallengeTest),
    /// The caller says that it was asked a question, and that nothing was to be changed.
    QuestionAnswered {
        /// A person reads the answer as it comes, so not even a declared check applies.
        in_chat: bool,
    },
    /// The model needs the user's word. Their next message is the answer.
    UserAsked(QuestionToUser),
    SecurityFinding(SecurityFinding),
    PlanUpdated {
        plan: Body,
        durable: bool,
    },
    /// Something for a later chat to know.
    NotePosted(Note),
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
    /// An undo or a redo is about to change files. It is on disk before any of them has changed.
    RestoreStarted {
        #[serde(flatten)]
        restore: Restore,
        /// Each path as it is, and as it will be.
        plan: Body,
        skips_conflicts: bool,
    },
    RestoreFinished,
    /// A worktree's changes are about to be merged into the person's files. It is on disk before any of those changes.
    ApplyStarted {
        /// Each path as it is, and as it will be.
        plan: Body,
    },
    /// The person has taken all that has changed in the worktree so far.
    ApplyFinished {
        /// The files that were marked, or left as they were.
        conflicts: Vec<Sanitised>,
    },
}

/// What an observation found that no tree holds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "OutsideTree")]
pub struct WritesOutsideTree {
    /// What the author did to ignored files, to large ones and to git.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub writes: Option<Body>,
    /// How far each write log has been read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub log_progress: Option<Body>,
    /// Something that a check could have read has changed, so no earlier result of one counts.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub outdates_checks: bool,
}

/// Whose change an observation found.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Author {
    /// One of the run's calls or jobs made it.
    Run,
    Check,
    /// An undo or a redo of this run.
    Restore,
    /// It was there at the start, or someone else made it.
    Others,
    /// No file changed, but the tree now covers more of them.
    Coverage,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "Speaker")]
pub enum MessageSender {
    User,
    Runtime,
    /// The runtime, telling a resumed model what it missed.
    Briefing,
}

/// How the history was shortened. Positions count messages from the start of the history as it was.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Compaction {
    /// Before this position, long tool results give way to a pointer.
    pub elided: usize,
    /// Before this position, all messages give way to the summary.
    pub dropped: usize,
    pub summary: Option<Body>,
    /// The later results are cut to this many bytes.
    pub clipped_to: Option<usize>,
    pub tokens_before: u64,
    pub tokens_after: u64,
    /// The provider had refused the request as too long.
    pub after_overflow: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "direction", rename_all = "snake_case")]
pub enum Restore {
    /// Back to the run's start, or to just before a call.
    Undo { to: Option<CallId> },
    /// Takes back the latest undo.
    Redo,
}

/// What a step of a workflow or a loop is asked, and of whom.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Assignment")]
pub struct StepAssignment {
    /// The step's id, with the attempt's number where there can be several.
    pub name: String,
    pub agent: String,
    pub model: Sanitised,
    pub input: Body,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Note {
    pub kind: Sanitised,
    pub text: Body,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct QuestionToUser {
    pub call_id: CallId,
    pub question: Body,
    pub options: Vec<Sanitised>,
}

/// The body of [`Event::PlanUpdated`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plan {
    pub steps: Vec<String>,
    pub done_when: Vec<String>,
    /// How many of the steps are done.
    #[serde(default)]
    pub done: usize,
}

impl std::fmt::Display for Plan {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        (1..).zip(&self.steps).try_for_each(|(number, step)| writeln!(f, "{number}. {step}"))?;
        self.done_when.iter().try_for_each(|condition| writeln!(f, "done when: {condition}"))
    }
}
