//! Runs one program at a time, and accounts for every process that it starts.

use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, Seek};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{fs, thread};

use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, wait};

use crate::Result;

pub(super) const PATH: &str = "/usr/local/bin:/usr/bin:/bin";
pub(super) const SAMPLE_EVERY: Duration = Duration::from_millis(2);
const LONGEST_RUN: Duration = Duration::from_secs(900);
/// How long a program's helpers may outlive it.
const GRACE: Duration = Duration::from_secs(5);

/// Sampling memory slows a program, so a run measures one or the other.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Watch {
    Time,
    Memory,
}

pub(super) struct Finished {
    pub started: Instant,
    pub took: Duration,
    /// Of the program and all that it started.
    pub cpu: Duration,
    /// Each line of standard output, with the time from the start to its arrival.
    pub lines: Vec<(Duration, String)>,
    /// The largest sum of proportional set sizes. Zero unless memory was watched.
    pub peak_bytes: u64,
}

/// A command that inherits no variable.
pub(super) fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("PATH", PATH).stdin(Stdio::null());
    command
}

pub(super) fn first_line(command: &mut Command) -> Result<String> {
    let mut lines = run(command, Watch::Time)?.lines.into_iter();
    Ok(lines.next().map(|(_, line)| line).unwrap_or_default())
}

/// Returns once the program and all that it started are gone. A failing exit is an error.
pub(super) fn run(command: &mut Command, watch: Watch) -> Result<Finished> {
    adopt_orphans()?;
    let name = command.get_program().display().to_string();
    let mut errors = tempfile::tempfile()?;
    command.stdout(Stdio::piped()).stderr(errors.try_clone()?);
    let (earlier_cpu, started) = (cpu_of_children()?, Instant::now());
    let mut child = command.spawn().map_err(|error| format!("{name}: {error}"))?;
    let output = BufReader::new(child.stdout.take().ok_or("the program has no output")?);
    let reader = thread::spawn(move || {
        Vec::from_iter(output.lines().map_while(io::Result::ok).map(|it| (started.elapsed(), it)))
    });
    let (exited, exit) = mpsc::channel();
    thread::spawn(move || exited.send((child.wait(), started.elapsed())));

    let (pause, mut peak_bytes) =
        (if watch == Watch::Memory { SAMPLE_EVERY } else { GRACE }, Ok(0));
    let (status, took) = loop {
        match exit.recv_timeout(pause) {
            Ok(exit) => break exit,
            Err(RecvTimeoutError::Disconnected) => return Err(format!("{name} was lost").into()),
            Err(_) if started.elapsed() > LONGEST_RUN => kill_descendants(),
            Err(_) if watch == Watch::Memory => {
                peak_bytes = peak_bytes.and_then(|peak| resident_bytes().map(|now| now.max(peak)));
            }
            Err(_) => {}
        }
    };
    outlast_helpers(&name);
    let (status, lines) = (status?, reader.join().map_err(|_| "the reader panicked")?);
    if !status.success() {
        errors.rewind()?;
        let errors = io::read_to_string(errors)?;
        let last = lines.last().map_or("", |(_, line)| line);
        return Err(format!("{name} ended with {status}\n{last}\n{errors}").into());
    }
    let cpu = cpu_of_children()? - earlier_cpu;
    Ok(Finished { started, took, cpu, lines, peak_bytes: peak_bytes? })
}

/// User and system time of every descendant that has been waited for.
fn cpu_of_children() -> Result<Duration> {
    const TICK: Duration = Duration::from_millis(10);
    let stat = fs::read_to_string("/proc/self/stat")?;
    let after_name = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
    after_name.skip(13).take(2).map(|ticks| Ok(TICK * ticks.parse()?)).sum()
}

/// Keeps a helper that detaches itself among our descendants.
fn adopt_orphans() -> Result<()> {
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(getpid()))?;
    fs::metadata("/proc/thread-self/children").map_err(|_| "this needs Linux's /proc")?;
    Ok(())
}

/// What one program leaves running must not count against the next.
fn outlast_helpers(name: &str) {
    let since = Instant::now();
    while let Ok(reaped) = wait(WaitOptions::NOHANG) {
        if reaped.is_none() {
            if since.elapsed() > GRACE {
                eprintln!("note: {name} left a process running");
                kill_descendants();
            }
            thread::sleep(SAMPLE_EVERY);
        }
    }
}

fn kill_descendants() {
    for (_, child) in descendants(getpid()) {
        kill_process(child, Signal::KILL).ok();
    }
}

/// Each as its parent and itself.
fn descendants(parent: Pid) -> Vec<(Pid, Pid)> {
    let threads = fs::read_dir(format!("/proc/{parent}/task")).into_iter().flatten().flatten();
    let mut found = Vec::new();
    for thread in threads {
        let children = fs::read_to_string(thread.path().join("children")).unwrap_or_default();
        for child in children.split_whitespace().filter_map(|id| Pid::from_raw(id.parse().ok()?)) {
            found.push((parent, child));
            found.extend(descendants(child));
        }
    }
    found
}

fn resident_bytes() -> Result<u64> {
    let mut kib = 0;
    for (parent, child) in descendants(getpid()) {
        if borrows_memory(parent, child) {
            continue;
        }
        let rollup = match fs::read_to_string(format!("/proc/{child}/smaps_rollup")) {
            Ok(rollup) => rollup,
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                return Err("a process hides its memory, which only root can measure".into());
            }
            Err(_gone) => continue,
        };
        if let Some(size) = rollup.lines().find_map(|line| line.strip_prefix("Pss:")) {
            kib += size.trim_end_matches("kB").trim().parse::<u64>()?;
        }
    }
    Ok(kib * 1024)
}

/// Between `vfork` and `exec`, a child reports all of its parent's memory as its own.
fn borrows_memory(parent: Pid, child: Pid) -> bool {
    let [before, own, after] =
        [parent, child, parent].map(|id| fs::read(format!("/proc/{id}/statm")).ok());
    own == before || own == after
}
