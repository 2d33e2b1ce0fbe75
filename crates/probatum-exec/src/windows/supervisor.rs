//! The process that owns one job: its tree, deadline, logs and exit status.
//!
//! It claims the job before it is told the command, and says so on its stdout. So no command runs under a job that
//! looks lost, whenever the caller dies.

use std::fs::{self, File};
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::windows::process::CommandExt;
use std::path::Path;
use std::process::{Child, ExitCode, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use windows_sys::Win32::System::Threading::{CREATE_NEW_PROCESS_GROUP, CREATE_NO_WINDOW};

use super::control::POLL_INTERVAL;
use super::launcher::JobRequest;
use super::process_tree::ProcessTree;
use crate::job_dir::{HEARTBEAT, JobDir, create_private};
use crate::log::LogWriter;
use crate::{Exit, JobEnding, Stream};

const SUPERVISOR: &str = "--internal-supervisor";
const HELPER_FAILED: u8 = 125;
/// The supervisor's answers: it has claimed the job, and then the job can take input.
const READY: [u8; 1] = *b"r";
const CHUNK: usize = 64 << 10;
const MOST_WAITING_CHUNKS: usize = 16;
/// Bounds the wait for output, since a pipe that was passed to a process outside the tree never closes.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(5);

/// Call this first in `main`. If this process is a helper, does its job and returns its exit code.
pub fn run_helper() -> Option<ExitCode> {
    let mut args = std::env::args_os().skip(1);
    let (role, dir) = (args.next()?, args.next()?);
    (role == SUPERVISOR).then(|| run(&JobDir(dir.into())).map_or(HELPER_FAILED, |()| 0).into())
}

/// Starts a supervisor with a hidden console of its own, so that neither Ctrl-C nor closing the caller's console
/// reaches it.
pub(super) fn spawn(binary: &Path, dir: &JobDir, request: &JobRequest) -> io::Result<()> {
    let ((stdin, mut requests), (mut answers, stdout)) = (io::pipe()?, io::pipe()?);
    let mut command = super::helper(binary, SUPERVISOR);
    probatum_fault::pass_on(&mut command);
    command.arg(&dir.0).stdin(stdin).stdout(stdout).stderr(Stdio::null());
    command.creation_flags(CREATE_NO_WINDOW | CREATE_NEW_PROCESS_GROUP).spawn()?;
    // `command` holds the supervisor's ends of the pipes, which must close when the supervisor dies.
    drop(command);
    answers.read_exact(&mut [0])?;
    requests.write_all((serde_json::to_string(request)? + "\n").as_bytes())?;
    // The command may have started even without an answer, so this counts as a job, though it may prove lost.
    let _ = answers.read_exact(&mut [0]);
    Ok(())
}

fn run(dir: &JobDir) -> io::Result<()> {
    let answer = || io::stdout().write_all(&READY).and_then(|()| io::stdout().flush());
    let claim = dir.claim()?;
    answer()?;
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    let request: JobRequest = serde_json::from_str(&line)?;
    let stdin = input(dir, &request)?;
    // The job goes on even if the caller has died by now.
    let _ = answer();

    let started = Instant::now();
    let (mut logs, [stdout, stderr]) = Logs::open(dir, &request)?;
    let spawned = request.launch.command().and_then(|mut command| {
        command.stdin(stdin).stdout(stdout).stderr(stderr);
        ProcessTree::spawn(command, 0)
    });
    let ending = match spawned {
        Ok((tree, mut root)) => {
            let ending = watch(dir, &mut root, &mut logs, started.checked_add(request.timeout))?;
            tree.kill().map(|()| ending)?
        }
        Err(error) => {
            let (message, code) = request.launch.explain(&error);
            logs.write(Stream::Stderr, message.as_bytes())?;
            JobEnding::Exited(code)
        }
    };
    let duration_ms = u64::try_from(started.elapsed().as_millis()).unwrap_or(u64::MAX);
    let mut files = logs.finish()?;
    files.push(dir.write_exit(Exit { ending, duration_ms })?);
    let _ = fs::remove_file(dir.stdin());
    drop(claim);
    files.iter().try_for_each(File::sync_all)
}

/// Copies output to the logs until the command exits, a stop is requested or `deadline` passes.
fn watch(
    dir: &JobDir,
    root: &mut Child,
    logs: &mut Logs,
    deadline: Option<Instant>,
) -> io::Result<JobEnding> {
    let mut next_beat = Instant::now();
    loop {
        if !logs.copy_chunk()? {
            thread::sleep(POLL_INTERVAL);
        }
        let now = Instant::now();
        if now >= next_beat {
            let _ = probatum_os::set_modified(&dir.0, SystemTime::now());
            next_beat = now + HEARTBEAT;
        }
        if let Some(code) = root.try_wait()?.and_then(|status| status.code()) {
            return Ok(JobEnding::Exited(code));
        } else if deadline.is_some_and(|deadline| now >= deadline) {
            return Ok(JobEnding::TimedOut);
        } else if dir.is_asked_to_stop() {
            return Ok(JobEnding::Stopped);
        }
    }
}

fn input(dir: &JobDir, request: &JobRequest) -> io::Result<Stdio> {
    let (stdin, mut sink) = io::pipe()?;
    if let Some(input) = request.input.clone() {
        thread::Builder::new().spawn(move || sink.write_all(input.as_bytes()))?;
    } else if request.interactive {
        create_private(&dir.stdin())?;
        let (source, dir) = (File::open(dir.stdin())?, dir.clone());
        thread::Builder::new().spawn(move || relay_input(&dir, source, sink))?;
    } else {
        return Ok(Stdio::null());
    }
    Ok(stdin.into())
}

fn relay_input(dir: &JobDir, mut source: File, mut sink: PipeWriter) -> io::Result<()> {
    loop {
        // Asked first, so that all that came before the close is copied.
        let is_closed = dir.is_input_closed();
        io::copy(&mut source, &mut sink)?;
        if is_closed {
            return Ok(());
        }
        thread::sleep(POLL_INTERVAL);
    }
}

/// The command's output, on its way to the logs. An unnamed pipe cannot be polled, so each has a thread.
struct Logs {
    chunks: Receiver<(Stream, Vec<u8>)>,
    stdout: LogWriter,
    stderr: LogWriter,
}

impl Logs {
    /// Returns the command's stdout and stderr too.
    fn open(dir: &JobDir, request: &JobRequest) -> io::Result<(Self, [PipeWriter; 2])> {
        let (sender, chunks) = mpsc::sync_channel(MOST_WAITING_CHUNKS);
        let pipe = |stream| {
            let ((source, sink), sender) = (io::pipe()?, sender.clone());
            thread::Builder::new().spawn(move || forward(source, stream, &sender)).map(|_| sink)
        };
        let log = |stream| LogWriter::new(dir.clone(), stream, &request.secrets);
        let logs = Self { chunks, stdout: log(Stream::Stdout), stderr: log(Stream::Stderr) };
        Ok((logs, [pipe(Stream::Stdout)?, pipe(Stream::Stderr)?]))
    }

    fn write(&mut self, stream: Stream, bytes: &[u8]) -> io::Result<()> {
        match stream {
            Stream::Stdout => self.stdout.write(bytes),
            Stream::Stderr => self.stderr.write(bytes),
        }
    }

    /// Waits a moment for output. Returns whether more can come.
    fn copy_chunk(&mut self) -> io::Result<bool> {
        match self.chunks.recv_timeout(POLL_INTERVAL) {
            Ok((stream, bytes)) => self.write(stream, &bytes).map(|()| true),
            Err(error) => Ok(error == RecvTimeoutError::Timeout),
        }
    }

    /// Returns the logs' files, for the caller to sync.
    fn finish(mut self) -> io::Result<Vec<File>> {
        let began = Instant::now();
        while self.copy_chunk()? && began.elapsed() < DRAIN_TIMEOUT {}
        Ok(self.stdout.finish()?.into_iter().chain(self.stderr.finish()?).collect())
    }
}

fn forward(mut source: PipeReader, stream: Stream, chunks: &SyncSender<(Stream, Vec<u8>)>) {
    let mut buffer = vec![0; CHUNK];
    while let Ok(count @ 1..) = source.read(&mut buffer)
        && chunks.send((stream, buffer[..count].to_vec())).is_ok()
    {}
}
