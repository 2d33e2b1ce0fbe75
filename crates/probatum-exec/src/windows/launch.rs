//! Finds the program of a command.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::{Deserialize, Serialize};

use crate::StartError;

pub(super) const SYSTEM_ROOT: &str = "SystemRoot";
const BASH: &str = "bash.exe";
/// Git's bash splits its command line by rules of its own, which would change a script's backslashes.
const SCRIPT: &str = "PROBATUM_SCRIPT";
const RUN_SCRIPT: &str = r#"export -n PROBATUM_SCRIPT; eval "$PROBATUM_SCRIPT""#;

type Variables = [(OsString, OsString)];

#[derive(Serialize, Deserialize)]
pub(super) struct LaunchSpec {
    pub(super) program: OsString,
    pub(super) args: Vec<String>,
    pub(super) cwd: OsString,
    pub(super) env: Vec<(OsString, OsString)>,
}

impl LaunchSpec {
    /// Policy has read a script as bash does, so no other shell may run it.
    pub(super) fn new(
        argv: &[String],
        cwd: &Path,
        mut env: Vec<(OsString, OsString)>,
    ) -> Result<Self, StartError> {
        let (program, args) = argv.split_first().ok_or(StartError::EmptyCommand)?;
        let (mut program, mut args) = (OsString::from(program), args.to_vec());
        if program == "bash" {
            program = find_bash(&env).ok_or(StartError::NoBash)?.into();
            if let [flag, end, script] = args.as_mut_slice()
                && flag == "-c"
                && end == "--"
            {
                env.push((SCRIPT.into(), std::mem::replace(script, RUN_SCRIPT.into()).into()));
            }
        }
        Ok(Self { program, args, cwd: cwd.into(), env })
    }

    /// Windows' own search knows only `.exe`, and so would miss `npm.cmd`.
    pub(super) fn command(&self) -> io::Result<Command> {
        let program = which::which_in(&self.program, variable(&self.env, "PATH"), &self.cwd);
        let mut command = Command::new(program.map_err(|_| io::ErrorKind::NotFound)?);
        command.args(&self.args).current_dir(&self.cwd).env_clear().envs(self.env.iter().cloned());
        Ok(command)
    }

    /// Why the command did not start, as a line for its stderr, and the exit code that a shell would give.
    pub(super) fn explain(&self, error: &io::Error) -> (String, i32) {
        let program = self.program.display();
        match error.kind() {
            io::ErrorKind::NotFound => (format!("probatum: {program}: command not found\n"), 127),
            _ => (format!("probatum: cannot run {program}: {error}\n"), 126),
        }
    }
}

/// A `bash.exe` on `PATH`, or else that of Git for Windows, which puts only its `cmd` directory there.
pub(super) fn find_bash(env: &Variables) -> Option<PathBuf> {
    let dirs = std::env::split_paths(variable(env, "PATH")?);
    let dirs = Vec::from_iter(dirs.filter(|dir| dir.is_absolute() && !is_windows_own(dir)));
    let of_git = dirs.iter().filter(|dir| dir.join("git.exe").is_file());
    let of_git = of_git.map(|dir| dir.with_file_name("bin").join(BASH));
    dirs.iter().map(|dir| dir.join(BASH)).chain(of_git).find(|bash| bash.is_file())
}

/// A `bash.exe` there starts WSL, which has other paths and programs, and whose processes no job object holds.
fn is_windows_own(dir: &Path) -> bool {
    let name = dir.file_name().unwrap_or_default();
    ["System32", "Sysnative", "WindowsApps"].iter().any(|own| name.eq_ignore_ascii_case(own))
}

fn variable<'a>(env: &'a Variables, name: &str) -> Option<&'a OsStr> {
    env.iter().rfind(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_os_str())
}
