//! Projects, sessions and tools for an MCP host, and the runner that offers them through a server. It knows nothing of
//! models or of signing in.

mod courier;
mod depot;
mod desk;
mod flights;
pub mod link;
mod notes;
pub mod oversight;
mod projects;
mod protocol;
mod queue;
mod recap;
mod reception;
mod refusal;
mod routing;
mod runner;
mod scope;
mod selector;
mod sessions;
mod site;
mod station;
mod stdio;

pub use desk::Desk;
pub use projects::{Project, Projects};
pub use protocol::{Handler, LARGEST_REQUEST};
pub use queue::{Queue, Turn};
pub use reception::{Line, Pending, Reception, Reply, raised};
pub use refusal::Refusal;
pub use routing::{Destination, Menu, identity};
pub use runner::{Dialler, Dismissal, News, ServerUrl};
pub use scope::{ClientId, Scope};
pub use site::{Opening, Site, Unfit};
pub use station::{Shift, Station};
pub use stdio::serve_stdio;
