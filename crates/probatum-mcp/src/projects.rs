//! The directories that the owner named.

use std::path::{Path, PathBuf};

use probatum_core::Digest;
use serde::Serialize;

/// The `client_id` of the machine that the server itself runs on.
pub(crate) const LOCAL: &str = "local";

#[derive(Debug, Clone, Serialize)]
pub(crate) struct Project {
    /// The directory's name, or its ref where another has that name too.
    project: String,
    project_ref: String,
    client_id: &'static str,
    #[serde(rename = "path")]
    shown: String,
    #[serde(skip)]
    pub root: PathBuf,
}

#[derive(Serialize)]
pub(crate) struct Projects(Vec<Project>);

impl Projects {
    /// `roots` are absolute, with every link resolved.
    pub(crate) fn new(mut roots: Vec<PathBuf>) -> Self {
        roots.sort();
        roots.dedup();
        let project = |root: &PathBuf| {
            let project_ref =
                format!("ref_{:.12}", Digest::of(root.as_os_str().as_encoded_bytes()));
            let is_unique =
                roots.iter().filter(|other| other.file_name() == root.file_name()).count() == 1;
            let name = root
                .file_name()
                .filter(|_| is_unique)
                .map(|name| name.to_string_lossy().into_owned());
            Project {
                project: name.unwrap_or_else(|| project_ref.clone()),
                project_ref,
                client_id: LOCAL,
                shown: root.to_string_lossy().into_owned(),
                root: root.clone(),
            }
        };
        Self(roots.iter().map(project).collect())
    }

    pub(crate) fn named(&self, name: &str) -> Option<&Project> {
        let by_ref = self.0.iter().find(|known| known.project_ref == name);
        by_ref.or_else(|| self.0.iter().find(|known| known.project == name))
    }

    /// The innermost project that `directory` lies in.
    pub(crate) fn holding(&self, directory: &Path) -> Option<&Project> {
        self.0.iter().rfind(|known| directory.starts_with(&known.root))
    }

    /// Where `path` leads, if that is a directory in one of the projects.
    pub(crate) fn enter(&self, path: &Path) -> Option<PathBuf> {
        let directory = Some(path).filter(|path| path.is_absolute())?.canonicalize().ok()?;
        (directory.is_dir() && self.holding(&directory).is_some()).then_some(directory)
    }
}
