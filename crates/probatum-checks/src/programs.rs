//! Finds out, without running anything, whether a check can start.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use probatum_core::{Check, CheckOrigin};
use probatum_exec::HostEnvironment;

use crate::detect::{missing_node_install, missing_python_install};

/// Where a project's commands look for their programs.
#[derive(Clone, Copy)]
pub struct ProgramSearch<'a> {
    pub project: &'a Path,
    /// The user's own directory, where the project is a copy of that.
    pub original: &'a Path,
    pub host: &'a HostEnvironment,
    /// The value of `PATH`.
    pub search_path: Option<&'a OsStr>,
}

#[derive(Debug, thiserror::Error)]
pub enum CannotStart {
    #[error("the check `{check}` runs `{program}`, which does not exist or is not executable; {}", remedy(*origin))]
    Program { check: String, program: String, origin: CheckOrigin },
    #[error("the check `{check}` runs in {}, which is not a directory; correct its `cwd`", cwd.display())]
    Directory { check: String, cwd: PathBuf },
    #[error(
        "the check `{check}` cannot start, since its test runner is not installed. Run `{install}` in {} first, \
         or name another check with --check", directory.display()
    )]
    Runner { check: String, install: String, directory: PathBuf },
}

fn remedy(origin: CheckOrigin) -> &'static str {
    match origin {
        CheckOrigin::Declared => "install it, or correct the check",
        CheckOrigin::Detected => "install it, name another check with --check, or pass --no-check",
    }
}

impl ProgramSearch<'_> {
    pub fn find(&self, program: &str) -> Option<PathBuf> {
        which::which_in(program, self.search_path, self.project).ok()
    }

    /// For a check whose program exists, and would only find that the project's packages are missing.
    pub fn require_installed(&self, check: &Check) -> Result<(), CannotStart> {
        let directory: PathBuf = self.project.join(&check.cwd).components().collect();
        let install = missing_node_install(&check.command, &directory, *self)
            .or_else(|| missing_python_install(&check.command, &directory, *self));
        install.map_or(Ok(()), |install| {
            Err(CannotStart::Runner { check: check.name.clone(), install, directory })
        })
    }

    pub fn require(&self, check: &Check) -> Result<(), CannotStart> {
        let Check { name, cwd, origin, .. } = check;
        let directory = self.project.join(cwd);
        if !directory.is_dir() {
            return Err(CannotStart::Directory { check: name.clone(), cwd: cwd.clone() });
        }
        let program = check.command.first().cloned().unwrap_or_default();
        match which::which_in(&program, self.search_path, directory) {
            Ok(_) => Ok(()),
            Err(_) => Err(CannotStart::Program { check: name.clone(), program, origin: *origin }),
        }
    }
}
