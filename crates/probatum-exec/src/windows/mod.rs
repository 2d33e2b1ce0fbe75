//! Processes on Windows, where there is no sandbox. A job is `caller -> supervisor -> command`.
//!
//! `launch` and `launcher` use nothing of Windows, so that their decisions can be tested anywhere.

mod compute_process;
pub(crate) mod control;
mod launch;
mod launcher;
mod process_tree;
mod supervisor;
mod wrapped_command;

use std::path::{Path, PathBuf};
use std::process::Command;

pub use self::compute_process::{Channel, ComputeProcess};
pub use self::supervisor::run_helper;
use crate::{HostEnvironment, Sandbox};

/// No run has a loopback of its own.
#[derive(Debug)]
pub(crate) enum LoopbackLease {}

/// Nothing keeps a wrapped command from the state directory.
#[derive(Clone)]
pub(crate) enum WrappedCommandConfinement {}

impl WrappedCommandConfinement {
    pub(crate) fn choose(_: &HostEnvironment, _: &Path, _: &Path, _: &Path) -> Option<Self> {
        None
    }
}

pub(crate) fn choose(
    _: u8,
    _: Option<PathBuf>,
    host: HostEnvironment,
    _: &Path,
    _: &Path,
) -> Sandbox {
    launcher::sandbox(host, supervisor::spawn)
}

/// A copy of this binary, with only two variables: Windows' own libraries need one, and the search for a program the other.
fn helper(binary: &Path, role: &str) -> Command {
    let mut command = Command::new(binary);
    let needed = [launch::SYSTEM_ROOT, "PATHEXT"].into_iter();
    command
        .arg(role)
        .env_clear()
        .envs(needed.filter_map(|name| Some((name, std::env::var_os(name)?))));
    command
}
