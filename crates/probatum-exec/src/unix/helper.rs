//! How this binary starts copies of itself, and talks to them.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, Timespec, poll};
use rustix::io::{Errno, FdFlags, fcntl_setfd};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::platform;
use crate::system::wrapped_command::reaper;
use crate::system::{sandbox_init, supervisor};

pub(crate) const SUPERVISOR: &str = "--internal-supervisor";
pub(crate) const SANDBOX_INIT: &str = "--internal-stage";
pub(crate) const PROBE: &str = "--internal-probe";
pub(crate) const REAPER: &str = "--internal-keeper";
pub(crate) const NAMESPACE_HOLDER: &str = "--internal-holder";
pub(crate) const NAMESPACES: &str = "--internal-namespaces";
pub(crate) const STATE_DIR_GUARD_PROBE: &str = "--internal-shield-probe";

/// The exit code of a helper that could not do its own job.
const HELPER_FAILED: u8 = 125;

/// Call this first in `main`. If this process is a helper, does its job and returns its exit code.
pub fn run_helper() -> Option<ExitCode> {
    let mut args = std::env::args_os().skip(1);
    let (role, argument) = (args.next()?, args.next()?);
    let code = match role.to_str()? {
        SUPERVISOR => supervisor::run().map(|()| 0),
        SANDBOX_INIT => sandbox_init::run(argument.to_str()?.parse().ok()?),
        PROBE => platform::attempt_escapes(argument.to_str()?).map(|()| 0),
        REAPER => reaper::run(argument.to_str()?.parse().ok()?).map(|()| 0),
        STATE_DIR_GUARD_PROBE => platform::probe_state_dir_guard(argument.to_str()?).map(|()| 0),
        NAMESPACE_HOLDER => {
            platform::hold_loopback(argument.as_ref(), args.next()?.as_ref()).map(|()| 0)
        }
        NAMESPACES => platform::send_own_namespaces().map(|()| 0),
        _ => return None,
    };
    Some(ExitCode::from(code.unwrap_or_else(|error| {
        print_error(&error.to_string());
        HELPER_FAILED
    })))
}

/// Prints to stderr, which for a helper is its job's log.
pub(crate) fn print_error(message: &str) {
    let _ = writeln!(io::stderr(), "probatum: {message}");
}

/// A program that is held open, so that replacing its file does not change what runs.
pub(crate) struct OpenExecutable {
    pub(crate) file: File,
    name: PathBuf,
}

impl OpenExecutable {
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        Ok(Self { file: File::open(path)?, name: path.to_owned() })
    }

    pub(crate) fn current() -> io::Result<Self> {
        if cfg!(target_os = "linux") {
            Self::open(Path::new("/proc/self/exe"))
        } else {
            Self::open(&std::env::current_exe()?)
        }
    }

    /// Valid in every process that has the open file, whatever its mounts.
    pub(crate) fn path(&self) -> PathBuf {
        if cfg!(target_os = "linux") {
            format!("/proc/self/fd/{}", self.file.as_raw_fd()).into()
        } else {
            self.name.clone()
        }
    }

    /// A helper in `role`, with no environment and no output.
    pub(crate) fn command(&self, role: &str, stdin: impl Into<OwnedFd>) -> Command {
        let mut command = Command::new(self.path());
        command.arg0("probatum").arg(role).env_clear();
        command.stdin(stdin.into()).stdout(Stdio::null()).stderr(Stdio::null());
        command
    }
}

/// Starts a helper, which a thread reaps. `command` is dropped, so that the helper's stdin closes when the helper dies.
pub(crate) fn spawn_detached(mut command: Command) -> io::Result<()> {
    let mut helper = command.spawn()?;
    thread::Builder::new().name("reaper".into()).spawn(move || helper.wait()).map(drop)
}

/// Such a helper calls this first, to leave its parent's session. Returns its stdin.
pub(crate) fn detach() -> io::Result<OwnedFd> {
    close_inherited(&[])?;
    rustix::process::setsid()?;
    io::stdin().as_fd().try_clone_to_owned()
}

/// A helper that may run under bubblewrap calls this first, to take the socket that its parent left open.
#[expect(unsafe_code, reason = "only a descriptor's number can pass through bubblewrap")]
pub(crate) fn adopt_socket(parent: RawFd) -> io::Result<UnixStream> {
    close_inherited(&[parent])?;
    // SAFETY: the parent left this open for us, and nothing else here refers to it.
    let parent = unsafe { UnixStream::from_raw_fd(parent) };
    fcntl_setfd(&parent, FdFlags::CLOEXEC)?;
    Ok(parent)
}

/// Closes what leaked in from the parent, since an open file is a way past any sandbox.
/// Call it before the helper opens anything.
#[expect(unsafe_code, reason = "inherited descriptors have no owner to drop")]
pub(crate) fn close_inherited(keep: &[RawFd]) -> io::Result<()> {
    let names = fs::read_dir("/dev/fd")?.flatten().map(|entry| entry.file_name());
    let open: Vec<RawFd> = names.filter_map(|name| name.to_str()?.parse().ok()).collect();
    for fd in open.into_iter().filter(|&fd| fd > 2 && !keep.contains(&fd)) {
        // SAFETY: the process has one thread and owns no descriptor yet. That of the listing is
        // closed already, and closing it again only fails.
        unsafe { libc::close(fd) };
    }
    Ok(())
}

/// Sends one line of JSON. The two sides take turns, so a reader never reads ahead.
pub(crate) fn send(mut channel: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    channel.write_all(&line)
}

pub(crate) fn receive<T: DeserializeOwned>(channel: &UnixStream) -> io::Result<T> {
    let mut line = Vec::new();
    if BufReader::new(channel).read_until(b'\n', &mut line)? == 0 {
        return Err(io::Error::other("a helper process ended before it answered"));
    }
    Ok(serde_json::from_slice(&line)?)
}

/// Reads one byte without buffering, since another message may follow at once.
pub(crate) fn receive_byte(mut channel: &UnixStream) -> io::Result<u8> {
    let mut byte = [0];
    channel.read_exact(&mut byte).map(|()| byte[0])
}

/// Two connected sockets. Reads and writes on the first fail after `timeout`.
pub(crate) fn timed_socket_pair(timeout: Duration) -> io::Result<(UnixStream, UnixStream)> {
    let (ours, theirs) = UnixStream::pair()?;
    ours.set_read_timeout(Some(timeout))?;
    ours.set_write_timeout(Some(timeout))?;
    Ok((ours, theirs))
}

/// Blocks until one of `fds` is ready, a signal arrives or `deadline` passes.
pub(crate) fn poll_until(fds: &mut [PollFd<'_>], deadline: Option<Instant>) -> io::Result<()> {
    let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
    match poll(fds, left.and_then(|left| Timespec::try_from(left).ok()).as_ref()) {
        Ok(_) | Err(Errno::INTR) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

pub(crate) fn is_ready(fd: &PollFd<'_>) -> bool {
    !fd.revents().is_empty()
}

pub(crate) fn has_passed(deadline: Option<Instant>) -> bool {
    deadline.is_some_and(|deadline| Instant::now() >= deadline)
}
