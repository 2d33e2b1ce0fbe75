//! The one API behind every front door. A [`Project`] makes a [`RunBuilder`], for a new run or a recorded one. That
//! opens an [`OpenRun`], which a [`Frontend`] watches and answers. Nothing here touches a terminal.

mod answer;
mod between_messages;
mod builder;
mod changes;
mod check;
mod configured_tools;
mod environment;
mod export;
mod failure;
mod frontend;
pub mod grants;
mod hidden_checks;
mod images;
mod lasting_answers;
mod listing;
mod open_run;
mod package_hosts;
pub mod preflight;
mod project;
mod recorded;
mod report;
mod restore;
mod session;
mod session_terms;
mod standalone_command;
mod terms;
pub mod text;
mod tried_checks;
mod turn;
mod verify;
mod work;
mod worktree;

pub use answer::{RecordedAnswer, RecordedFinding};
pub use builder::RunBuilder;
pub use changes::{Changes, FileChange};
pub use check::{ChangeToJudge, CheckRequest};
pub use configured_tools::{GivenServer, add_commands};
pub use environment::{Environment, StateAndConfigPaths, TOKEN};
pub use export::ExportResult;
pub use failure::Failure;
pub use frontend::{Frontend, Unattended};
pub use images::read_images;
pub use lasting_answers::LastingAnswers;
pub use listing::ListedRun;
pub use open_run::OpenRun;
pub use probatum_agent::{Agents, ConfiguredAgent, StreamUpdate};
pub use probatum_exec::StreamRouting;
pub use probatum_gate::{Call, CallResult, CallToApprove, Catalogue, Message, RiskDescription};
pub use probatum_run::{
    AppliedWorktree, RestoreMode, RestoreOutcome, Review, RunError, RunRecorder, RunView, Terms,
};
pub use probatum_tools::{FunctionProvider, FunctionResult};
pub use project::Project;
pub use recorded::RecordedRun;
pub use report::{CheckReport, Pending, Report};
pub use restore::{RestoreReport, RestoreResult};
pub use session_terms::{EntryRefused, NewSession, SessionOpener};
pub use standalone_command::StandaloneCommand;
pub use terms::paths_named_by;
pub use tried_checks::TriedCheck;
pub use turn::{TurnObjection, WRAPPED_CONFIG, WRAPPED_HOOKS};
pub use verify::{
    CheckoutComparison, ProofFindings, RerunResult, Verification, VerifyRequest, VerifyStatus,
};
pub use work::{LONGEST_PROMPT, Work, require_prompt, require_prompt_length};
