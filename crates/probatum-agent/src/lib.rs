//! The loop that drives a model through the gate. It knows nothing of terminals or HTTP.

mod agent;
mod briefing;
mod compaction;
mod conversation;
mod crew;
mod deadline;
mod history;
mod prompt;
mod steps;
mod summary;
mod task;
mod turn;
mod verified_loop;
mod workflow;
pub mod wrap;

pub use agent::compact;
pub use crew::{Crew, Member};
pub use task::{resume, start};
pub use turn::{Stream, Streamed};
