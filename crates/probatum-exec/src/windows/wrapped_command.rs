//! Runs a wrapped command. It needs no reaper, since its job object ends with the caller.

use std::io::{self, Write};
use std::thread;
use std::time::Duration;

use probatum_core::Cancel;
use windows_sys::Win32::System::Threading::CREATE_NO_WINDOW;

use super::control::POLL_INTERVAL;
use super::launch::LaunchSpec;
use super::process_tree::ProcessTree;
use crate::{StreamRouting, WrappedCommand, WrappedExit};

impl WrappedCommand {
    /// As [`Self::run`], but what the command has started gets `linger` to end by itself.
    pub fn run_and_linger(
        &self,
        argv: &[String],
        streams: &StreamRouting,
        linger: Duration,
        cancel: &Cancel,
    ) -> io::Result<WrappedExit> {
        let launch =
            LaunchSpec::new(argv, &self.project, self.environment()).map_err(io::Error::other)?;
        let spawned = launch.command().and_then(|mut command| {
            streams.connect(&mut command)?;
            ProcessTree::spawn(command, if streams.is_detached() { CREATE_NO_WINDOW } else { 0 })
        });
        let (tree, mut root) = match spawned {
            Ok(spawned) => spawned,
            Err(error) => {
                let (message, code) = launch.explain(&error);
                let _ = streams.print_error(message.as_bytes());
                return Ok(WrappedExit { code, left_processes: false });
            }
        };
        let code = loop {
            if let Some(code) = root.try_wait()?.and_then(|status| status.code()) {
                break code;
            }
            if cancel.raised().is_some() {
                tree.kill()?;
            }
            thread::sleep(POLL_INTERVAL);
        };
        let left_processes = !tree.empties_within(linger)?;
        tree.kill().map(|()| WrappedExit { code, left_processes })
    }
}

impl StreamRouting {
    fn print_error(&self, message: &[u8]) -> io::Result<()> {
        match self {
            Self::Inherited | Self::StdoutToStderr => io::stderr().write_all(message),
            Self::Captured([_, stderr]) => stderr.try_clone()?.write_all(message),
            Self::Piped { stderr, .. } => stderr.try_clone()?.write_all(message),
        }
    }
}
