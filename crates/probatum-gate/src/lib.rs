//! The one path that every call takes: budget, policy, approval, checkpoint, `started`, execution, observation,
//! `committed`. It knows neither who is calling nor any one tool.

mod approval;
mod arguments;
mod catalogue;
mod error;
mod gate;
mod journal;
mod review;
mod run;
mod tool;
mod worktree;

pub use approval::{Approval, Approver, Message, Nobody, Risk};
pub use catalogue::Catalogue;
pub use error::RunError;
pub use gate::{Earlier, Gate, Request};
pub use journal::{Journal, Observer};
pub use review::Review;
pub use run::{
    Applied, Instructions, Launch, RestoreMode, Restored, Run, Terms, Uncovered, git_guard,
    learn_file, temp_directory,
};
pub use tool::{Call, Intent, Output, Tool, ToolError};
pub use worktree::{Surroundings, WorktreeError, Worktrees, has_unapplied};
