//! Processes on Unix. A job is a chain of them, and the two in the middle are this same binary:
//!
//! ```text
//! caller -> supervisor -> [bubblewrap or sandbox-exec ->] stage -> command
//! ```
//!
//! The supervisor stays outside the sandbox, keeps the logs and the deadline, and records the exit.
//! The stage confines the command and is its init. Each ends the whole tree if the other dies.
//! When a job has ended by itself, the two stay for the next one, since a sandbox costs more than most commands.

mod berth;
pub(crate) mod control;
mod guest;
pub(crate) mod helper;
pub(crate) mod launcher;
mod memo;
pub(crate) mod parcel;
mod solitary;
mod stage;
pub(crate) mod supervisor;
mod tree;

pub use self::helper::run_helper;
pub(crate) use self::launcher::choose;
pub use self::solitary::{Channel, Solitary};
pub(crate) use crate::platform::{Lease, Shield};
