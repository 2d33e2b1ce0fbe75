//! A loopback server that answers as a model provider would, in any of the four wire formats.
//!
//! It shares no code with `probatum-model`, so that a misreading of a format in one is not hidden by the other.

#![expect(clippy::unwrap_used, reason = "only tests call this crate, and a panic is how they fail")]

mod answer;
mod events;
mod images;
mod prerequisites;
mod received;
mod registry;
mod rules;
mod server;

pub use answer::Answer;
pub use images::SentImage;
pub use prerequisites::{installed, lacks, require_on_path, require_recent_node};
pub use probatum_core::Api;
pub use received::ReceivedRequest;
pub use registry::Registry;
pub use server::ModelServer;
