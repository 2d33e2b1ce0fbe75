//! A runner's link to its server: hosts' calls, files between sessions, and the console's requests.

mod client;
mod console;
pub mod console_api;
pub mod link;
mod service;
mod transfer_buffer;

pub use client::{LinkEvent, RunnerClient, RunnerError, ServerUrl};
pub use service::{RequestsOnLink, RunnerService};
