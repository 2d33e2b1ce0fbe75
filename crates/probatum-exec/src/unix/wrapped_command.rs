//! Runs a wrapped command under a reaper process.
//!
//! ```text
//! caller -> [bubblewrap ->] reaper -> command
//! ```

pub(crate) mod reaper;
mod terminal;

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::Shutdown;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::thread;
use std::time::Duration;

use probatum_core::Cancel;
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::{Pid, Signal, kill_process_group};

use self::reaper::{ReaperEvent, ReaperRequest};
use self::terminal::Terminal;
use crate::platform::{Interceptor, WrappedCommandConfinement};
use crate::system::control::STOP;
use crate::system::fd_passing::receive_files;
use crate::system::helper::{OpenExecutable, REAPER, send};
use crate::system::sandbox_init::LaunchSpec;
use crate::{StreamRouting, WrappedCommand, WrappedExit};

/// How long the reaper has to answer a request to stop.
const STOP_TIMEOUT: Duration = Duration::from_secs(10);
const MOST_EVENT_BYTES: u64 = 1 << 20;

impl WrappedCommand {
    /// As [`Self::run`], but what the command has started gets `linger` to end by itself.
    pub fn run_and_linger(
        &self,
        argv: &[String],
        streams: &StreamRouting,
        linger: Duration,
        cancel: &Cancel,
    ) -> io::Result<WrappedExit> {
        let mut terminal = if streams.is_detached() { None } else { Terminal::open() };
        let (program, args) = argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        let (program, args, cwd) = (program.clone(), args.to_vec(), self.project.clone().into());
        let request = ReaperRequest {
            launch: LaunchSpec {
                program,
                args,
                cwd,
                env: self.environment(),
                restrictions: None,
                is_low_priority: false,
            },
            state_dir_guard: self.guard.clone(),
            linger,
            logs_writes: self.write_log.is_some(),
            takes_terminal: terminal.as_mut().is_some_and(Terminal::offer),
            is_detached: streams.is_detached(),
        };
        let (socket, theirs) = UnixStream::pair()?;
        let mut reaper = self.spawn_reaper(theirs, streams)?;
        let exit = send(&socket, &request).and_then(|()| {
            let line = socket.try_clone()?;
            let _stop_on_cancel = cancel.subscribe(move || ask_to_stop(line));
            let _interceptor = self.intercept(&socket)?;
            await_exit(&socket, terminal.as_mut())
        });
        if exit.is_err() {
            let _ = kill_process_group(Pid::from_child(&reaper), Signal::KILL);
        }
        reaper.wait()?;
        exit
    }

    fn intercept(&self, socket: &UnixStream) -> io::Result<Option<Interceptor>> {
        let Some(log) = &self.write_log else { return Ok(None) };
        let listener = receive_files(socket)?.pop().ok_or(io::ErrorKind::InvalidData)?;
        Interceptor::start(listener, None, Some(log.clone()), io::stderr()).map(Some)
    }

    /// The reaper gets its own process group, so that it outlives a signal to the caller's group or to the command's.
    fn spawn_reaper(&self, socket: UnixStream, streams: &StreamRouting) -> io::Result<Child> {
        let binary = OpenExecutable::current()?;
        let mut argv: Vec<OsString> =
            self.guard.iter().flat_map(WrappedCommandConfinement::wrapper).collect();
        argv.extend([binary.path().into(), REAPER.into(), socket.as_raw_fd().to_string().into()]);
        let mut command = Command::new(&argv[0]);
        command.args(&argv[1..]).env_clear().process_group(0);
        streams.connect(&mut command)?;
        #[expect(unsafe_code, reason = "no other thread's child may inherit the socket")]
        // SAFETY: the closure only makes system calls.
        unsafe {
            command.pre_exec(move || {
                fcntl_setfd(&binary.file, FdFlags::empty())?;
                Ok(fcntl_setfd(&socket, FdFlags::empty())?)
            });
        }
        command.spawn()
    }
}

fn ask_to_stop(mut socket: UnixStream) {
    let _ = socket.write(&[STOP]);
    thread::spawn(move || {
        thread::sleep(STOP_TIMEOUT);
        socket.shutdown(Shutdown::Both)
    });
}

fn await_exit(socket: &UnixStream, mut terminal: Option<&mut Terminal>) -> io::Result<WrappedExit> {
    let mut group = None;
    for line in BufReader::new(socket.take(MOST_EVENT_BYTES)).lines().map_while(Result::ok) {
        match serde_json::from_str(&line)? {
            ReaperEvent::Started { pid } => group = Pid::from_raw(pid),
            ReaperEvent::Suspended => {
                if let (Some(terminal), Some(group)) = (&mut terminal, group) {
                    terminal.suspend_with(group);
                }
            }
            ReaperEvent::Ended(exit) => return Ok(exit),
        }
    }
    if let Some(group) = group {
        let _ = kill_process_group(group, Signal::KILL);
    }
    Err(io::Error::other("the process that watched the command was lost, so its effect is unknown"))
}
