//! The layout of git's record of a run's worktree, `.git/worktrees/probatum-run-RUN/`.

use std::path::Path;

/// The name is what marks such a record, since a command can change all that is inside.
pub const PREFIX: &str = "probatum-run-";
/// The directory in the record that has the worktree's own refs and config.
pub const PRIVATE: &str = "private";
/// The relative path from [`PRIVATE`] to the repository's git directory.
pub const TO_REPOSITORY: &str = "../../../";
/// The relative path from the link in `private/worktrees` to the record.
pub const TO_RECORD: &str = "../..";
/// The parts of the repository that the worktree writes too.
pub const SHARED: [&str; 2] = ["objects", "lfs"];

pub fn is_record(directory: &Path) -> bool {
    directory.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(PREFIX.as_bytes()))
        && directory.parent().is_some_and(|parent| parent.ends_with("worktrees"))
}

pub fn is_private(directory: &Path) -> bool {
    directory.ends_with(PRIVATE) && directory.parent().is_some_and(is_record)
}

/// Whether `link` is the one that leads to the repository's hooks, or the one that leads back to the record.
pub fn is_usual_link(link: &Path, target: &Path) -> bool {
    let is_in_private = |path: &Path| path.parent().is_some_and(is_private);
    if link.ends_with("hooks") {
        is_in_private(link) && target == Path::new(TO_REPOSITORY).join("hooks")
    } else {
        is_record(link)
            && link.parent().is_some_and(is_in_private)
            && target == Path::new(TO_RECORD)
    }
}
