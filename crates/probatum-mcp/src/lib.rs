//! Projects, sessions and tools for an MCP host. It knows nothing of models or of signing in.

mod desk;
mod flights;
mod notes;
mod projects;
mod recap;
mod refusal;
mod selector;
mod sessions;

pub use desk::{Desk, Pending};
pub use sessions::{Opening, Site};
