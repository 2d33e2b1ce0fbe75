//! The loop that drives a model through the gate. It knows nothing of terminals or HTTP.

mod agent;
mod briefing;
mod compaction;
mod conversation;
mod deadline;
mod history;
mod prompt;
mod summary;
mod turn;
pub mod wrap;

pub use agent::{resume, start};
pub use turn::Streamed;
