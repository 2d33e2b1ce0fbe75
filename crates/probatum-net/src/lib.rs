//! Reaches other hosts and programs: web requests behind an address guard, and MCP servers.
//!
//! Every function blocks, has a time limit and gives way to a `Cancel`. The async runtime stays in here.

mod address;
mod blocking_runtime;
mod error;
mod fetch;
mod http_client;
mod mcp;

pub use address::AllowedAddresses;
pub use error::NetError;
pub use fetch::{GetRequest, GetResponse};
pub use mcp::{Endpoint, McpClient, RemoteTool, StdioServer, ToolReply, UnconfinedServer};
pub use url::Url;
