//! Processes on Unix. A job is a chain of them, and the two in the middle are this same binary:
//!
//! ```text
//! caller -> supervisor -> [bubblewrap or sandbox-exec ->] init -> command
//! ```
//!
//! The supervisor stays outside the sandbox, keeps the logs and the deadline, and records the exit. The init runs
//! inside it, confines the command and reaps its processes. Each ends the whole tree if the other dies. When a job has
//! ended by itself, the two stay for the next one, since a sandbox costs more than most commands.

mod compute_process;
pub(crate) mod control;
pub(crate) mod fd_passing;
pub(crate) mod helper;
pub(crate) mod launcher;
mod probe_cache;
mod process_tree;
mod sandbox_init;
pub(crate) mod supervisor;
mod supervisor_connection;
mod wrapped_command;

pub use self::compute_process::{Channel, ComputeProcess};
pub use self::helper::run_helper;
pub(crate) use self::launcher::choose;
pub(crate) use crate::platform::{LoopbackLease, WrappedCommandConfinement};
