//! A second checkout, in which a run works while the user keeps the first.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Sanitised, Secrets};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Worktree {
    /// The top of the person's checkout. The project may lie below it.
    pub original: PathBuf,
    /// The top of the run's.
    pub copy: PathBuf,
    /// From the top: what was too large to copy, or could not be read.
    pub left_behind: Vec<String>,
}

/// A [`Worktree`] as the record has it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct WorktreeTerms {
    pub original: Sanitised,
    pub copy: Sanitised,
    pub left_behind: Vec<Sanitised>,
}

impl Worktree {
    /// Where a path of the person's checkout lies in the run's. Any other path stays as it is.
    pub fn in_copy(&self, path: &Path) -> PathBuf {
        moved(path, &self.original, &self.copy)
    }

    pub fn in_original(&self, path: &Path) -> PathBuf {
        moved(path, &self.copy, &self.original)
    }

    pub fn terms(&self, secrets: &Secrets) -> WorktreeTerms {
        WorktreeTerms {
            original: secrets.sanitise(&self.original.to_string_lossy()),
            copy: secrets.sanitise(&self.copy.to_string_lossy()),
            left_behind: self.left_behind.iter().map(|path| secrets.sanitise(path)).collect(),
        }
    }
}

fn moved(path: &Path, from: &Path, to: &Path) -> PathBuf {
    path.strip_prefix(from)
        .map_or_else(|_| path.to_owned(), |below| to.iter().chain(below).collect())
}
