//! Runs the binary, and kills it, its supervisors or both.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use fastrand::Rng;
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};

use crate::world::{Said, World};

const MOST_KILLS_IN_A_TRIAL: usize = 12;
/// A command that takes longer hangs.
const PATIENCE: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(1);
/// Longer than the second for which changes still count as a killed process's.
const ABSENCE: Duration = Duration::from_millis(1200);

/// Points, each with how many of its coming visits a kill chooses among.
pub(super) type Points = &'static [(&'static str, usize)];

pub(super) const WORKING: Points = &[
    ("ledger.before", 8),
    ("ledger.before", 30),
    ("ledger.before", 30),
    ("ledger.after", 8),
    ("ledger.after", 30),
    ("ledger.after", 30),
    ("edit.staged", 4),
    ("edit.written", 4),
    ("edit.overwritten", 1),
    ("job.spawned", 2),
    ("job.assigned", 2),
    ("job.closing", 1),
    ("supervisor.started", 2),
    ("supervisor.answered", 2),
    ("supervisor.logged", 2),
    ("supervisor.recording", 2),
    ("supervisor.recorded", 2),
    ("view.filled", 2),
    ("view.started", 2),
    ("view.ended", 2),
];
pub(super) const IN_A_HOOK: Points =
    &[("ledger.before", 3), ("ledger.after", 3), ("hook.worked", 1), ("hook.saved", 1)];
pub(super) const SETTLING: Points = &[("ledger.before", 3), ("ledger.after", 3)];
pub(super) const RESTORING: Points = &[
    ("ledger.before", 4),
    ("ledger.after", 4),
    ("restore.cleared", 10),
    ("restore.staged", 4),
    ("restore.put_back", 10),
];

/// The `nth` time that any process of a trial reaches `point`.
#[derive(Debug, Clone)]
pub(super) struct Visit {
    pub point: String,
    pub nth: usize,
}

impl fmt::Display for Visit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.point, self.nth)
    }
}

pub(super) enum Strikes {
    Never,
    Once(Visit),
    Random(Rng),
}

enum Strike {
    /// Whoever makes the visit dies, and perhaps all the others then.
    At { visit: Visit, takes_all: bool },
    /// Some time after the trace has reached this length.
    Timed { visits: usize, delay: Duration, parent: bool, supervisors: bool },
}

pub(super) struct Killer {
    strikes: Strikes,
    directory: PathBuf,
    runs: PathBuf,
    /// Whom each timed kill hit. A process that dies at a point records that itself.
    timed: Vec<&'static str>,
}

impl Killer {
    pub(super) fn new(world: &World, strikes: Strikes) -> Self {
        let (directory, runs) = (world.path("../faults"), world.path("../state/runs"));
        fs::create_dir(&directory).unwrap();
        Self { strikes, directory, runs, timed: Vec::new() }
    }

    /// `None` if the command was killed.
    pub(super) fn run(&mut self, mut command: Command, at: Points) -> Result<Option<Said>, String> {
        let mut strike = self.choose(at);
        let fatal = match &strike {
            Some(Strike::At { visit, .. }) => visit.to_string(),
            _ => String::new(),
        };
        fs::write(self.directory.join("kill"), fatal).unwrap();
        let [out, err] =
            ["out", "err"].map(|name| File::create(self.directory.join(name)).unwrap());
        command.env("PROBATUM_FAULTS", &self.directory).stdout(out).stderr(err);

        let (mut child, deadline) = (command.spawn().unwrap(), Instant::now() + PATIENCE);
        loop {
            let status = child.try_wait().unwrap();
            strike.take_if(|strike| self.deal(strike, &mut child));
            if let Some(status) = status {
                // A person seldom types the next command within a second of a crash.
                if let (None, Strikes::Random(rng)) = (status.code(), &mut self.strikes)
                    && rng.u8(..3) == 0
                {
                    thread::sleep(ABSENCE);
                }
                let (out, err) = (self.read("out"), self.read("err"));
                return Ok(status.code().map(|code| Said { code, out, err }));
            }
            if Instant::now() > deadline {
                child.kill().and_then(|()| child.wait()).unwrap();
                return Err("the command hangs".to_owned());
            }
            thread::sleep(POLL);
        }
    }

    fn choose(&mut self, points: Points) -> Option<Strike> {
        let (visits, kills) = (self.visits(), self.kills().len());
        let rng = match &mut self.strikes {
            Strikes::Never => return None,
            Strikes::Once(visit) => {
                return Some(Strike::At { visit: visit.clone(), takes_all: false });
            }
            // A fork each time, so that one choice does not shift all the later ones.
            Strikes::Random(rng) => &mut rng.fork(),
        };
        let (point, reach) = points[rng.usize(..points.len())];
        let is_spared = points != WORKING && rng.u8(..3) == 0;
        if is_spared || kills >= MOST_KILLS_IN_A_TRIAL && (points != RESTORING || rng.bool()) {
            return None;
        }
        Some(if rng.u8(..3) == 0 {
            let (parent, supervisors) =
                [(true, false), (false, true), (true, true)][rng.usize(..3)];
            let delay = Duration::from_micros(rng.u64(..8000));
            Strike::Timed {
                visits: visits.len() + rng.usize(..2 * reach),
                delay,
                parent,
                supervisors,
            }
        } else {
            let past = visits.iter().filter(|visit| visit.point == point).count();
            let visit = Visit { point: point.to_owned(), nth: past + rng.usize(1..=reach) };
            Strike::At { visit, takes_all: rng.u8(..3) == 0 }
        })
    }

    /// Returns false while it is too early.
    fn deal(&mut self, strike: &Strike, child: &mut Child) -> bool {
        match *strike {
            Strike::At { takes_all: false, .. } => {}
            Strike::At { ref visit, .. } => {
                if !self.read("deaths").lines().any(|death| death == visit.to_string()) {
                    return false;
                }
                child.kill().unwrap();
                self.kill_supervisors();
            }
            Strike::Timed { visits, delay, parent, supervisors } => {
                if self.read("trace").lines().count() < visits {
                    return false;
                }
                thread::sleep(delay);
                let parent = parent && child.try_wait().unwrap().is_none() && child.kill().is_ok();
                self.timed.push(match (parent, supervisors && self.kill_supervisors()) {
                    (true, true) => "timed.both",
                    (true, false) => "timed.parent",
                    (false, true) => "timed.supervisor",
                    // It waits for a victim.
                    (false, false) => return false,
                });
            }
        }
        true
    }

    /// Only those whose job lies in this trial's own state directory. Returns whether there was one.
    fn kill_supervisors(&self) -> bool {
        let own = format!("probatum\0--internal-supervisor\0{}/", self.runs.display());
        let supervisor = |entry: fs::DirEntry| -> Option<OwnedFd> {
            // Taken before the look, the handle cannot come to mean another process.
            let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
            let handle = pidfd_open(pid, PidfdFlags::empty()).ok()?;
            let line = fs::read_to_string(entry.path().join("cmdline")).ok()?;
            line.strip_prefix(&own)?.contains("/jobs/").then_some(handle)
        };
        let supervisors = fs::read_dir("/proc").unwrap().flatten().filter_map(supervisor);
        supervisors.filter(|handle| pidfd_send_signal(handle, Signal::KILL).is_ok()).count() > 0
    }

    /// Has the binary leave out this write.
    pub(super) fn drop_write(&self, name: &str) {
        fs::write(self.directory.join("drop"), name).unwrap();
    }

    pub(super) fn visits(&self) -> Vec<Visit> {
        let (trace, mut counts) = (self.read("trace"), BTreeMap::new());
        let visit = |point| {
            let nth = *counts.entry(point).and_modify(|count| *count += 1).or_insert(1);
            Visit { point: str::to_owned(point), nth }
        };
        trace.lines().map(visit).collect()
    }

    /// Where each kill so far came.
    pub(super) fn kills(&self) -> Vec<String> {
        self.read("deaths").lines().chain(self.timed.iter().copied()).map(str::to_owned).collect()
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.directory.join(name)).unwrap_or_default()
    }
}

impl Drop for Killer {
    /// A failed trial must leave no job behind.
    fn drop(&mut self) {
        self.kill_supervisors();
    }
}
