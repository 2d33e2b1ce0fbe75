//! Logs each write to a project and its git directory, and keeps what the write is about to replace.
//!
//! A [`Recorder`] writes one log: a job's supervisor has one, and so does an undo. The run reads the logs when it next
//! looks at the project. They are plain files, so they outlive a crash of either side.

mod git_paths;
mod keep_beforehand;
mod kept_files;
mod log_directory;
mod record;
mod recorder;
mod scope;

pub use git_paths::{GitPart, GitPath};
pub use log_directory::{LogDirectory, WriteLogSpec};
pub use record::{FileKind, Record, Stamp, nanos};
pub use recorder::{NotKept, Recorder, UpcomingChange};
pub use scope::{LogScope, is_installed, is_tool_cache};
