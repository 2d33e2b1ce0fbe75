//! Projects, sessions and tools for an MCP host. It knows nothing of models or of signing in.

mod desk;
mod flights;
mod notes;
mod projects;
mod protocol;
mod queue;
mod recap;
mod reception;
mod refusal;
mod selector;
mod sessions;
mod site;
mod stdio;

pub use desk::Desk;
pub use protocol::{Handler, LARGEST_REQUEST};
pub use queue::Turn;
pub use reception::{Line, Pending, Reception, Reply, closed};
pub use site::{Opening, Site, Unfit};
pub use stdio::serve_stdio;
