//! The one path that every call takes: budget, policy, approval, checkpoint, `started`, execution, observation,
//! `committed`. It knows neither who is calling nor any one tool.

mod approval;
mod arguments;
mod catalogue;
mod gate;
mod run;
mod tool;

pub use approval::{Approval, Approver};
pub use catalogue::Catalogue;
pub use gate::{Batch, Gate, Reply, Request};
pub use run::{Instructions, Launch, Observer, Run, RunError, Terms};
pub use tool::{Call, Claim, Intent, Output, Tool, ToolError};
