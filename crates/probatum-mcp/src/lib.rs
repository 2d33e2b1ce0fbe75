//! Projects, sessions and tools for an MCP host. It knows nothing of models, of signing in, or of other machines.

mod handler;
mod in_flight;
mod projects;
mod protocol;
mod queue;
mod refusal;
mod routing;
mod runner_path;
mod scope;
mod service;
mod session_briefing;
mod session_cache;
mod session_note_tools;
mod stdio;
mod transfer;
mod work_on_project_args;

pub use handler::{CallHandler, HostCall, HostReply, PendingApproval, ReplyChannel, raised};
pub use projects::{OfferedProject, OfferedProjects, ProjectNames};
pub use protocol::{LARGEST_REQUEST, McpServer};
pub use queue::{CallQueue, QueuePlace};
pub use refusal::Refusal;
pub use routing::{CallDestination, ToolMenu, identity};
pub use runner_path::RunnerPath;
pub use scope::{CallerScope, ClientId};
pub use service::SessionService;
pub use session_cache::SessionCache;
pub use stdio::serve_stdio;
pub use transfer::{FileInTransit, RemoteSessions};
