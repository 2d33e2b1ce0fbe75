//! Reaches other hosts and programs: web requests behind an address guard, and MCP servers.
//!
//! Every function blocks, has a time limit and gives way to a `Cancel`. The async runtime stays in here.

mod address;
mod blocking_runtime;
mod error;
mod fetch;
mod http;
mod mcp;

pub use address::Addresses;
pub use error::NetError;
pub use fetch::{Fetched, Get};
pub use mcp::{Endpoint, McpClient, RemoteTool, Reply, StdioServer, Unconfined};
pub use url::Url;
