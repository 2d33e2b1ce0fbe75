//! The records of a write log.

use std::ffi::OsString;
use std::fs::Metadata;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

/// A path is relative to the project, or absolute in a git directory outside it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Record {
    /// The path is about to be written. Changes to it count as the writer's until its `After`.
    Before {
        path: OsString,
        at: i64,
        found: Option<Stamp>,
        /// The file that holds its content, relative to the [`LogDirectory`](crate::LogDirectory).
        kept: Option<String>,
    },
    /// The writer is done with the path, so a later change is someone else's.
    After { path: OsString, at: i64, found: Option<Stamp>, kept: Option<String> },
    /// Writes can escape this log. It has a `Before` for every file instead, and a path without one is new.
    Unseen {
        /// When those files began to be listed. Records with an earlier `at` are of writes that were seen.
        since: i64,
    },
    /// Another process had the file open for writing while the writer did.
    OtherWriter { path: OsString, at: i64 },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum FileKind {
    File,
    Link,
    Directory,
}

/// Tells one state of a path from another without reading it. The change time is no part of it, since making a hard
/// link moves that.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    pub kind: FileKind,
    pub mode: u32,
    pub bytes: u64,
    /// In nanoseconds. Zero where the time says nothing of the content.
    pub modified: i64,
    pub inode: u64,
}

impl Stamp {
    /// `None` for a pipe, a socket or a device, which have no content to lose.
    pub fn of(found: &Metadata) -> Option<Self> {
        let mode = probatum_os::mode(found) & 0o7777;
        let kind = match found.file_type() {
            kind if kind.is_dir() => {
                let kind = FileKind::Directory;
                return Some(Self { kind, mode, bytes: 0, modified: 0, inode: 0 });
            }
            kind if kind.is_symlink() => FileKind::Link,
            kind if kind.is_file() => FileKind::File,
            _ => return None,
        };
        let modified = found.modified().map_or(0, nanos);
        Some(Self { kind, mode, bytes: found.len(), modified, inode: probatum_os::inode(found) })
    }
}

/// Since the Unix epoch.
pub fn nanos(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as i64)
}
