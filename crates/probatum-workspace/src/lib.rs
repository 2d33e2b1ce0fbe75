//! Reads, searches, edits and snapshots a project. It knows nothing of models or policy.

mod committable_files;
mod edit;
mod error;
mod git;
mod git_guard;
mod ignores;
mod notebook;
mod os;
mod parallel;
mod password_words;
mod patch;
mod path_index;
mod prepare_image;
mod project;
mod restore;
mod search;
mod secret_files;
mod staging;
mod text_encoding;
mod text_page;
mod tree;
mod version;
mod walk;
#[cfg_attr(not(target_os = "linux"), path = "unwatched.rs")]
mod watch;
mod writes;

pub use committable_files::CommittableFile;
pub use edit::{ChangeSet, ExpectedContent, Replacement};
pub use error::FileError;
pub use git::GitIndex;
pub use git_guard::{GitGuard, GitScope};
pub use notebook::Notebook;
pub use patch::Patch;
pub use path_index::PathIndex;
pub use prepare_image::{PreparedImage, UnusableImage};
pub use project::{LARGEST_FILE, TextFile, Workspace};
pub use restore::{Conflict, Merge, Reason as LeftAlone, RestorePlan};
pub use search::{GrepLine, GrepQuery, SearchPage, SearchScope};
pub use secret_files::{SearchDepth, SecretFiles};
pub use text_encoding::TextEncoding;
pub use text_page::{PageStart, TextPage};
pub use tree::{
    Change, Entry, FilledView, Kind, Placement, Revision, ScanMode, SnapshotFiles, TreeTracker,
    ViewPlan, changes, changes_by_anyone, changes_by_others, edit_snapshot, files_in,
    is_dependency_or_cache, partial_snapshot, relocate, replicate,
};
pub use version::KeptContentStore;
pub use walk::topmost_below;
pub use writes::{
    ChangesOutsideTree, CollectedWrites, IgnoredEdits, LogProgress, LoggedWrites, Reverts,
    UnscannedVersions, WriteCollector, WriteSet, WriterLog, is_only_a_checkout, runner_output_name,
};
