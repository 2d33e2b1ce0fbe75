//! The sandbox's init process, which confines each command, starts it and reaps its processes.

mod reuse_check;

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::thread;

use reuse_check::ReuseCheck;
use rustix::stdio::{dup2_stderr, dup2_stdin, dup2_stdout};
use serde::{Deserialize, Serialize};

use crate::platform::{self, Restrictions};
use crate::system::fd_passing::{receive_exactly, send_files};
use crate::system::helper::{adopt_socket, print_error, receive};
use crate::system::process_tree::{ProcessTree, has_living_children};

const CANNOT_RUN: u8 = 126;
const NOT_FOUND: u8 = 127;

/// The command that the sandbox's init or the reaper is to start.
#[derive(Serialize, Deserialize)]
pub(crate) struct LaunchSpec {
    pub(crate) program: String,
    pub(crate) args: Vec<String>,
    pub(crate) cwd: OsString,
    pub(crate) env: Vec<(OsString, OsString)>,
    pub(crate) restrictions: Option<Restrictions>,
    pub(crate) is_low_priority: bool,
}

/// Runs one command after another, while the sandbox stays unchanged. While one runs, a byte on `parent` asks for it to
/// end. A close means that the supervisor died.
///
/// The first answer to a job says that the sandbox is set up, and carries the seccomp listener if there is one. The
/// second is the exit code.
pub(crate) fn run(parent: RawFd) -> io::Result<u8> {
    let mut parent = adopt_socket(parent)?;
    let (reuse_check, null) =
        (ReuseCheck::watch(), File::options().read(true).write(true).open("/dev/null")?);
    platform::become_helper(c"probatum-stage")?;
    let (mut is_used, mut has_leftovers) = (false, false);
    // `control` is only held open. That keeps the job counted as running, so that nobody observes the project after a
    // lost job whose command can still write.
    while let Ok([stdin, stdout, stderr, control]) = receive_exactly(&parent) {
        let launch = receive(&parent)?;
        if std::mem::replace(&mut is_used, true)
            && (has_leftovers || reuse_check.as_ref().is_none_or(ReuseCheck::has_lost_a_mount))
        {
            break;
        }
        redirect([&stdin, &stdout, &stderr].map(AsFd::as_fd))?;
        let code = match run_command(&launch, &parent)? {
            Ok(code) if !has_living_children() => code,
            Ok(code) | Err(code) => return Ok(code),
        };
        redirect([null.as_fd(); 3])?;
        drop((stdin, stdout, stderr, control));
        std::env::set_current_dir("/")?;
        parent.write_all(&[code])?;
        // Checked now, while no command is alive, so that the next job need not wait for it.
        has_leftovers = reuse_check.as_ref().is_none_or(ReuseCheck::has_leftovers);
    }
    Ok(0)
}

fn redirect([stdin, stdout, stderr]: [BorrowedFd<'_>; 3]) -> io::Result<()> {
    Ok(dup2_stdin(stdin).and(dup2_stdout(stdout)).and(dup2_stderr(stderr))?)
}

/// Returns the exit code once all that the command started has ended, as an error if it could not be started.
fn run_command(launch: &LaunchSpec, parent: &UnixStream) -> io::Result<Result<u8, u8>> {
    std::env::set_current_dir(&launch.cwd).map_err(|error| {
        io::Error::other(format!("cannot enter {}: {error}", launch.cwd.display()))
    })?;

    // Restrictions apply to a thread and its children. The main thread stays outside them, where the command can
    // neither signal nor trace it.
    let confine_and_spawn = move || {
        if launch.is_low_priority {
            rustix::process::nice(10).ok();
        }
        let listener = launch.restrictions.as_ref().map(Restrictions::apply).transpose()?.flatten();
        send_files(parent, listener.as_ref().map(AsFd::as_fd).as_slice())?;
        // With the supervisor gone, the command's calls must fail, and not wait for this copy.
        drop(listener);
        launch.command()?.process_group(0).spawn()
    };
    let tree = ProcessTree::spawn(|| {
        let spawned = thread::scope(|scope| scope.spawn(confine_and_spawn).join());
        spawned.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    });
    match tree {
        Ok(tree) => Ok(Ok(u8::try_from(tree.watch(parent, || Ok(()))?).unwrap_or(u8::MAX))),
        Err(error) => Ok(Err(launch.explain(&error))),
    }
}

impl LaunchSpec {
    pub(crate) fn command(&self) -> io::Result<Command> {
        let mut command = Command::new(self.find_program()?);
        command.arg0(&self.program).args(&self.args).env_clear().envs(self.env.iter().cloned());
        Ok(command)
    }

    /// Says why the command did not start, and returns the exit code that a shell would give.
    pub(crate) fn explain(&self, error: &io::Error) -> u8 {
        let program = &self.program;
        if error.kind() != io::ErrorKind::NotFound {
            print_error(&format!("cannot run {program}: {error}"));
            CANNOT_RUN
        } else if self.find_program().is_ok_and(|path| path.is_file()) {
            print_error(&format!("cannot run {program}: the interpreter that it names is missing"));
            CANNOT_RUN
        } else {
            print_error(&format!("{program}: command not found"));
            NOT_FOUND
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
