//! The directories in which a run can plant something, and the user's own git config files.

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::hints_at_repository;
use crate::{os, parallel};

/// A level of the search with more directories than this is listed in parallel.
const MOST_ON_ONE_THREAD: usize = 200;

/// Every path is absolute, and the writable ones hold no link.
pub struct GitScope {
    pub project: PathBuf,
    /// Writable, and searched for repositories. The project is one, unless the run is read-only.
    pub searched: BTreeSet<PathBuf>,
    /// Writable, but inspected only if a pointer or a setting leads git there.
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
    pub(super) fn search(&self, passed_over: &[PathBuf]) -> Vec<PathBuf> {
        let is_outermost = |root: &&PathBuf| {
            !self.searched.iter().any(|other| other != *root && root.starts_with(other))
        };
        let passed_over = Vec::from_iter(passed_over.iter().map(|path| self.project.join(path)));
        let mut level = Vec::from_iter(self.searched.iter().filter(is_outermost).cloned());
        let mut places = Vec::new();
        while !level.is_empty() {
            level.retain(|directory| !passed_over.contains(directory));
            let is_wide = level.len() > MOST_ON_ONE_THREAD;
            let list_all = || parallel::map(level, || (), |(), directory| list(directory));
            let listed = if is_wide { parallel::spread(list_all) } else { list_all() };
            level = Vec::new();
            for (place, below) in listed {
                places.extend(place);
                level.extend(below);
            }
        }
        places
    }
}

/// The directory itself if it may be a repository, and the directories in it.
fn list(directory: PathBuf) -> (Option<PathBuf>, Vec<PathBuf>) {
    let (mut is_place, mut below) = (false, Vec::new());
    let listed = fs::read_dir(&directory).and_then(|mut entries| {
        entries.try_for_each(|entry| {
            let entry = entry?;
            is_place |= hints_at_repository(&entry.file_name());
            below.extend(entry.file_type().is_ok_and(|kind| kind.is_dir()).then(|| entry.path()));
            Ok(())
        })
    });
    // Git can enter a directory that cannot be listed.
    let is_closed = listed.is_err_and(|error| error.kind() != ErrorKind::NotADirectory);
    ((is_place || is_closed).then_some(directory), below)
}
