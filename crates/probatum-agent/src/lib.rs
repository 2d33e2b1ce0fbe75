//! The loop that drives a model through the gate. It knows nothing of terminals or HTTP.

mod agent;
mod agents;
mod challenge;
mod compaction;
mod compaction_summary;
mod conversation;
mod deadline;
mod delegate;
mod history;
mod offered_tools;
mod prompt;
mod resume_note;
mod steps;
mod task;
mod turn;
mod verified_loop;
mod workflow;
pub mod wrap;

pub use agent::compact;
pub use agents::{Agents, ConfiguredAgent};
pub use task::{resume, start};
pub use turn::{StreamSink, StreamUpdate};
