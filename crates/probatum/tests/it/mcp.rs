//! The MCP door. Every host here is simulated, or driven by a simulated model.

mod approvals;
pub(crate) mod client;
mod code_mode;
mod finish;
mod http;
mod jobs;
mod order;
pub(crate) mod peers;
mod projects;
mod protocol;
mod sessions;
mod terms;
mod transfers;
mod worktrees;
