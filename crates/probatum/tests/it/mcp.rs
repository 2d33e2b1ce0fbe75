//! The MCP door. Every host here is simulated, or driven by a simulated model.

mod approvals;
pub(crate) mod client;
mod protocol;
