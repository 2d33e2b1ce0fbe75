//! A run's hold on its project, in parts with one job each. It knows nothing of tools, or of who is calling.

mod error;
mod git_watch;
mod jobs;
mod launcher;
mod ledger;
mod recovery;
mod restorer;
mod review;
mod run;
mod run_recorder;
mod run_view;
mod secret_learner;
mod terms;
mod tool_error;
mod trees;
mod verifier;
mod views;
mod worktree;
mod write_logs;

pub use error::RunError;
pub use git_watch::git_guard;
pub use jobs::{Jobs, temp_directory};
pub use launcher::{LaunchRequest, Launcher};
pub use ledger::Ledger;
pub use restorer::{AppliedWorktree, RestoreMode, RestoreOutcome, Restorer, UnrestorableEffects};
pub use review::{Review, Reviewed};
pub use run::Run;
pub use run_recorder::{Observer, RunRecorder};
pub use run_view::RunView;
pub use secret_learner::{SecretLearner, learn_file};
pub use terms::Terms;
pub use tool_error::ToolError;
pub use trees::{Instructions, Trees};
pub use verifier::{ChallengeOutcome, Verifier};
pub use worktree::{WorktreeContext, WorktreeError, Worktrees, has_unapplied};
