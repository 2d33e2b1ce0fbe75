//! The wrapped command's parent process. It applies the state directory guard, and lets no process outlive the command
//! or the caller.

use std::io::{self, Read};
use std::os::fd::{AsFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Child;
use std::time::Duration;

use rustix::process::{getpid, setsid};
use serde::{Deserialize, Serialize};

use super::terminal;
use crate::WrappedExit;
use crate::platform::{self, WrappedCommandConfinement};
use crate::system::fd_passing::send_files;
use crate::system::helper::{adopt_socket, send};
use crate::system::process_tree::ProcessTree;
use crate::system::sandbox_init::LaunchSpec;

#[derive(Serialize, Deserialize)]
pub(super) struct ReaperRequest {
    pub(super) launch: LaunchSpec,
    pub(super) state_dir_guard: Option<WrappedCommandConfinement>,
    /// The command starts in the terminal's foreground.
    pub(super) takes_terminal: bool,
    /// The command has no terminal at all.
    pub(super) is_detached: bool,
    pub(super) linger: Duration,
    pub(super) logs_writes: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) enum ReaperEvent {
    Started {
        pid: i32,
    },
    Suspended,
    /// The command has ended, and so has all that it started.
    Ended(WrappedExit),
}

/// On `parent`, a byte asks for the command to end, and a close means that the caller died.
pub(crate) fn run(parent: RawFd) -> io::Result<()> {
    let parent = adopt_socket(parent)?;
    platform::become_helper(c"probatum-keeper")?;
    let request = receive_request(&parent)?;
    std::env::set_current_dir(&request.launch.cwd)?;
    request.state_dir_guard.as_ref().map_or(Ok(()), WrappedCommandConfinement::apply)?;
    if request.logs_writes {
        let listener = platform::intercept_wrapped()?;
        send_files(&parent, listener.as_ref().map(AsFd::as_fd).as_slice())?;
    }
    let exit = match ProcessTree::spawn(|| request.spawn()) {
        Ok(tree) => WrappedExit {
            code: watch(&tree, &parent)?,
            left_processes: !tree.empties_within(request.linger)?,
        },
        Err(error) => {
            WrappedExit { code: request.launch.explain(&error).into(), left_processes: false }
        }
    };
    send(&parent, &ReaperEvent::Ended(exit))
}

/// Unbuffered, since a request to stop may follow at once.
fn receive_request(mut parent: &UnixStream) -> io::Result<ReaperRequest> {
    let request = ReaperRequest::deserialize(&mut serde_json::Deserializer::from_reader(parent))?;
    parent.read_exact(&mut [b'\n'])?;
    Ok(request)
}

impl ReaperRequest {
    fn spawn(&self) -> io::Result<Child> {
        let mut command = self.launch.command()?;
        let device = self.takes_terminal.then(terminal::device).transpose()?;
        let is_detached = self.is_detached;
        if !is_detached {
            command.process_group(0);
        }
        #[expect(unsafe_code, reason = "the command must have the terminal before it first reads")]
        // SAFETY: the closure only makes system calls.
        unsafe {
            command.pre_exec(move || {
                if is_detached {
                    setsid()?;
                }
                device.iter().for_each(|device| terminal::give(device, getpid()));
                Ok(())
            });
        }
        command.spawn()
    }
}

fn watch(tree: &ProcessTree, parent: &UnixStream) -> io::Result<i32> {
    let report = |event| send(parent, &event);
    report(ReaperEvent::Started { pid: tree.root.as_raw_pid() })?;
    tree.watch(
        parent,
        || if tree.was_suspended() { report(ReaperEvent::Suspended) } else { Ok(()) },
    )
}
