//! The process that owns a job: its tree, deadline, logs and exit status.
//!
//! Its stdin is a socket to the caller, used once, and its stdout is the job's control pipe.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use probatum_core::Secrets;
use rustix::event::{PollFd, PollFlags};
use rustix::io::{FdFlags, fcntl_setfd, ioctl_fionbio};
use serde::{Deserialize, Serialize};

use crate::helper::{
    Binary, STAGE, SUPERVISOR, close_inherited, has_passed, is_ready, poll_until, receive, send,
};
use crate::job_dir::{CLOSE_INPUT, HEARTBEAT, JobDir, STOP};
use crate::log::LogWriter;
use crate::stage::{Confined, GRACE, Launch};
use crate::tree::Tree;
use crate::{Ending, Exit, StartError, Stream, platform};

/// How long a sandbox may take to be set up.
pub(crate) const SETUP_PATIENCE: Duration = Duration::from_secs(20);
const CHUNK: usize = 64 << 10;
/// Enough chunks to empty the largest pipe that a command can ask for.
const MOST_CHUNKS_IN_A_PIPE: usize = 32;

/// What the supervisor is told. It holds secrets, so it never touches the disk or a command line.
#[derive(Serialize, Deserialize)]
pub(crate) struct Assignment {
    /// The program and arguments that the stage runs under, if any.
    pub(crate) wrapper: Vec<OsString>,
    pub(crate) launch: Launch,
    pub(crate) timeout: Duration,
    pub(crate) interactive: bool,
    pub(crate) input: Option<String>,
    pub(crate) secrets: Secrets,
}

/// The supervisor's answer: the command is starting, or why it never will.
type Started = Result<(), String>;

/// Starts a supervisor, and returns once its sandbox stands. After an error the command has not run.
pub(crate) fn spawn(
    helper: &Binary,
    dir: &JobDir,
    control: File,
    lease: Option<&platform::Lease>,
    assignment: &Assignment,
) -> Result<(), StartError> {
    let converse = || -> io::Result<Started> {
        let (channel, theirs) = patient_channel(2 * SETUP_PATIENCE)?;
        let mut command = Command::new(helper.path());
        probatum_fault::pass_on(command.env_clear());
        let mut supervisor = command
            .arg0("probatum")
            .arg(SUPERVISOR)
            .arg(&dir.0)
            .current_dir("/")
            .stdin(OwnedFd::from(theirs))
            .stdout(control)
            .stderr(Stdio::null())
            .spawn()?;
        // It holds the supervisor's ends, whose closing is how a death shows.
        drop(command);
        thread::Builder::new().name("reaper".into()).spawn(move || supervisor.wait())?;
        probatum_fault::point("job.spawned");
        platform::pass_lease(&channel, lease)?;
        send(&channel, assignment)?;
        probatum_fault::point("job.assigned");
        // With no answer the command may have begun all the same, so it is a job, if perhaps a lost one.
        Ok(receive(&channel).unwrap_or(Ok(())))
    };
    converse().map_err(StartError::Supervisor)?.map_err(StartError::Setup)
}

/// Two connected sockets, the first of which gives up after `patience`.
fn patient_channel(patience: Duration) -> io::Result<(UnixStream, UnixStream)> {
    let (ours, theirs) = UnixStream::pair()?;
    ours.set_read_timeout(Some(patience))?;
    ours.set_write_timeout(Some(patience))?;
    Ok((ours, theirs))
}

pub(crate) fn run(dir: &Path) -> io::Result<()> {
    close_inherited(&[])?;
    rustix::process::setsid()?;
    let dir = JobDir(dir.to_owned());
    let caller = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let lease = platform::take_lease(&caller);
    platform::become_helper(c"probatum-job")?;
    let control = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    rustix::stdio::dup2_stdout(File::open("/dev/null")?)?;

    let assignment = receive(&caller)?;
    let job = match &lease {
        Ok(_) => Supervised::start(&dir, &control, &assignment),
        Err(error) => Err(io::Error::other(format!("cannot join the run's loopback: {error}"))),
    };
    probatum_fault::point("supervisor.started");
    // The job goes on even if the caller has died by now.
    let _ = send(&caller, &job.as_ref().map(drop).map_err(ToString::to_string));
    probatum_fault::point("supervisor.answered");
    keep_pulse(File::open(&dir.0)?);
    let files = job.and_then(|job| job.finish(&dir, &control));
    probatum_fault::point("supervisor.recorded");
    dir.remove_pipes();
    drop(control);

    // Waiters are awake already. If the power fails before this is done, the job is merely lost.
    files?.iter().try_for_each(File::sync_all)?;
    File::open(&dir.0)?.sync_all()
}

fn keep_pulse(dir: File) {
    thread::spawn(move || {
        while dir.set_modified(SystemTime::now()).is_ok() {
            thread::sleep(HEARTBEAT);
        }
    });
}

struct Supervised {
    tree: Tree,
    lifeline: UnixStream,
    outputs: [Output; 2],
    /// Keeps the command's stdin from ending between one writer and the next.
    open_input: Option<File>,
    started: Instant,
    timeout: Duration,
}

impl Supervised {
    fn start(dir: &JobDir, control: &File, assignment: &Assignment) -> io::Result<Self> {
        let (stdin, open_input) = if let Some(input) = assignment.input.clone() {
            let (stdin, mut sink) = io::pipe()?;
            thread::Builder::new().spawn(move || sink.write_all(input.as_bytes()))?;
            (stdin.into(), None)
        } else if assignment.interactive {
            let (stdin, sink) = io::pipe()?;
            (stdin.into(), Some(relay_input(&dir.stdin(), sink)?))
        } else {
            (Stdio::null(), None)
        };
        let ((stdout, stdout_sink), (stderr, stderr_sink)) = (io::pipe()?, io::pipe()?);
        let (lifeline, theirs) = patient_channel(SETUP_PATIENCE)?;
        let tree = Tree::grow(move || {
            let binary = Binary::current()?;
            fcntl_setfd(&binary.file, FdFlags::empty())?;
            fcntl_setfd(&theirs, FdFlags::empty())?;
            let control = control.try_clone()?;
            fcntl_setfd(&control, FdFlags::empty())?;
            let mut argv = assignment.wrapper.clone();
            argv.extend([
                binary.path().into(),
                STAGE.into(),
                theirs.as_raw_fd().to_string().into(),
                control.as_raw_fd().to_string().into(),
            ]);
            let mut stage = Command::new(&argv[0]);
            stage.args(&argv[1..]).stdin(stdin).stdout(stdout_sink).stderr(stderr_sink);
            stage.env_clear().process_group(0).spawn()
        })?;

        let confined = send(&lifeline, &assignment.launch).and_then(|()| receive(&lifeline));
        let Ok(Confined) = confined else {
            return Err(setup_failure(tree, stderr));
        };
        let output = |pipe, stream| Output::new(pipe, dir, stream, &assignment.secrets);
        Ok(Self {
            tree,
            lifeline,
            outputs: [output(stdout, Stream::Stdout)?, output(stderr, Stream::Stderr)?],
            open_input,
            started: Instant::now(),
            timeout: assignment.timeout,
        })
    }

    /// Sees the job to its end and records it. Returns the files that hold the record.
    fn finish(mut self, dir: &JobDir, control: &File) -> io::Result<Vec<File>> {
        let ending = self.watch(control)?;
        drop(self.tree);
        let duration_ms = u64::try_from(self.started.elapsed().as_millis()).unwrap_or(u64::MAX);
        let mut files = Vec::new();
        for output in self.outputs {
            files.extend(output.finish()?);
        }
        probatum_fault::point("supervisor.logged");
        files.push(dir.write_exit(Exit { ending, duration_ms })?);
        Ok(files)
    }

    fn watch(&mut self, control: &File) -> io::Result<Ending> {
        let ending = self.attend(control, self.started.checked_add(self.timeout))?;
        if !matches!(ending, Ending::Exited(_)) {
            let _ = self.lifeline.write(&[STOP]);
            let deadline = Some(Instant::now() + 2 * GRACE);
            while self.attend(control, deadline)? == Ending::Stopped {}
        }
        Ok(ending)
    }

    /// Keeps the logs until the stage exits, a stop is requested or `deadline` passes.
    fn attend(&mut self, mut control: &File, deadline: Option<Instant>) -> io::Result<Ending> {
        loop {
            let mut fds = vec![PollFd::new(&control, PollFlags::IN), self.tree.poll_fd()];
            let open = self.outputs.iter().filter(|output| output.is_open);
            fds.extend(open.map(|output| PollFd::new(&output.pipe, PollFlags::IN)));
            poll_until(&mut fds, deadline)?;
            let has_request = is_ready(&fds[0]);

            for output in &mut self.outputs {
                output.copy_chunk()?;
            }
            if let Some(code) = self.tree.reap() {
                return Ok(Ending::Exited(code));
            }
            if has_passed(deadline) {
                return Ok(Ending::TimedOut);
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

/// Feeds `sink` from the job's named pipe, which the command must not hold: reopening it as
/// `/dev/stdin` would be refused, or block. Returns a writing end that keeps the input open.
fn relay_input(named: &Path, mut sink: PipeWriter) -> io::Result<File> {
    let mut source = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(named)?;
    let open_input = File::options().write(true).open(named)?;
    ioctl_fionbio(&source, false)?;
    thread::Builder::new().spawn(move || io::copy(&mut source, &mut sink))?;
    Ok(open_input)
}

/// What bubblewrap or the stage said before it gave up.
fn setup_failure(tree: Tree, stderr: PipeReader) -> io::Error {
    let deadline = Instant::now() + GRACE;
    let _ = poll_until(&mut [PollFd::new(&stderr, PollFlags::empty())], Some(deadline));
    drop(tree);
    let said = io::read_to_string(stderr.take(4096)).unwrap_or_default();
    io::Error::other(match said.trim() {
        "" => "it did not start, and gave no reason",
        said => said,
    })
}

/// One of the command's output streams, on its way to the log.
struct Output {
    pipe: PipeReader,
    is_open: bool,
    buffer: Vec<u8>,
    log: LogWriter,
}

impl Output {
    fn new(pipe: PipeReader, dir: &JobDir, stream: Stream, secrets: &Secrets) -> io::Result<Self> {
        ioctl_fionbio(&pipe, true)?;
        let log = LogWriter::new(dir.clone(), stream, secrets);
        Ok(Self { pipe, is_open: true, buffer: vec![0; CHUNK], log })
    }

    /// Returns whether there was anything to copy.
    fn copy_chunk(&mut self) -> io::Result<bool> {
        let count = match self.pipe.read(&mut self.buffer) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(false),
            count => count?,
        };
        self.is_open = count > 0;
        self.log.write(&self.buffer[..count])?;
        Ok(self.is_open)
    }

    /// Takes what is in the pipe, but does not wait for it to close: it may have been passed on.
    fn finish(mut self) -> io::Result<Vec<File>> {
        for _ in 0..MOST_CHUNKS_IN_A_PIPE {
            if !self.copy_chunk()? {
                break;
            }
        }
        self.log.finish()
    }
}
