//! Runs a wrapped command under a keeper.
//!
//! ```text
//! caller -> [bubblewrap ->] keeper -> command
//! ```

pub(crate) mod keeper;
mod terminal;

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::Shutdown;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::Duration;

use probatum_core::Cancel;
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::{Pid, Signal, kill_process_group};

use self::keeper::{News, Orders};
use self::terminal::Terminal;
use crate::platform::{Interceptor, Shield};
use crate::system::control::STOP;
use crate::system::helper::{Binary, KEEPER, send};
use crate::system::parcel::receive_files;
use crate::system::stage::Launch;
use crate::{Departure, Guest, Streams};

/// How long a keeper has to answer a request to stop.
const PATIENCE: Duration = Duration::from_secs(10);
const MOST_NEWS_BYTES: u64 = 1 << 20;

impl Guest {
    /// As [`Self::run`], but what the command has started gets `linger` to end by itself.
    pub fn run_and_linger(
        &self,
        argv: &[String],
        streams: &Streams,
        linger: Duration,
        cancel: &Cancel,
    ) -> io::Result<Departure> {
        let mut terminal = match streams {
            Streams::Inherited | Streams::StdoutToStderr => Terminal::open(),
            Streams::Captured(_) | Streams::Piped { .. } => None,
        };
        let orders = Orders {
            launch: self.launch(argv)?,
            shield: self.shield.clone(),
            linger,
            logs_writes: self.write_log.is_some(),
            takes_terminal: terminal.as_mut().is_some_and(Terminal::offer),
            is_detached: matches!(streams, Streams::Captured(_) | Streams::Piped { .. }),
        };
        let (lifeline, theirs) = UnixStream::pair()?;
        let mut keeper = self.spawn_keeper(theirs, streams)?;
        let departure = send(&lifeline, &orders).and_then(|()| {
            let line = lifeline.try_clone()?;
            let _stop_on_cancel = cancel.subscribe(move || ask_to_stop(line));
            let _interceptor = self.intercept(&lifeline)?;
            attend(&lifeline, terminal.as_mut())
        });
        if departure.is_err() {
            let _ = kill_process_group(Pid::from_child(&keeper), Signal::KILL);
        }
        keeper.wait()?;
        departure
    }

    fn intercept(&self, lifeline: &UnixStream) -> io::Result<Option<Interceptor>> {
        let Some(log) = &self.write_log else { return Ok(None) };
        let listener = receive_files(lifeline)?.pop().ok_or(io::ErrorKind::InvalidData)?;
        Interceptor::start(listener, None, Some(log.clone()), io::stderr()).map(Some)
    }

    fn launch(&self, argv: &[String]) -> io::Result<Launch> {
        let (program, args) = argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        Ok(Launch {
            program: program.clone(),
            args: args.to_vec(),
            cwd: self.project.clone().into(),
            env: self.environment(),
            restrictions: None,
        })
    }

    /// In a group of its own, so that it outlives a signal to the caller's group or to the command's.
    fn spawn_keeper(&self, lifeline: UnixStream, streams: &Streams) -> io::Result<Child> {
        let binary = Binary::current()?;
        let mut argv: Vec<OsString> = self.shield.iter().flat_map(Shield::wrapper).collect();
        argv.extend([binary.path().into(), KEEPER.into(), lifeline.as_raw_fd().to_string().into()]);
        let mut command = Command::new(&argv[0]);
        command.args(&argv[1..]).env_clear().process_group(0);
        match streams {
            Streams::Inherited => &mut command,
            Streams::StdoutToStderr => command.stdout(io::stderr()),
            Streams::Captured([stdout, stderr]) => {
                command.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?)
            }
            Streams::Piped { stdin, stdout, stderr } => command
                .stdin(stdin.try_clone()?)
                .stdout(stdout.try_clone()?)
                .stderr(stderr.try_clone()?),
        };
        #[expect(unsafe_code, reason = "no other thread's child may inherit the lifeline")]
        // SAFETY: the closure only makes system calls.
        unsafe {
            command.pre_exec(move || {
                fcntl_setfd(&binary.file, FdFlags::empty())?;
                Ok(fcntl_setfd(&lifeline, FdFlags::empty())?)
            });
        }
        command.spawn()
    }
}

fn ask_to_stop(mut lifeline: UnixStream) {
    let _ = lifeline.write(&[STOP]);
    thread::spawn(move || {
        thread::sleep(PATIENCE);
        lifeline.shutdown(Shutdown::Both)
    });
}

fn attend(lifeline: &UnixStream, mut terminal: Option<&mut Terminal>) -> io::Result<Departure> {
    let mut group = None;
    for line in BufReader::new(lifeline.take(MOST_NEWS_BYTES)).lines().map_while(Result::ok) {
        match serde_json::from_str(&line)? {
            News::Started { pid } => group = Pid::from_raw(pid),
            News::Suspended => {
                if let (Some(terminal), Some(group)) = (&mut terminal, group) {
                    terminal.suspend_with(group);
                }
            }
            News::Ended(departure) => return Ok(departure),
        }
    }
    if let Some(group) = group {
        let _ = kill_process_group(group, Signal::KILL);
    }
    Err(io::Error::other("the process that watched the command was lost, so its effect is unknown"))
}
