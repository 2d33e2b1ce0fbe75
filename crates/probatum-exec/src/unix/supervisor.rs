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
use probatum_writelog::WriteLogSpec;
use rustix::event::{PollFd, PollFlags};
use rustix::io::{FdFlags, fcntl_setfd};
use serde::{Deserialize, Serialize};
use streams::OutputCopier;

use crate::hosts::ProxySpec;
use crate::job_dir::{HEARTBEAT, JobDir};
use crate::limits::JobLimits;
use crate::log::LogWriter;
use crate::platform::{Cgroup, Interceptor, JobNetwork, LimitMonitor, Proxy};
use crate::system::control::{CLOSE_INPUT, STOP};
use crate::system::fd_passing::{receive_files, send_files};
use crate::system::helper::{
    OpenExecutable, SANDBOX_INIT, detach, has_passed, is_ready, poll_until, receive, receive_byte,
    send, timed_socket_pair,
};
use crate::system::process_tree::{GRACE, ProcessTree};
use crate::system::sandbox_init::LaunchSpec;
use crate::{Exit, JobEnding, Stream, platform};

/// How long a sandbox may take to be set up.
pub(crate) const SETUP_TIMEOUT: Duration = Duration::from_secs(20);
/// An idle sandbox is closed after this. It holds processes and mounts, and after such a pause a new one's cost is
/// negligible.
const LONGEST_IDLE: Duration = Duration::from_secs(30);
const MOST_UNSYNCED_JOBS: usize = 16;

/// What the supervisor is told. It holds secrets, so it never touches the disk or a command line.
#[derive(Serialize, Deserialize)]
pub(crate) struct JobRequest {
    pub(crate) dir: OsString,
    /// The program and arguments that the sandbox's init runs under, if any. Only the first job's are used.
    pub(crate) wrapper: Vec<OsString>,
    pub(crate) launch: LaunchSpec,
    pub(crate) timeout: Duration,
    pub(crate) interactive: bool,
    pub(crate) input: Option<String>,
    pub(crate) secrets: Secrets,
    pub(crate) allowance: JobLimits,
    pub(crate) write_log: Option<WriteLogSpec>,
    pub(crate) proxy: Option<ProxySpec>,
}

/// The supervisor's first answer to an assignment. Until it is sent, nothing has been done.
pub(crate) const TAKEN: u8 = b't';

/// Why the supervisor did not start the command. It is sent in the second answer, which follows [`TAKEN`].
#[derive(Serialize, Deserialize)]
pub(crate) enum StartRefusal {
    /// The sandbox cannot be reused. Another supervisor can take the job once this one has exited.
    NotReusable,
    Failed(String),
}

impl From<io::Error> for StartRefusal {
    fn from(error: io::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

pub(crate) fn run() -> io::Result<()> {
    let caller = UnixStream::from(detach()?);
    let network = platform::take_lease(&caller);
    platform::raise_oom_score();
    platform::become_helper(c"probatum-job")?;
    caller.set_read_timeout(Some(LONGEST_IDLE))?;
    let (unsynced, records) = mpsc::sync_channel::<Vec<File>>(MOST_UNSYNCED_JOBS);
    thread::scope(|scope| {
        // Syncs in the background, after waiters have woken. If the power fails first, the job merely counts as lost.
        scope.spawn(|| records.into_iter().flatten().for_each(|file| drop(file.sync_all())));
        serve(&caller, &network, unsynced)
    })
}

/// Takes jobs for as long as each ends by itself, and the caller has another.
fn serve(
    mut caller: &UnixStream,
    network: &io::Result<JobNetwork>,
    unsynced: SyncSender<Vec<File>>,
) -> io::Result<()> {
    let mut idle_init = None;
    loop {
        let mut files = receive_files(caller)?.into_iter();
        let control = File::from(files.next().ok_or(io::ErrorKind::InvalidData)?);
        let pipes = Vec::from_iter(files);
        let request: JobRequest = receive(caller)?;
        let dir = JobDir(request.dir.clone().into());
        // The job goes on even if the caller has died by now.
        let _ = caller.write(&[TAKEN]);
        let job = match network {
            Ok(it) => SupervisedJob::start(idle_init.take(), it, &dir, &control, pipes, request),
            Err(it) => Err(StartRefusal::Failed(format!("cannot join the run's loopback: {it}"))),
        };
        probatum_fault::point("supervisor.started");
        let _ = send(caller, &job.as_ref().map(drop));
        probatum_fault::point("supervisor.answered");
        let Ok(job) = job else { return Ok(()) };
        let finished = job.finish(&dir, &control);
        probatum_fault::point("supervisor.recorded");
        dir.remove_pipes();
        drop(control);
        let (init, files) = finished?;
        let _ = unsynced.send(files);
        idle_init = init;
        if idle_init.is_none() {
            return Ok(());
        }
    }
}

/// The sandbox, with the process in it that starts each command.
struct InitProcess {
    tree: ProcessTree,
    socket: UnixStream,
    /// Dropped after the tree, since it must be empty by then.
    cgroup: Option<Cgroup>,
}

impl InitProcess {
    fn spawn(request: &JobRequest, network: &JobNetwork, stderr: PipeWriter) -> io::Result<Self> {
        let JobRequest { wrapper, allowance, .. } = request;
        platform::bound_forks(allowance.limits);
        let cgroup = Cgroup::if_delegated(allowance.limits);
        let (socket, theirs) = timed_socket_pair(SETUP_TIMEOUT)?;
        let spawn = move || {
            let binary = OpenExecutable::current()?;
            fcntl_setfd(&binary.file, FdFlags::empty())?;
            fcntl_setfd(&theirs, FdFlags::empty())?;
            let own =
                [binary.path().into(), SANDBOX_INIT.into(), theirs.as_raw_fd().to_string().into()];
            let argv = [&wrapper[..], &own].concat();
            let mut init = Command::new(&argv[0]);
            init.args(&argv[1..]).stdin(Stdio::null()).stdout(Stdio::null()).stderr(stderr);
            init.env_clear().process_group(0).spawn()
        };
        let spawn = || network.inside(spawn);
        let tree = ProcessTree::spawn(|| match &cgroup {
            Some(cgroup) => cgroup.holding(spawn),
            None => spawn(),
        })?;
        Ok(Self { tree, socket, cgroup })
    }
}

struct SupervisedJob {
    init: InitProcess,
    /// Dropped after the init, so that the command has ended before its write log does.
    interceptor: Option<Interceptor>,
    proxy: Option<Proxy>,
    /// The init has reported the command's end, and waits for another.
    is_idle: bool,
    outputs: [OutputCopier; 2],
    open_input: Option<File>,
    /// A pipe whose other end the caller holds: the command's output, or a lifeline.
    callers_pipe: Option<OwnedFd>,
    monitor: LimitMonitor,
    /// The job's directory, which is touched for as long as the job is watched.
    heartbeat_dir: File,
    started: Instant,
    timeout: Duration,
}

impl SupervisedJob {
    fn start(
        init: Option<InitProcess>,
        network: &JobNetwork,
        dir: &JobDir,
        control: &File,
        mut pipes: Vec<OwnedFd>,
        mut request: JobRequest,
    ) -> Result<Self, StartRefusal> {
        let LaunchSpec { restrictions, env, .. } = &mut request.launch;
        let start_proxy = |spec| Proxy::start(spec, network, restrictions.as_ref(), &dir.0, env);
        let (proxy, request) = (request.proxy.take().map(start_proxy).transpose()?, &request);
        // A pipe that comes with no stdin is only a lifeline.
        let (callers_pipe, stdin) = (pipes.pop(), pipes.pop());
        let takes_output = stdin.is_some();
        let (stdin, open_input) =
            stdin.map_or_else(|| streams::input(dir, request), |stdin| Ok((stdin, None)))?;
        let ((stdout, stdout_sink), (stderr, stderr_sink)) = (io::pipe()?, io::pipe()?);
        let log = |stream| LogWriter::new(dir.clone(), stream, &request.secrets);
        let outputs = [
            OutputCopier::new(stdout, log(Stream::Stdout))?,
            OutputCopier::new(stderr.try_clone()?, log(Stream::Stderr))?,
        ];
        let (heartbeat_dir, is_used) = (File::open(&dir.0)?, init.is_some());
        let init = init
            .map_or_else(|| InitProcess::spawn(request, network, stderr_sink.try_clone()?), Ok)?;
        let monitor = LimitMonitor::start(&request.allowance);
        let output =
            callers_pipe.as_ref().filter(|_| takes_output).map_or(stdout_sink.as_fd(), AsFd::as_fd);
        let files = [stdin.as_fd(), output, stderr_sink.as_fd(), control.as_fd()];
        let sent =
            send_files(&init.socket, &files).and_then(|()| send(&init.socket, &request.launch));
        drop((stdin, stdout_sink));
        let Ok(mut listener) = sent.and_then(|()| receive_files(&init.socket)) else {
            // A reused init may also have died or failed. A new one will report the cause.
            if is_used {
                return Err(StartRefusal::NotReusable);
            }
            drop(stderr_sink);
            return Err(setup_failure(init.tree, stderr).into());
        };
        let (restrictions, log) = (request.launch.restrictions.as_ref(), request.write_log.clone());
        let intercept = |listener| Interceptor::start(listener, restrictions, log, stderr_sink);
        Ok(Self {
            init,
            interceptor: listener.pop().map(intercept).transpose()?,
            proxy,
            is_idle: false,
            outputs,
            open_input,
            callers_pipe,
            monitor,
            heartbeat_dir,
            started: Instant::now(),
            timeout: request.timeout,
        })
    }

    /// Waits for the job to end, and records it. Returns the init if that can take another job, and the files to sync.
    fn finish(
        mut self,
        dir: &JobDir,
        control: &File,
    ) -> io::Result<(Option<InitProcess>, Vec<File>)> {
        let ending = self.watch(control)?;
        let reached = match ending {
            JobEnding::OverLimit(reached) => Some(reached),
            _ => self.init.cgroup.as_ref().and_then(Cgroup::limit_reached),
        };
        let is_sound = self.is_idle && reached.is_none() && matches!(ending, JobEnding::Exited(_));
        let init = Some(self.init).filter(|_| is_sound);
        let ending = self.monitor.finish(reached).map_or(ending, JobEnding::OverLimit);
        drop((self.interceptor, self.proxy));
        let duration_ms = u64::try_from(self.started.elapsed().as_millis()).unwrap_or(u64::MAX);
        let mut files = Vec::new();
        for output in self.outputs {
            files.extend(output.finish()?);
        }
        probatum_fault::point("supervisor.logged");
        files.extend([dir.write_exit(Exit { ending, duration_ms })?, self.heartbeat_dir]);
        Ok((init, files))
    }

    fn watch(&mut self, control: &File) -> io::Result<JobEnding> {
        let ending = self.poll_job(control, self.started.checked_add(self.timeout))?;
        if matches!(ending, JobEnding::Stopped | JobEnding::TimedOut) {
            self.callers_pipe = None;
            let _ = self.init.socket.write(&[STOP]);
            let deadline = Some(Instant::now() + 2 * GRACE);
            while self.poll_job(control, deadline)? == JobEnding::Stopped {}
        }
        Ok(ending)
    }

    /// Copies output to the logs until the command or the init exits, a stop is requested or `deadline` passes.
    fn poll_job(&mut self, mut control: &File, deadline: Option<Instant>) -> io::Result<JobEnding> {
        let (mut next_beat, mut can_report) = (Instant::now() + HEARTBEAT, true);
        loop {
            let mut fds = vec![PollFd::new(&control, PollFlags::IN)];
            fds.extend(can_report.then(|| PollFd::new(&self.init.socket, PollFlags::IN)));
            fds.extend(self.outputs.iter().filter_map(OutputCopier::poll_fd));
            fds.push(self.init.tree.poll_fd());
            fds.extend(self.callers_pipe.as_ref().map(|it| PollFd::new(it, PollFlags::empty())));
            let moments = [deadline, Some(next_beat), self.monitor.next_check()];
            poll_until(&mut fds, moments.into_iter().flatten().min())?;
            let has_lost_reader = self.callers_pipe.is_some() && fds.last().is_some_and(is_ready);
            let (has_request, has_report) = (is_ready(&fds[0]), can_report && is_ready(&fds[1]));
            if has_passed(Some(next_beat)) {
                let _ = self.heartbeat_dir.set_modified(SystemTime::now());
                next_beat = Instant::now() + HEARTBEAT;
            }
            for output in &mut self.outputs {
                output.copy_chunk()?;
            }
            if has_report {
                if let Ok(code) = receive_byte(&self.init.socket) {
                    self.is_idle = true;
                    return Ok(JobEnding::Exited(code.into()));
                }
                can_report = false;
            }
            if let Some(code) = self.init.tree.reap() {
                return Ok(JobEnding::Exited(code));
            }
            if has_passed(self.monitor.next_check()) {
                let by_kernel = self.init.cgroup.as_ref().and_then(Cgroup::limit_reached);
                if let Some(reached) = self.monitor.check(by_kernel) {
                    return Ok(JobEnding::OverLimit(reached));
                }
            }
            if has_passed(deadline) {
                return Ok(JobEnding::TimedOut);
            }
            if has_lost_reader {
                // The command's input has closed too, so it gets a moment to notice and exit.
                self.callers_pipe = None;
                return match self.poll_job(control, Some(Instant::now() + GRACE))? {
                    JobEnding::TimedOut => Ok(JobEnding::Stopped),
                    ending => Ok(ending),
                };
            }
            if has_request {
                let mut byte = [0];
                control.read_exact(&mut byte)?;
                match byte {
                    [STOP] => return Ok(JobEnding::Stopped),
                    [CLOSE_INPUT] => self.open_input = None,
                    _ => {}
                }
            }
        }
    }
}

/// The error that bubblewrap or the init printed before it exited.
fn setup_failure(tree: ProcessTree, stderr: PipeReader) -> io::Error {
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
