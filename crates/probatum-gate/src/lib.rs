//! The one path that every call takes: budget, policy, approval, checkpoint, `started`, execution, observation,
//! `committed`. It knows neither who is calling nor any one tool.

mod approval;
mod arguments;
mod call;
mod catalogue;
mod context;
mod gate;
mod output;
mod result;
mod result_text;
mod risk;
mod tool;

pub use approval::{Approver, Blocker, CallToApprove, Message};
pub use call::Call;
pub use catalogue::Catalogue;
pub use context::ToolContext;
pub use gate::{Gate, NestedCall, Request};
pub use output::{Output, ToolResult};
pub use probatum_run::{
    ChallengeOutcome, CommandReach, Instructions, LaunchRequest, RunError, RunView, ToolError,
    learn_file,
};
pub use result::{AwaitedCallFields, CallFailure, CallResult};
pub use result_text::result_text;
pub use risk::RiskDescription;
pub use tool::{Definition, Intent, Tool};
