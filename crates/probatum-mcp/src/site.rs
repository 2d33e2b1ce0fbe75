//! What a session needs from the machine that its project is on.

use std::path::Path;

use probatum_core::{Digest, RunId};
use probatum_gate::{Journal, Run};

/// Knows the terms under which work is done in a directory: `root`, which the owner named, or a folder in it.
pub trait Site: Send + Sync {
    /// Changes whenever the terms do. It is asked before every call.
    fn revision(&self, root: &Path, directory: &Path) -> Result<Digest, Unfit>;

    /// A new run, which has yet to start.
    fn begin(&self, opening: &Opening<'_>) -> Result<Run, Unfit>;

    /// A recorded run, under the permissions that `root` has now.
    fn reopen(&self, journal: Journal, root: &Path, directory: &Path) -> Result<Run, Unfit>;
}

pub struct Opening<'a> {
    pub root: &'a Path,
    pub directory: &'a Path,
    pub in_worktree: bool,
    pub instruction: &'a str,
    /// What the host calls itself.
    pub host: &'a str,
    /// The id that the run is to have, if the caller has chosen one.
    pub id: Option<RunId>,
}

/// Why no work can be done in a directory.
pub enum Unfit {
    /// The project's rules keep a host out of it.
    Closed,
    /// The cause, in words for the owner.
    Unready(String),
}
