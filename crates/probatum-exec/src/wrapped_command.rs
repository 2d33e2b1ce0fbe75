//! A wrapped command, which has all of its user's access except to the state directory.
//!
//! Unlike a job, it stays in the caller's session, and ends when the caller does.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, PipeReader, PipeWriter};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use probatum_core::Cancel;
use probatum_writelog::WriteLogSpec;
use serde::{Deserialize, Serialize};

use crate::HostEnvironment;
use crate::system::WrappedCommandConfinement;

const SIGNING_KEY: &str = "PROBATUM_SIGNING_KEY";

pub enum StreamRouting {
    /// The caller's own, and its terminal.
    Inherited,
    /// The same, but the caller's stdout is kept clear.
    StdoutToStderr,
    /// No input and no terminal. The standard output and error go to these files.
    Captured([File; 2]),
    /// No terminal.
    Piped { stdin: PipeReader, stdout: PipeWriter, stderr: PipeWriter },
}

impl StreamRouting {
    /// Whether the command has no terminal.
    pub(crate) fn is_detached(&self) -> bool {
        matches!(self, Self::Captured(_) | Self::Piped { .. })
    }

    pub(crate) fn connect<'a>(&self, command: &'a mut Command) -> io::Result<&'a mut Command> {
        Ok(match self {
            Self::Inherited => command,
            Self::StdoutToStderr => command.stdout(io::stderr()),
            Self::Captured([stdout, stderr]) => {
                command.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?)
            }
            Self::Piped { stdin, stdout, stderr } => command
                .stdin(stdin.try_clone()?)
                .stdout(stdout.try_clone()?)
                .stderr(stderr.try_clone()?),
        })
    }
}

#[derive(Serialize, Deserialize)]
pub struct WrappedExit {
    /// Its exit code, or 128 plus its signal.
    pub code: i32,
    /// Something that it started had to be killed after it.
    pub left_processes: bool,
}

/// Runs wrapped commands in one project.
#[derive(Clone)]
pub struct WrappedCommand {
    pub(crate) host: HostEnvironment,
    pub(crate) project: PathBuf,
    pub(crate) guard: Option<WrappedCommandConfinement>,
    #[cfg_attr(windows, expect(dead_code, reason = "no write is intercepted there"))]
    pub(crate) write_log: Option<WriteLogSpec>,
}

impl WrappedCommand {
    /// Tries bubblewrap, then Landlock. Each runs a real command against a decoy under `scratch`.
    pub fn probe(host: HostEnvironment, project: &Path, state: &Path, scratch: &Path) -> Self {
        let guard = WrappedCommandConfinement::choose(&host, project, state, scratch);
        Self { host, project: project.to_owned(), guard, write_log: None }
    }

    /// For a program of the user's that belongs to no run, and so gets no guard on the state directory.
    pub fn unguarded(host: HostEnvironment, directory: &Path) -> Self {
        Self { host, project: directory.to_owned(), guard: None, write_log: None }
    }

    pub fn hides_state_dir(&self) -> bool {
        self.guard.is_some()
    }

    /// Intercepts the command's writes. That needs a state directory guard, and a probe that showed interception to
    /// work here.
    #[must_use]
    pub fn logging_to(&self, write_log: Option<WriteLogSpec>) -> Self {
        Self { write_log, ..self.clone() }
    }

    /// Returns the command's exit code, or 128 plus its signal, once all that it started has ended.
    /// After an error, some of that may still be running.
    pub fn run(
        &self,
        argv: &[String],
        streams: &StreamRouting,
        cancel: &Cancel,
    ) -> io::Result<i32> {
        Ok(self.run_and_linger(argv, streams, Duration::ZERO, cancel)?.code)
    }

    pub(crate) fn environment(&self) -> Vec<(OsString, OsString)> {
        let is_passed = |name: &str| {
            ![SIGNING_KEY, "PWD"].contains(&name) && !probatum_fault::is_armed_by(name)
        };
        let mut env = self.host.env.clone();
        env.retain(|(name, _)| is_passed(&name.to_string_lossy()));
        env.push(("PWD".into(), self.project.clone().into()));
        env
    }
}
