//! Where a run can plant something, and where git looks besides.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::hints_at_repository;
use crate::os;

/// Every path is absolute, and the writable ones hold no link.
pub struct GitScope {
    pub project: PathBuf,
    /// Writable, and searched for repositories. The project is one, unless the run is read-only.
    pub searched: BTreeSet<PathBuf>,
    /// Writable, but of concern only where git is led there.
    pub scratch: Vec<PathBuf>,
    pub home: Option<PathBuf>,
    /// The user's and the system's git config. They need not exist.
    pub user_configs: Vec<PathBuf>,
}

impl GitScope {
    /// The outermost writable directory that holds `path`. No command can have replaced that one.
    pub(super) fn root_of(&self, path: &Path) -> Option<&Path> {
        let roots = self.searched.iter().chain(&self.scratch);
        roots.filter(|root| path.starts_with(root)).min().map(PathBuf::as_path)
    }

    pub(super) fn is_writable(&self, path: &Path) -> bool {
        self.root_of(path).is_some()
    }

    /// A path as git reads it from a setting.
    pub(super) fn expand(&self, value: &[u8]) -> PathBuf {
        let path = os::path_of(value);
        match (path.strip_prefix("~"), &self.home) {
            (Ok(below), Some(home)) => home.join(below),
            _ => path.to_owned(),
        }
    }

    pub(super) fn name_of(&self, path: &Path) -> String {
        path.strip_prefix(&self.project).unwrap_or(path).display().to_string()
    }

    /// Every directory that may be a repository, ignored or not. It lists directories, and looks at no file.
    pub(super) fn search(&self) -> Vec<PathBuf> {
        let is_outermost = |root: &&PathBuf| {
            !self.searched.iter().any(|other| other != *root && root.starts_with(other))
        };
        let entries = self.searched.iter().filter(is_outermost).flat_map(WalkDir::new);
        let places = entries.filter_map(|entry| match entry {
            Ok(entry) if hints_at_repository(entry.file_name()) => {
                entry.path().parent().map(Path::to_owned)
            }
            Ok(_) => None,
            // Git can enter a directory that cannot be listed.
            Err(error) => error.path().map(Path::to_owned),
        });
        places.collect()
    }
}
