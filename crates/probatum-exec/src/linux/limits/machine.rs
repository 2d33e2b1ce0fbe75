//! The machine's memory, cores and tasks.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

pub(super) const CGROUPS: &str = "/sys/fs/cgroup";

pub(super) struct Memory {
    pub total: u64,
    pub available: u64,
    /// What files in memory and shared mappings hold.
    pub shared: u64,
}

impl Memory {
    pub(super) fn now() -> Self {
        let text = fs::read_to_string("/proc/meminfo").unwrap_or_default();
        let bytes = |name, otherwise| figure(&text, name).map_or(otherwise, |kib| kib << 10);
        Self {
            total: bytes("MemTotal:", u64::MAX),
            available: bytes("MemAvailable:", u64::MAX),
            shared: bytes("Shmem:", 0),
        }
    }
}

/// The number after `name`, in a file of the kernel's that has a name and a number on each line.
pub(super) fn figure(text: &str, name: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok())
}

/// The machine's memory or, in a container, its share of that.
pub(super) fn usable_memory() -> u64 {
    static USABLE: LazyLock<u64> = LazyLock::new(|| {
        let caps = [("", "memory.max"), ("memory", "memory.limit_in_bytes")];
        let caps = caps.into_iter().flat_map(|(controller, file)| {
            let own = own_cgroup(controller).unwrap_or_default();
            let cap = |group: &Path| fs::read_to_string(group.join(file)).ok()?.trim().parse().ok();
            Vec::from_iter(own.ancestors().take_while(|it| it.starts_with(CGROUPS)).filter_map(cap))
        });
        caps.fold(Memory::now().total, u64::min)
    });
    *USABLE
}

/// The directory of this process's cgroup. The unified hierarchy names no controller.
pub(super) fn own_cgroup(controller: &str) -> Option<PathBuf> {
    let groups = fs::read_to_string("/proc/self/cgroup").ok()?;
    let (_, path) = groups.lines().find_map(|line| line.split_once(&format!(":{controller}:/")))?;
    Some(Path::new(CGROUPS).join(controller).join(path))
}

pub(super) fn cores() -> u64 {
    rustix::thread::sched_getaffinity(None).map_or(1, |cores| cores.count().into())
}

/// How many processes and threads there are.
pub(super) fn tasks() -> u64 {
    runnable_and_all().map_or(0, |(_, all)| all)
}

pub(super) fn runnable_tasks() -> u64 {
    runnable_and_all().map_or(0, |(runnable, _)| runnable)
}

fn runnable_and_all() -> Option<(u64, u64)> {
    let load = fs::read_to_string("/proc/loadavg").ok()?;
    let (runnable, all) = load.split(' ').nth(3)?.split_once('/')?;
    runnable.parse().ok().zip(all.parse().ok())
}
