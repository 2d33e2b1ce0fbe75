//! The loop that drives a model through the gate. It knows nothing of terminals or HTTP.

mod agent;
mod deadline;
mod prompt;
mod turn;

pub use agent::drive;
pub use turn::Streamed;
