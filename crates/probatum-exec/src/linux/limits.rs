//! Enforces a job's limits by measuring its processes and the disks that it can write.
//!
//! That needs no privilege and no cgroup. The closer a job is to a limit, the sooner it is measured again. Where a
//! cgroup is delegated, the kernel holds it to its memory and its processes as well.

mod cgroup;
mod disk;
mod machine;
mod usage;

use std::fs;
use std::time::{Duration, Instant};

use probatum_core::ResourceLimits;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

pub(crate) use self::cgroup::Cgroup;
use self::disk::DiskMonitor;
pub(super) use self::disk::Space;
use self::machine::Memory;
use self::usage::ProcessUsage;
use crate::LimitReached;
use crate::limits::JobLimits;

const SHORTEST_PAUSE: Duration = Duration::from_millis(2);
/// A quick command ends before it is ever measured.
const FIRST_MEASURE: Duration = Duration::from_millis(20);
/// Reading the machine's own figures takes microseconds, so that is done this often.
const LONGEST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_UNMEASURED: Duration = Duration::from_secs(1);
/// An upper bound on how fast a job can allocate or write.
const BYTES_A_SECOND: f64 = 8e9;
const FEWEST_DEFAULT_TASKS: u64 = 4096;
const DEFAULT_TASKS_A_CORE: u64 = 128;

/// The config's limits, with this machine's defaults filled in.
#[derive(Clone, Copy)]
struct ResolvedLimits {
    memory: u64,
    tasks: u64,
}

impl From<ResourceLimits> for ResolvedLimits {
    fn from(ResourceLimits { memory, processes, .. }: ResourceLimits) -> Self {
        let for_each_core = || DEFAULT_TASKS_A_CORE * machine::cores();
        Self {
            memory: memory.unwrap_or_else(|| machine::usable_memory() / 4 * 3),
            tasks: processes.map_or_else(|| for_each_core().max(FEWEST_DEFAULT_TASKS), u64::from),
        }
    }
}

/// Makes the supervisor's jobs the OOM killer's first choice. Call it before the supervisor closes its `/proc` entry.
pub(crate) fn raise_oom_score() {
    fs::write("/proc/self/oom_score_adj", "500").ok();
}

/// Has the kernel refuse processes to a job that forks faster than it is measured. Root is exempt from that.
pub(crate) fn bound_forks(limits: ResourceLimits) {
    // The kernel counts all of the user's tasks, and there may be more of the others later.
    let most = machine::tasks() + ResolvedLimits::from(limits).tasks + FEWEST_DEFAULT_TASKS;
    let Rlimit { current, maximum } = getrlimit(Resource::Nproc);
    let lower = |limit: Option<u64>| Some(limit.map_or(most, |limit| limit.min(most)));
    setrlimit(Resource::Nproc, Rlimit { current: lower(current), maximum: lower(maximum) }).ok();
}

pub(crate) struct LimitMonitor {
    bounds: ResolvedLimits,
    disks: DiskMonitor,
    next_check: Instant,
    next_measure: Instant,
    /// With more tasks than this on the machine, the job may be over its limit.
    most_machine_tasks: u64,
    /// The machine's shared memory when the job was first measured.
    shared_at_start: Option<u64>,
    last_memory: u64,
}

impl LimitMonitor {
    pub(crate) fn start(allowance: &JobLimits) -> Self {
        let (bounds, now) = (ResolvedLimits::from(allowance.limits), Instant::now());
        let disks = DiskMonitor::before_job(allowance);
        Self {
            next_check: now + time_to_use(disks.room()).min(FIRST_MEASURE),
            next_measure: now + FIRST_MEASURE,
            most_machine_tasks: machine::tasks() + bounds.tasks,
            shared_at_start: None,
            last_memory: 0,
            bounds,
            disks,
        }
    }

    pub(crate) fn next_check(&self) -> Option<Instant> {
        Some(self.next_check)
    }

    /// If its cgroup or a measurement shows the job over a limit, kills the job and returns that limit.
    pub(crate) fn check(&mut self, by_kernel: Option<LimitReached>) -> Option<LimitReached> {
        let reached = by_kernel.or_else(|| self.disks.check()).or_else(|| self.measure_if_due());
        if reached.is_some() {
            ProcessUsage::kill_all();
        }
        let soonest = Instant::now() + time_to_use(self.disks.room()).min(LONGEST_PAUSE);
        self.next_check = soonest.min(self.next_measure);
        reached
    }

    /// Call this once the job's processes have gone. `reached` is the limit that stopped it, if any.
    pub(crate) fn finish(&mut self, reached: Option<LimitReached>) -> Option<LimitReached> {
        // The job may have done all its writing since the last check.
        let reached = reached.or_else(|| self.disks.check());
        if let Some(LimitReached::Disk(_) | LimitReached::FreeSpace(_)) = reached {
            self.disks.clear_temp();
        }
        reached
    }

    fn measure_if_due(&mut self) -> Option<LimitReached> {
        let (began, machine_tasks) = (Instant::now(), machine::tasks());
        let has_multiplied = machine_tasks > self.most_machine_tasks;
        if began < self.next_measure && !has_multiplied {
            return None;
        }
        // Thousands of busy processes would leave this one no time to count them.
        let is_fork_bomb = has_multiplied && machine::runnable_tasks() > 16 * machine::cores();
        let processes = ProcessUsage::count(self.bounds.tasks, is_fork_bomb);
        if processes.tasks > self.bounds.tasks {
            return Some(LimitReached::Processes(self.bounds.tasks));
        }
        processes.release();
        self.most_machine_tasks = machine_tasks + self.bounds.tasks - processes.tasks;

        let most = self.bounds.memory;
        let Memory { total, available, shared } = Memory::now();
        // A file in memory belongs to no process, and the machine's shared memory is the cheapest sign of one.
        let new_shared = shared.saturating_sub(*self.shared_at_start.get_or_insert(shared));
        let held = processes.memory + new_shared;
        let own = if held > most { processes.exact_memory() } else { processes.memory };
        let reserve = (total / 32).min(1 << 30);
        let is_growing = held > std::mem::replace(&mut self.last_memory, held);
        if own > most {
            return Some(LimitReached::Memory(most));
        } else if available < reserve && held > total / 8 && is_growing {
            return Some(LimitReached::MachineMemory(reserve));
        }
        let room = (most - own).min(available.saturating_sub(reserve / 2));
        // Measuring takes a tenth of one core at most.
        let pause = time_to_use(room).max(began.elapsed() * 10).min(LONGEST_UNMEASURED);
        self.next_measure = Instant::now() + pause;
        None
    }
}

fn time_to_use(bytes: u64) -> Duration {
    Duration::from_secs_f64(bytes as f64 / BYTES_A_SECOND).max(SHORTEST_PAUSE)
}
