//! Finds out, without running anything, whether a check can start.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use probatum_core::{Check, CheckOrigin};

/// Where a project's commands look for their programs.
#[derive(Debug, Clone, Copy)]
pub struct ProgramSearch<'a> {
    pub project: &'a Path,
    /// The value of `PATH`.
    pub search_path: Option<&'a OsStr>,
}

#[derive(Debug, thiserror::Error)]
pub enum MissingProgramOrDirectory {
    #[error("the check `{check}` runs `{program}`, which does not exist or is not executable; {}", remedy(*origin))]
    Program { check: String, program: String, origin: CheckOrigin },
    #[error("the check `{check}` runs in {}, which is not a directory; correct its `cwd`", cwd.display())]
    Directory { check: String, cwd: PathBuf },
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

    pub fn require(&self, check: &Check) -> Result<(), MissingProgramOrDirectory> {
        let Check { name, cwd, origin, .. } = check;
        let directory = self.project.join(cwd);
        if !directory.is_dir() {
            return Err(MissingProgramOrDirectory::Directory {
                check: name.clone(),
                cwd: cwd.clone(),
            });
        }
        let program = check.command.first().cloned().unwrap_or_default();
        match which::which_in(&program, self.search_path, directory) {
            Ok(_) => Ok(()),
            Err(_) => Err(MissingProgramOrDirectory::Program {
                check: name.clone(),
                program,
                origin: *origin,
            }),
        }
    }
}
