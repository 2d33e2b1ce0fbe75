//! A job that works on other files than the project's, and leaves those as they are.

use std::path::{Path, PathBuf};

/// What a sandbox can do for a view.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ViewSupport {
    /// The job works in the view's own directory, and cannot read the project.
    Elsewhere,
    /// The view takes the project's place, so absolute paths and build caches stay valid.
    InPlace,
    /// As `InPlace`, and the project's directories can lie under a writable layer, so that they need no copy.
    Layered,
}

/// Each list holds paths in the project.
#[derive(Debug, Clone, Default)]
pub struct View {
    /// Holds the view's files.
    pub files: PathBuf,
    /// The project's own, which the job can read.
    pub shared: Vec<PathBuf>,
    /// The project's own, with the job's writes going to a layer.
    pub layered: Vec<PathBuf>,
    /// Holds the two directories that each layer takes.
    pub layers: PathBuf,
    /// The job can write nothing that outlasts the view, not even a package cache.
    pub is_sealed: bool,
}

impl View {
    /// The directory that takes the writes to the `index`th layered path, and the one that the kernel works in.
    pub fn layer(&self, index: usize) -> [PathBuf; 2] {
        ["upper", "work"].map(|name| self.layers.join(format!("{name}-{index}")))
    }

    /// Whether `path` shows the project's own files.
    pub fn borrows(&self, path: &Path) -> bool {
        self.shared.iter().chain(&self.layered).any(|borrowed| path.starts_with(borrowed))
    }
}
