//! The last process before the command: it confines the command, and is its init.

use std::ffi::OsString;
use std::io::{self, Read};
use std::os::fd::{FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags};
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::Signal;
use serde::{Deserialize, Serialize};

use crate::helper::{close_inherited, complain, has_passed, is_ready, poll_until, receive, send};
use crate::platform::{self, Restrictions};
use crate::tree::Tree;

/// How long a command has to tidy up after SIGTERM, as git does with its lock files.
pub(crate) const GRACE: Duration = Duration::from_secs(1);

const CANNOT_RUN: u8 = 126;
const NOT_FOUND: u8 = 127;
pub(crate) const KILLED: u8 = 128 + 9;

/// What the stage is told.
#[derive(Serialize, Deserialize)]
pub(crate) struct Launch {
    pub(crate) program: String,
    pub(crate) args: Vec<String>,
    pub(crate) cwd: OsString,
    pub(crate) env: Vec<(OsString, OsString)>,
    pub(crate) restrictions: Option<Restrictions>,
}

/// The stage's answer: the sandbox stands, and the command comes next.
#[derive(Serialize, Deserialize)]
pub(crate) struct Confined;

/// On `lifeline`, a byte asks for the command to end, and a close means that the supervisor died.
///
/// `control` is only held. While it is, the job counts as running, so that nobody takes stock of a lost job whose
/// command can still write.
pub(crate) fn run(lifeline: RawFd, control: RawFd) -> io::Result<u8> {
    close_inherited(&[lifeline, control])?;
    #[expect(unsafe_code, reason = "only a descriptor's number can pass through bubblewrap")]
    // SAFETY: the supervisor left these open for us, and nothing else here refers to them.
    let (lifeline, control) =
        unsafe { (UnixStream::from_raw_fd(lifeline), OwnedFd::from_raw_fd(control)) };
    fcntl_setfd(&lifeline, FdFlags::CLOEXEC)?;
    fcntl_setfd(&control, FdFlags::CLOEXEC)?;
    platform::become_helper(c"probatum-stage")?;
    let launch: Launch = receive(&lifeline)?;
    std::env::set_current_dir(&launch.cwd).map_err(|error| {
        io::Error::other(format!("cannot enter {}: {error}", launch.cwd.display()))
    })?;

    // Restrictions bind a thread and its children. The main thread stays outside them, where the
    // command can neither signal nor trace it.
    let confine_and_spawn = || {
        if let Some(restrictions) = &launch.restrictions {
            restrictions.apply()?;
        }
        send(&lifeline, &Confined)?;
        launch.command()?.process_group(0).spawn()
    };
    let tree = Tree::grow(|| {
        let spawned = thread::scope(|scope| scope.spawn(confine_and_spawn).join());
        spawned.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    });
    match tree {
        Ok(tree) => watch(&tree, &lifeline),
        Err(error) => Ok(launch.explain(&error)),
    }
}

impl Launch {
    pub(crate) fn command(&self) -> io::Result<Command> {
        let mut command = Command::new(self.find_program()?);
        command.arg0(&self.program).args(&self.args).env_clear().envs(self.env.iter().cloned());
        Ok(command)
    }

    /// Says why the command did not start, and returns the exit code that a shell would give.
    pub(crate) fn explain(&self, error: &io::Error) -> u8 {
        if error.kind() == io::ErrorKind::NotFound {
            complain(&format!("{}: command not found", self.program));
            NOT_FOUND
        } else {
            complain(&format!("cannot run {}: {error}", self.program));
            CANNOT_RUN
        }
    }

    /// The C library's own search would call a missing program forbidden if `PATH` has a private entry.
    fn find_program(&self) -> io::Result<PathBuf> {
        if self.program.contains('/') {
            return Ok(self.program.clone().into());
        }
        let path = self.env.iter().find(|(name, _)| name == "PATH");
        let path = path.map_or("/usr/local/bin:/usr/bin:/bin".as_ref(), |(_, path)| &**path);
        which::which_in(&self.program, Some(path), &self.cwd)
            .map_err(|_| io::ErrorKind::NotFound.into())
    }
}

fn watch(tree: &Tree, mut lifeline: &UnixStream) -> io::Result<u8> {
    let mut deadline = None;
    while !has_passed(deadline) {
        let mut fds = [PollFd::new(&lifeline, PollFlags::IN), tree.poll_fd()];
        poll_until(&mut fds, deadline)?;
        if let Some(code) = tree.reap() {
            return Ok(u8::try_from(code).unwrap_or(u8::MAX));
        }
        if is_ready(&fds[0]) {
            if lifeline.read(&mut [0])? == 0 {
                break;
            }
            tree.signal_group(Signal::TERM);
            deadline = Some(Instant::now() + GRACE);
        }
    }
    Ok(KILLED)
}
