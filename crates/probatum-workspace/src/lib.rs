//! Reads, searches, edits and snapshots a project. It knows nothing of models or policy.

mod committable_files;
mod edit;
mod error;
mod git;
mod git_guard;
mod ignores;
mod os;
mod page;
mod parallel;
mod password_words;
mod patch;
mod path_index;
mod picture;
mod project;
mod restore;
mod search;
mod secret_files;
mod staging;
mod tree;
mod version;
mod walk;
#[cfg_attr(not(target_os = "linux"), path = "unwatched.rs")]
mod watch;
mod writes;

pub use committable_files::CommittableFile;
pub use edit::{ChangeSet, ExpectedContent, Replacement};
pub use error::FileError;
pub use git_guard::{GitGuard, GitScope};
pub use page::{Page, Position};
pub use patch::Patch;
pub use path_index::PathIndex;
pub use picture::{Picture, PictureError};
pub use project::{LARGEST_FILE, TextFile, Workspace};
pub use restore::{Conflict, Merge, Reason as LeftAlone, RestorePlan};
pub use search::{Found, Hit, Query, Search};
pub use secret_files::{SearchDepth, SecretFiles};
pub use tree::{
    Change, Entry, Files, Kind, Scan, TreeTracker, changes, changes_by_anyone, changes_by_others,
    edit_snapshot, partial_snapshot, replicate,
};
pub use version::VersionStore;
pub use writes::{
    CollectedWrites, Log, LoggedWrites, OutsideChanges, Progress, UnscannedVersions,
    WriteCollector, WriteSet,
};
