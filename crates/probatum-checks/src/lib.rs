//! Detects a project's checks, and says how to run one and what its run means.

mod detect;
mod job;
mod programs;

pub use detect::detect;
pub use job::{CheckRun, prepare};
pub use programs::{Programs, Unrunnable};
