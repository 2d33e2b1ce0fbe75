//! Jobs, their supervisor and the sandbox.
//!
//! A job is a chain of processes. The two in the middle are this same binary:
//!
//! ```text
//! caller -> supervisor -> [bubblewrap or sandbox-exec ->] stage -> command
//! ```
//!
//! The supervisor stays outside the sandbox, keeps the logs and the deadline, and records the exit.
//! The stage confines the command and is its init. Each ends the whole tree if the other dies.
//! When a job has ended by itself, the two stay for the next one, since a sandbox costs more than most commands.
//! The caller knows a job only by its directory, so the job outlives a crash of the caller.

mod berth;
mod explain;
mod git;
mod guest;
mod helper;
mod host;
mod job;
mod job_dir;
mod log;
mod loopback;
#[cfg(test)]
#[cfg(target_os = "linux")]
#[path = "macos/tests.rs"]
mod macos;
mod memo;
mod packages;
mod parcel;
#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(target_os = "macos", path = "macos/mod.rs")]
#[cfg_attr(not(any(target_os = "linux", target_os = "macos")), path = "unsupported.rs")]
mod platform;
mod sandbox;
mod solitary;
mod spec;
mod stage;
mod supervisor;
mod tree;
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
mod view;

pub use explain::Failed;
pub use git::GitDirs;
pub use guest::{Departure, Guest, Streams};
pub use helper::run_helper;
pub use host::{Host, credential_stores};
pub use job::{Ending, Exit, Job, JobError, JobStatus, WaitFor, wait};
pub use log::{Excerpt, Log, MatchedLine, Matches, Page, Stream};
pub use loopback::Loopback;
pub use packages::PackageCache;
pub use sandbox::{Sandbox, StartError};
pub use solitary::Solitary;
pub use spec::{Confinement, JobSpec};
