//! This checkout: its places, its files, and the binary that it builds.

use std::env::{self, consts};
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::shell::{Run, cargo, cargo_on_everything, program};

pub(crate) const VERSION: &str = env!("CARGO_PKG_VERSION");

pub(crate) fn root() -> &'static Path {
    let xtask = Path::new(env!("CARGO_MANIFEST_DIR"));
    xtask.parent().unwrap_or(xtask)
}

pub(crate) fn target() -> PathBuf {
    root().join(env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

/// An empty directory in the target directory.
pub(crate) fn fresh(name: &str) -> Result<PathBuf> {
    let directory = target().join(name);
    if directory.exists() {
        fs::remove_dir_all(&directory)?;
    }
    fs::create_dir_all(&directory)?;
    Ok(directory)
}

pub(crate) fn read(path: impl AsRef<Path>) -> Result<String> {
    let path = root().join(path);
    fs::read_to_string(&path).map_err(|error| format!("{}: {error}", path.display()).into())
}

/// The files that git has or would add, and that match one of `patterns`.
pub(crate) fn files(patterns: &[&str]) -> Result<Vec<String>> {
    let listed =
        program("git", &["ls-files", "-z", "--cached", "--others", "--exclude-standard", "--"])
            .args(patterns)
            .read()?;
    Ok(listed.split('\0').filter(|path| root().join(path).is_file()).map(str::to_owned).collect())
}

/// Copies each of [`files`] to the same path below `to`, less `prefix`.
pub(crate) fn copy(patterns: &[&str], prefix: &str, to: &Path) -> Result {
    for file in files(patterns)? {
        let copy = to.join(Path::new(&file).strip_prefix(prefix)?);
        fs::create_dir_all(copy.parent().unwrap_or(to))?;
        fs::copy(root().join(file), copy)?;
    }
    Ok(())
}

/// A debug build. On Linux it is the one that the tests use, so that nothing is built twice.
pub(crate) fn binary() -> Result<PathBuf> {
    match cfg!(target_os = "linux") {
        true => cargo_on_everything("build", &["--bins", "--tests"]).run()?,
        false => cargo(&["build", "--locked", "--package=probatum"]).run()?,
    }
    Ok(target().join(format!("debug/probatum{}", consts::EXE_SUFFIX)))
}

/// What a piece of evidence is about.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Revision {
    pub version: String,
    pub commit: String,
    /// Of the files as they are, committed or not.
    pub tree: String,
}

impl Revision {
    pub(crate) fn current() -> Result<Self> {
        Self::of(root())
    }

    /// Goes through a temporary index, and leaves the real one alone.
    pub(crate) fn of(checkout: &Path) -> Result<Self> {
        let scratch = tempfile::tempdir()?;
        let git = |args| {
            let said = program("git", args)
                .current_dir(checkout)
                .env("GIT_INDEX_FILE", scratch.path().join("index"))
                .read();
            said.map(|said| said.trim().to_owned())
        };
        git(&["read-tree", "HEAD"])?;
        git(&["add", "--all"])?;
        Ok(Self {
            version: VERSION.to_owned(),
            commit: git(&["rev-parse", "HEAD"])?,
            tree: git(&["write-tree"])?,
        })
    }

    pub(crate) fn require_committed(&self) -> Result {
        let committed = program("git", &["rev-parse", "HEAD^{tree}"]).read()?;
        if committed.trim() == self.tree {
            Ok(())
        } else {
            Err("only a commit can be released, and the files differ from it".into())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_revision_has_the_uncommitted_files_and_leaves_the_index_alone() {
        let checkout = tempfile::tempdir().unwrap();
        let (checkout, index) = (checkout.path(), checkout.path().join(".git/index"));
        let shell = |script| program("sh", &["-ec", script]).current_dir(checkout).read().unwrap();
        shell(
            "git init -q; echo out > .gitignore; git add .; git -c user.name=t -c user.email=t@example.com commit -qm start",
        );
        shell("touch staged new out; git add staged");
        let before = fs::read(&index).unwrap();

        let tree = Revision::of(checkout).unwrap().tree;
        let listed =
            program("git", &["ls-tree", "--name-only", &tree]).current_dir(checkout).read();
        assert_eq!(listed.unwrap(), ".gitignore\nnew\nstaged\n");
        assert_eq!(fs::read(&index).unwrap(), before);
    }
}
