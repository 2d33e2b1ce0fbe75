//! Finds where in a project packages are declared.

use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};

pub(super) const CARGO: &str = "Cargo.toml";
pub(super) const NPM: &str = "package.json";

const MOST_DIRECTORIES: usize = 1000;
const NEVER_SOURCE: [&str; 2] = ["node_modules", "target"];

/// The directories that held a manifest when the run's first job started.
#[derive(Debug)]
pub(super) struct ManifestDirectories(Vec<PathBuf>);

impl ManifestDirectories {
    /// Looks at the shallowest directories first.
    pub(super) fn find(project: &Path) -> Self {
        let (mut found, mut pending) = (Vec::new(), VecDeque::from([project.to_owned()]));
        for _ in 0..MOST_DIRECTORIES {
            let Some(dir) = pending.pop_front() else { break };
            for entry in fs::read_dir(&dir).into_iter().flatten().flatten() {
                let name = entry.file_name();
                let name = name.to_string_lossy();
                if [CARGO, NPM].contains(&&*name) {
                    found.push(dir.clone());
                } else if entry.file_type().is_ok_and(|kind| kind.is_dir())
                    && !name.starts_with('.')
                    && !NEVER_SOURCE.contains(&&*name)
                    && pending.len() < MOST_DIRECTORIES
                {
                    pending.push_back(entry.path());
                }
            }
        }
        Self(found)
    }

    /// The files called `name` in those directories, and in and above `cwd`.
    pub(super) fn named<'a>(&'a self, name: &str, cwd: &'a Path) -> impl Iterator<Item = PathBuf> {
        let dirs = self.0.iter().map(PathBuf::as_path).chain(cwd.ancestors());
        dirs.map(move |dir| dir.join(name)).filter(|path| path.is_file())
    }
}
