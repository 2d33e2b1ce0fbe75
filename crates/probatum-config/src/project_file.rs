//! A project's config file, as the trust prompt shows it.

use std::path::{Path, PathBuf};

/// A project's valid `probatum.yaml`, as it was when it was read.
#[derive(Debug, Clone)]
pub struct ProjectFile {
    pub(crate) path: PathBuf,
    pub(crate) text: String,
    pub(crate) trusted: bool,
    pub(crate) powers: Vec<String>,
}

impl ProjectFile {
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Exactly what was read, so it must be escaped before it reaches a terminal.
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn is_trusted(&self) -> bool {
        self.trusted
    }

    /// What trusting it grants, safe to print. Each line continues "This file will".
    pub fn powers(&self) -> Vec<String> {
        self.powers.clone()
    }
}
