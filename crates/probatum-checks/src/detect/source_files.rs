//! The files that detection looks at: a directory's, or a commit's.

use std::fs;
use std::path::{Path, PathBuf};

const LARGEST_FILE_READ: u64 = 1 << 20;

/// Paths are relative to the project.
pub trait SourceFiles {
    /// Where the content of a file lies on disk.
    fn source_of(&self, file: &Path) -> Option<PathBuf>;

    /// The names in a directory, in order, each with whether it is a directory.
    fn list(&self, directory: &Path) -> Vec<(String, bool)>;

    fn has(&self, file: &Path) -> bool {
        self.source_of(file).is_some_and(|source| source.is_file())
    }

    fn read(&self, file: &Path) -> Option<Vec<u8>> {
        let source = self.source_of(file)?;
        source
            .metadata()
            .ok()
            .filter(|found| found.is_file() && found.len() <= LARGEST_FILE_READ)?;
        fs::read(source).ok()
    }
}

impl SourceFiles for PathBuf {
    fn source_of(&self, file: &Path) -> Option<PathBuf> {
        Some(self.join(file))
    }

    fn list(&self, directory: &Path) -> Vec<(String, bool)> {
        let named = |entry: fs::DirEntry| {
            Some((entry.file_name().into_string().ok()?, entry.file_type().ok()?.is_dir()))
        };
        let mut names = Vec::from_iter(
            fs::read_dir(self.join(directory)).into_iter().flatten().flatten().filter_map(named),
        );
        names.sort();
        names
    }
}
