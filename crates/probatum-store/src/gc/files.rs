//! Measures and removes what runs keep outside the database.

use std::path::{Path, PathBuf};
use std::{fs, io};

use probatum_core::RunId;
use probatum_os::{owner, set_mode};
use walkdir::WalkDir;

use crate::database::RUNS;
use crate::{Store, StoreError};

impl Store {
    /// Removes the directories of the runs that the database no longer has. One failure stops none of the others.
    pub(super) fn remove_stray_directories(
        &self,
        elsewhere: &dyn Fn(RunId) -> Vec<PathBuf>,
    ) -> Result<(), StoreError> {
        let user = owner(&self.directory().metadata().map_err(|error| self.unusable(error))?);
        // Anyone can put a link, or a directory of their own, under a run's name in a shared place.
        let is_ours = |path: &PathBuf| {
            path.symlink_metadata().is_ok_and(|found| found.is_dir() && owner(&found) == user)
        };
        let entries = fs::read_dir(self.directory().join(RUNS)).into_iter().flatten().flatten();
        let mut outcome = Ok(());
        for run in entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()) {
            if !self.has_run(run)? && !self.is_owned(run) {
                // Its own directory goes last, since that is how the next collection would find the others.
                let paths = elsewhere(run).into_iter().chain([self.run_directory(run)]);
                outcome = outcome.and(paths.filter(is_ours).try_for_each(remove));
            }
        }
        outcome
    }
}

pub(super) fn bytes_below(directory: &Path) -> u64 {
    let found =
        WalkDir::new(directory).into_iter().flatten().filter_map(|entry| entry.metadata().ok());
    found.filter(fs::Metadata::is_file).map(|file| file.len()).sum()
}

pub(super) fn remove(path: PathBuf) -> Result<(), StoreError> {
    let removed = fs::remove_dir_all(&path).or_else(|_| remove_read_only(&path));
    removed.map_err(|source| StoreError::Unremovable { path, source })
}

/// Some tools, such as Go, leave directories that even their owner may not write to.
fn remove_read_only(path: &Path) -> io::Result<()> {
    let entries = WalkDir::new(path).into_iter().flatten();
    entries.filter(|it| it.file_type().is_dir()).try_for_each(|it| set_mode(it.path(), 0o700))?;
    fs::remove_dir_all(path)
}
