//! Points at which the crash simulation can kill a debug build. In a release build no point does anything.
//!
//! The simulation steers all the processes of a run through one directory:
//!
//! | Name | Written by | Holds |
//! |---|---|---|
//! | `kill` | The simulation | `POINT N`: whoever reaches that point for the Nth time dies |
//! | `drop` | The simulation | The name of a write to leave out |
//! | `trace` | Each process | A line for each point that was reached |
//! | `deaths` | Each process | A line for each point that was fatal |

use std::cell::Cell;
use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

const VARIABLE: &str = "PROBATUM_FAULTS";

static DIRECTORY: LazyLock<Option<PathBuf>> =
    LazyLock::new(|| std::env::var_os(VARIABLE).map(PathBuf::from));

thread_local! {
    static IS_SPARED: Cell<bool> = const { Cell::new(false) };
}

/// In a release build this is the constant `None`, so that each caller compiles to nothing.
#[inline(always)]
fn directory() -> Option<&'static Path> {
    if cfg!(debug_assertions) && !IS_SPARED.get() { DIRECTORY.as_deref() } else { None }
}

/// Marks a boundary between two durable writes. The process dies here if the simulation says so.
#[inline(always)]
pub fn point(name: &str) {
    if directory().is_some_and(|directory| is_fatal(directory, name).unwrap_or(false)) {
        #[cfg(unix)]
        rustix::process::kill_process(rustix::process::getpid(), rustix::process::Signal::KILL)
            .ok();
        #[cfg(windows)]
        std::process::abort();
    }
}

fn is_fatal(directory: &Path, point: &str) -> io::Result<bool> {
    // Other processes append too, so only the lines up to this one are counted.
    let end = append(&directory.join("trace"), point)?;
    let trace = io::read_to_string(File::open(directory.join("trace"))?.take(end))?;
    let visit = format!("{point} {}", trace.lines().filter(|line| *line == point).count());
    let is_fatal = fs::read_to_string(directory.join("kill"))? == visit;
    if is_fatal {
        append(&directory.join("deaths"), &visit)?;
    }
    Ok(is_fatal)
}

/// Returns where the line ends.
fn append(path: &Path, line: &str) -> io::Result<u64> {
    let mut file = File::options().append(true).create(true).open(path)?;
    file.write_all(format!("{line}\n").as_bytes())?;
    file.stream_position()
}

/// Whether to leave a write out, which is how the simulation shows that its checker can fail.
#[inline(always)]
pub fn drops(write: &str) -> bool {
    let dropped = directory().and_then(|directory| fs::read_to_string(directory.join("drop")).ok());
    dropped.is_some_and(|dropped| dropped == write)
}

/// Does `work` with its points switched off.
pub fn sparing<T>(work: impl FnOnce() -> T) -> T {
    let was_spared = IS_SPARED.replace(true);
    let outcome = work();
    IS_SPARED.set(was_spared);
    outcome
}

/// Makes the points of a helper process count too.
pub fn pass_on(helper: &mut Command) {
    helper.envs(directory().map(|directory| (VARIABLE, directory)));
}

/// Whether this is the variable that arms the points, which no command may inherit.
pub fn is_armed_by(variable: &str) -> bool {
    cfg!(debug_assertions) && variable == VARIABLE
}
