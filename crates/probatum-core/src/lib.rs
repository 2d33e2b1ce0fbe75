//! Probatum's vocabulary and pure rules. Nothing here does I/O, reads a clock or starts a thread.

mod address;
mod budget;
mod call;
mod cancel;
mod check;
mod content;
mod effect;
mod escape_controls;
mod event;
mod extension;
mod finding;
pub mod git_pointer;
mod grants;
mod guard;
mod host;
mod id;
mod image;
mod isolation;
mod json;
mod outcome;
mod policy;
mod provider;
mod recorded_terms;
pub mod scenario;
mod secrets;
mod settings;
mod state;
mod suspicion;
mod team;
mod template;
mod user_proxy;
mod verdict;
mod worktree;
pub mod worktree_git_dir;

pub use address::is_public;
pub use budget::{LoopDetector, Spent};
pub use call::{
    ApprovalAnswer, ApprovalQuestion, ApprovalReply, Caller, Claim, EffectFinding, ErrorKind,
    FileWrite, Reach, RecoveryMethod, RuntimeTool, SeenFile, Standing, UnknownEffect,
};
pub use cancel::{Cancel, Interrupt, Subscription};
pub use check::{
    CheckFault, CheckResult, CheckTerms, SuiteEnd, Tally, TestId, TestResults, TestStatus, Trial,
};
pub use content::{ContentStore, HashesOnly};
pub use effect::{Command, Effect, EffectKind, Place, typeable};
pub use escape_controls::visible;
pub use event::{
    Author, Compaction, EVENT_VERSION, Event, MessageSender, Note, Plan, QuestionToUser, Record,
    Restore, StepAssignment, WritesOutsideTree,
};
pub use extension::{
    CustomTool, Extension, ExtensionKind, McpServer, SERVER_SEPARATOR, names_tool,
};
pub use finding::{FindingKind, GitFindingDuties, SecurityFinding};
pub use grants::{Grant, Grants, RecordedGrants};
pub use guard::{Comparison, GuardRule, Objection, TestHistory};
pub use host::{Destination, HostPattern, InvalidHost};
pub use id::{
    Body, CallId, CallKey, Digest, Hasher, InvalidId, JobId, Lane, RunId, Snapshot, TreeId,
};
pub use image::{Image, MOST_ATTACHED_IMAGES, MediaType, StoredImage};
pub use isolation::{Backend, Enforcement, Isolation, Protection, WriteTracking};
pub use json::{TooManyValues, require_few_values};
pub use outcome::{Outcome, Reason, Stop};
pub use policy::{Decision, Denial, InvalidRule, Policy, Rule, SimpleCommand, simple_commands};
pub use provider::{Api, Price, ProviderSettings, ThinkingLevel, ToolSpec, Usage};
pub use recorded_terms::{Driver, DriverKind, RecordedTerms, Waiver};
pub use secrets::{
    MASK, MaskMisplaced, Sanitised, Secrets, StreamMask, is_secret_file, is_secret_name,
    is_secret_template, may_be_part_of_a_key, without_logins,
};
pub use settings::{
    Check, CheckOrigin, GuardSettings, Limits, Mode, Network, Permissions, Profile, ResourceLimits,
};
pub use state::{
    Calls, CheckState, CodeReview, EndedJob, FlowProgress, LateAnswer, OpenCall, PastCall, Receipt,
    RunEnding, RunState, RunningJob, Span, StepProgress, Timeline, UnfinishedRestore,
};
pub use suspicion::{ChallengeTest, Inspection, Suspicion, SuspicionKind};
pub use team::{
    AgentSettings, AgentTask, Flow, LoopPosition, LoopState, LoopVerifier, OnFailure,
    OnRepairsExhausted, Retry, Skill, Step, StepAction, Team, VerifiedLoop,
};
pub use template::{Condition, InvalidCondition, Template};
pub use user_proxy::UserProxy;
pub use verdict::{Evidence, Judgement, OutputFile, Shortfall, Verdict, VerdictRules};
pub use worktree::{Worktree, WorktreeTerms};
