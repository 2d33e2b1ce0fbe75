//! The process that owns a sandbox, and each job in it: its tree, deadline, logs and exit status.
//!
//! Its stdin is a socket to the caller.

mod streams;

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, SyncSender};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use probatum_core::Secrets;
use probatum_writelog::LogTerms;
use rustix::event::{PollFd, PollFlags};
use rustix::io::{FdFlags, fcntl_setfd};
use serde::{Deserialize, Serialize};
use streams::Output;

use crate::job_dir::{HEARTBEAT, JobDir};
use crate::limits::Allowance;
use crate::platform::{Cgroup, Interceptor, Meter};
use crate::system::control::{CLOSE_INPUT, STOP};
use crate::system::helper::{
    Binary, STAGE, close_inherited, has_passed, is_ready, patient_channel, poll_until, receive,
    receive_byte, send,
};
use crate::system::parcel::{receive_files, send_files};
use crate::system::stage::{GRACE, Launch};
use crate::system::tree::Tree;
use crate::{Ending, Exit, Stream, platform};

/// How long a sandbox may take to be set up.
pub(crate) const SETUP_PATIENCE: Duration = Duration::from_secs(20);
/// A sandbox holds processes and mounts, and beside so long a pause a new one costs nothing.
const LONGEST_IDLE: Duration = Duration::from_secs(30);
const MOST_UNSYNCED_JOBS: usize = 16;

/// What the supervisor is told. It holds secrets, so it never touches the disk or a command line.
#[derive(Serialize, Deserialize)]
pub(crate) struct Assignment {
    pub(crate) dir: OsString,
    /// The program and arguments that the stage runs under, if any. Only the first job's count.
    pub(crate) wrapper: Vec<OsString>,
    pub(crate) launch: Launch,
    pub(crate) timeout: Duration,
    pub(crate) interactive: bool,
    pub(crate) input: Option<String>,
    pub(crate) secrets: Secrets,
    pub(crate) allowance: Allowance,
    pub(crate) write_log: Option<LogTerms>,
}

/// The supervisor's first answer to an assignment. Until it is sent, nothing has been done.
pub(crate) const TAKEN: u8 = b't';

/// Its second answer is either that the command is starting, or this.
#[derive(Serialize, Deserialize)]
pub(crate) enum Refusal {
    /// Another supervisor can take the job, as soon as this one has gone.
    Spoilt,
    Failed(String),
}

impl From<io::Error> for Refusal {
    fn from(error: io::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

pub(crate) fn run() -> io::Result<()> {
    close_inherited(&[])?;
    rustix::process::setsid()?;
    let caller = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let lease = platform::take_lease(&caller);
    platform::yield_memory();
    platform::become_helper(c"probatum-job")?;
    caller.set_read_timeout(Some(LONGEST_IDLE))?;
    let (unsynced, records) = mpsc::sync_channel::<Vec<File>>(MOST_UNSYNCED_JOBS);
    thread::scope(|scope| {
        // Waiters are awake already. If the power fails before this is done, the job is merely lost.
        scope.spawn(|| records.into_iter().flatten().for_each(|file| drop(file.sync_all())));
        serve(&caller, lease.as_ref().err(), unsynced)
    })
}

/// Takes jobs for as long as each ends by itself, and the caller has another.
fn serve(
    mut caller: &UnixStream,
    lease_error: Option<&io::Error>,
    unsynced: SyncSender<Vec<File>>,
) -> io::Result<()> {
    let mut standing = None;
    loop {
        let mut files = receive_files(caller)?.into_iter();
        let control = File::from(files.next().ok_or(io::ErrorKind::InvalidData)?);
        let pipes = files.next().zip(files.next());
        let assignment: Assignment = receive(caller)?;
        let dir = JobDir(assignment.dir.clone().into());
        // The job goes on even if the caller has died by now.
        let _ = caller.write(&[TAKEN]);
        let job = match lease_error {
            None => Supervised::start(standing.take(), &dir, &control, pipes, &assignment),
            Some(error) => Err(Refusal::Failed(format!("cannot join the run's loopback: {error}"))),
        };
        probatum_fault::point("supervisor.started");
        let _ = send(caller, &job.as_ref().map(drop));
        probatum_fault::point("supervisor.answered");
        let Ok(job) = job else { return Ok(()) };
        let finished = job.finish(&dir, &control);
        probatum_fault::point("supervisor.recorded");
        dir.remove_pipes();
        drop(control);
        let (stage, files) = finished?;
        let _ = unsynced.send(files);
        standing = stage;
        if standing.is_none() {
            return Ok(());
        }
    }
}

/// The sandbox, with the process in it that starts each command.
struct Stage {
    tree: Tree,
    lifeline: UnixStream,
    /// Dropped after the tree, since it must be empty by then.
    cgroup: Option<Cgroup>,
}

impl Stage {
    fn spawn(assignment: &Assignment, stderr: PipeWriter) -> io::Result<Self> {
        let Assignment { wrapper, allowance, .. } = assignment;
        platform::bound_forks(allowance.limits);
        let cgroup = Cgroup::if_delegated(allowance.limits);
        let (lifeline, theirs) = patient_channel(SETUP_PATIENCE)?;
        let spawn = move || {
            let binary = Binary::current()?;
            fcntl_setfd(&binary.file, FdFlags::empty())?;
            fcntl_setfd(&theirs, FdFlags::empty())?;
            let own = [binary.path().into(), STAGE.into(), theirs.as_raw_fd().to_string().into()];
            let argv = [&wrapper[..], &own].concat();
            let mut stage = Command::new(&argv[0]);
            stage.args(&argv[1..]).stdin(Stdio::null()).stdout(Stdio::null()).stderr(stderr);
            stage.env_clear().process_group(0).spawn()
        };
        let tree = Tree::grow(|| match &cgroup {
            Some(cgroup) => cgroup.holding(spawn),
            None => spawn(),
        })?;
        Ok(Self { tree, lifeline, cgroup })
    }
}

struct Supervised {
    stage: Stage,
    /// Dropped after the stage, so that the command has ended before its log does.
    interceptor: Option<Interceptor>,
    /// The stage has reported the command's end, and waits for another.
    is_vacant: bool,
    outputs: [Output; 2],
    open_input: Option<File>,
    /// The pipe that the caller reads the command's output from, if there is one.
    callers_pipe: Option<OwnedFd>,
    meter: Meter,
    /// The job's directory, which is touched for as long as the job is watched.
    pulse: File,
    started: Instant,
    timeout: Duration,
}

impl Supervised {
    fn start(
        stage: Option<Stage>,
        dir: &JobDir,
        control: &File,
        pipes: Option<(OwnedFd, OwnedFd)>,
        assignment: &Assignment,
    ) -> Result<Self, Refusal> {
        let (stdin, callers_pipe) = pipes.unzip();
        let (stdin, open_input) =
            stdin.map_or_else(|| streams::input(dir, assignment), |stdin| Ok((stdin, None)))?;
        let ((stdout, stdout_sink), (stderr, stderr_sink)) = (io::pipe()?, io::pipe()?);
        let outputs = [
            Output::new(stdout, dir, Stream::Stdout, &assignment.secrets)?,
            Output::new(stderr.try_clone()?, dir, Stream::Stderr, &assignment.secrets)?,
        ];
        let (pulse, is_used) = (File::open(&dir.0)?, stage.is_some());
        let stage = stage.map_or_else(|| Stage::spawn(assignment, stderr_sink.try_clone()?), Ok)?;
        let meter = Meter::start(&assignment.allowance);
        let output = callers_pipe.as_ref().map_or(stdout_sink.as_fd(), AsFd::as_fd);
        let files = [stdin.as_fd(), output, stderr_sink.as_fd(), control.as_fd()];
        let sent = send_files(&stage.lifeline, &files)
            .and_then(|()| send(&stage.lifeline, &assignment.launch));
        drop((stdin, stdout_sink));
        match sent.and_then(|()| receive_files(&stage.lifeline)) {
            Ok(mut listener) => {
                let log = assignment.write_log.clone();
                let restrictions = assignment.launch.restrictions.as_ref();
                let interceptor = listener
                    .pop()
                    .map(|listener| Interceptor::start(listener, restrictions, log, stderr_sink));
                Ok(Self {
                    stage,
                    interceptor: interceptor.transpose()?,
                    is_vacant: false,
                    outputs,
                    open_input,
                    callers_pipe,
                    meter,
                    pulse,
                    started: Instant::now(),
                    timeout: assignment.timeout,
                })
            }
            // Also where it has died or failed, which a new one will explain.
            Err(_) if is_used => Err(Refusal::Spoilt),
            Err(_) => {
                drop(stderr_sink);
                Err(setup_failure(stage.tree, stderr).into())
            }
        }
    }

    /// Sees the job to its end and records it. Returns the stage if that can take another, and the record's files.
    fn finish(mut self, dir: &JobDir, control: &File) -> io::Result<(Option<Stage>, Vec<File>)> {
        let ending = self.watch(control)?;
        let reached = match ending {
            Ending::OverLimit(reached) => Some(reached),
            _ => self.stage.cgroup.as_ref().and_then(Cgroup::limit_reached),
        };
        let is_sound = self.is_vacant && reached.is_none() && matches!(ending, Ending::Exited(_));
        let stage = Some(self.stage).filter(|_| is_sound);
        let ending = self.meter.finish(reached).map_or(ending, Ending::OverLimit);
        drop(self.interceptor);
        let duration_ms = u64::try_from(self.started.elapsed().as_millis()).unwrap_or(u64::MAX);
        let mut files = Vec::new();
        for output in self.outputs {
            files.extend(output.finish()?);
        }
        probatum_fault::point("supervisor.logged");
        files.extend([dir.write_exit(Exit { ending, duration_ms })?, self.pulse]);
        Ok((stage, files))
    }

    fn watch(&mut self, control: &File) -> io::Result<Ending> {
        let ending = self.attend(control, self.started.checked_add(self.timeout))?;
        if matches!(ending, Ending::Stopped | Ending::TimedOut) {
            self.callers_pipe = None;
            let _ = self.stage.lifeline.write(&[STOP]);
            let deadline = Some(Instant::now() + 2 * GRACE);
            while self.attend(control, deadline)? == Ending::Stopped {}
        }
        Ok(ending)
    }

    /// Keeps the logs until the command or the stage exits, a stop is requested or `deadline` passes.
    fn attend(&mut self, mut control: &File, deadline: Option<Instant>) -> io::Result<Ending> {
        let (mut next_beat, mut can_report) = (Instant::now() + HEARTBEAT, true);
        loop {
            let mut fds = vec![PollFd::new(&control, PollFlags::IN)];
            fds.extend(can_report.then(|| PollFd::new(&self.stage.lifeline, PollFlags::IN)));
            fds.extend(
                self.outputs.iter().filter_map(Output::poll_fd).chain([self.stage.tree.poll_fd()]),
            );
            fds.extend(
                self.callers_pipe.as_ref().map(|pipe| PollFd::new(pipe, PollFlags::empty())),
            );
            let moments = [deadline, Some(next_beat), self.meter.next_look()];
            poll_until(&mut fds, moments.into_iter().flatten().min())?;
            let is_deserted = self.callers_pipe.is_some() && fds.last().is_some_and(is_ready);
            let (has_request, has_report) = (is_ready(&fds[0]), can_report && is_ready(&fds[1]));
            if has_passed(Some(next_beat)) {
                let _ = self.pulse.set_modified(SystemTime::now());
                next_beat = Instant::now() + HEARTBEAT;
            }
            for output in &mut self.outputs {
                output.copy_chunk()?;
            }
            if has_report {
                if let Ok(code) = receive_byte(&self.stage.lifeline) {
                    self.is_vacant = true;
                    return Ok(Ending::Exited(code.into()));
                }
                can_report = false;
            }
            if let Some(code) = self.stage.tree.reap() {
                return Ok(Ending::Exited(code));
            }
            if has_passed(self.meter.next_look()) {
                let by_kernel = self.stage.cgroup.as_ref().and_then(Cgroup::limit_reached);
                if let Some(reached) = self.meter.look(by_kernel) {
                    return Ok(Ending::OverLimit(reached));
                }
            }
            if has_passed(deadline) {
                return Ok(Ending::TimedOut);
            }
            if is_deserted {
                // Its input has closed too, which it gets a moment to notice.
                self.callers_pipe = None;
                return match self.attend(control, Some(Instant::now() + GRACE))? {
                    Ending::TimedOut => Ok(Ending::Stopped),
                    ending => Ok(ending),
                };
            }
            if has_request {
                let mut request = [0];
                control.read_exact(&mut request)?;
                match request {
                    [STOP] => return Ok(Ending::Stopped),
                    [CLOSE_INPUT] => self.open_input = None,
                    _ => {}
                }
            }
        }
    }
}

/// What bubblewrap or the stage said before it gave up.
fn setup_failure(tree: Tree, stderr: PipeReader) -> io::Error {
    let deadline = Instant::now() + GRACE;
    let _ = poll_until(&mut [PollFd::new(&stderr, PollFlags::empty())], Some(deadline));
    drop(tree);
    let mut said = Vec::new();
    let _ = stderr.take(4096).read_to_end(&mut said);
    io::Error::other(match String::from_utf8_lossy(&said).trim() {
        "" => "it did not start, and gave no reason".to_owned(),
        said => said.to_owned(),
    })
}
