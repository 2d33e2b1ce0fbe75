//! Starts the programs that the tasks use.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::Result;
use crate::repository::root;

/// Without this variable, `probatum-exec` leaves out its tests that need other programs.
pub(crate) const ALL_TESTS: &str = "PROBATUM_ALL_TESTS";

pub(crate) trait Run {
    /// Fails unless the program exits 0.
    fn run(&mut self) -> Result;

    /// As [`Self::run`], and returns its standard output.
    fn read(&mut self) -> Result<String>;
}

impl Run for Command {
    fn run(&mut self) -> Result {
        self.stdout(Stdio::inherit());
        finish(self).map(drop)
    }

    fn read(&mut self) -> Result<String> {
        finish(self.stdout(Stdio::piped()))
    }
}

fn finish(command: &mut Command) -> Result<String> {
    let words = [command.get_program()].into_iter().chain(command.get_args().take(4));
    let name = words.map(OsStr::to_string_lossy).collect::<Vec<_>>().join(" ");
    let output = command.stderr(Stdio::inherit()).output().map_err(|error| {
        format!(
            "`{name}` cannot be started: {error}; `cargo xtask test` installs what the gates need"
        )
    })?;
    let said = String::from_utf8(output.stdout)?;
    if output.status.success() {
        Ok(said)
    } else {
        Err(format!("`{name}` failed\n{said}").trim_end().into())
    }
}

/// At the repository's root.
pub(crate) fn program(name: impl AsRef<OsStr>, args: &[&str]) -> Command {
    let mut command = Command::new(name);
    command.args(args).current_dir(root());
    // `cargo run` sets these for xtask itself. A build script that watches one would be run again.
    for (name, _) in env::vars_os() {
        if name.to_str().is_some_and(|name| {
            name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")
        }) {
            command.env_remove(name);
        }
    }
    command
}

pub(crate) fn cargo(args: &[&str]) -> Command {
    program(env!("CARGO"), args)
}

/// On every crate and with every feature, as the README's test command is, so that all share one build.
pub(crate) fn cargo_on_everything(command: &str, args: &[&str]) -> Command {
    let mut cargo =
        cargo(&[&[command, "--locked", "--workspace", "--features=all-tests"], args].concat());
    cargo.env(ALL_TESTS, "1");
    cargo
}

/// What `scripts/install/gate-tools.sh` has installed, or else what the `PATH` has.
pub(crate) fn tool_path(name: &str) -> PathBuf {
    let installed = env::home_dir().unwrap_or_default().join(".cache/probatum-gate-tools");
    let places = [
        installed.join("programs/bin"),
        installed.join("python/bin"),
        root().join("sdk/typescript/node_modules/.bin"),
    ];
    places
        .into_iter()
        .map(|place| place.join(name))
        .find(|path| path.exists())
        .unwrap_or(name.into())
}

pub(crate) fn tool(name: &str, args: &[&str]) -> Command {
    program(tool_path(name), args)
}

/// In `project`, with no key and none of the user's settings. Its home and its state are in `scratch`.
pub(crate) fn isolated(name: impl AsRef<OsStr>, scratch: &Path, project: &Path) -> Command {
    let mut command = Command::new(name);
    let needed = ["PATH", "SystemRoot", "PYENV_ROOT"]
        .into_iter()
        .filter_map(|name| Some((name, env::var_os(name)?)));
    command.env_clear().envs(needed).current_dir(project).stdin(Stdio::null());
    command.env("HOME", scratch.join("home")).env("PROBATUM_HOME", scratch.join("state"));
    command.envs(["TMPDIR", "TEMP"].map(|name| (name, scratch)));
    command
}
