//! Measures what this process's descendants use.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, getpgrp, kill_process, kill_process_group};

use super::disk::Space;
use super::machine::figure;
use crate::platform::process::descendants;

const KILL_TIMEOUT: Duration = Duration::from_secs(30);
/// The sandbox's own processes: bubblewrap and the init.
const HELPERS: [&str; 2] = ["bwrap", "probatum-stage"];

#[derive(Default)]
pub(super) struct ProcessUsage {
    ids: Vec<Pid>,
    /// Processes and threads.
    pub tasks: u64,
    /// Memory that no file backs. A shared page counts once for each process.
    pub memory: u64,
    /// The process groups that were stopped for the count.
    stopped: HashSet<Pid>,
}

impl ProcessUsage {
    /// Counts no further than just past `most_tasks`.
    pub(super) fn count(most_tasks: u64, stops_them: bool) -> Self {
        let mut counted = Self::default();
        for (id, status) in descendants() {
            let kib = |name| figure(&status, name).unwrap_or(0);
            if let Some(group) = group_in(&status).filter(|_| stops_them)
                && counted.stopped.insert(group)
            {
                kill_process_group(group, Signal::STOP).ok();
            }
            counted.ids.push(id);
            if counted.ids.len() > HELPERS.len() || !is_helper(&status) {
                counted.tasks += figure(&status, "Threads:").unwrap_or(1);
                counted.memory += (kib("RssAnon:") + kib("RssShmem:") + kib("VmSwap:")) << 10;
            }
            if counted.tasks > most_tasks {
                break;
            }
        }
        counted
    }

    pub(super) fn release(&self) {
        for &group in &self.stopped {
            kill_process_group(group, Signal::CONT).ok();
        }
    }

    /// As `memory`, with a shared page counted once, and with their files in memory. The kernel walks every page for it.
    pub(super) fn exact_memory(&self) -> u64 {
        let (mut private, mut mapped) = (0, 0);
        for id in &self.ids {
            let read = |file, names: [&str; 3]| {
                let text = fs::read_to_string(format!("/proc/{id}/{file}")).ok()?;
                let [anonymous, swapped, shared] = names.map(|name| figure(&text, name));
                Some((anonymous? + swapped?, shared?))
            };
            let (own, shared) = read("smaps_rollup", ["Pss_Anon:", "SwapPss:", "Pss_Shmem:"])
                .or_else(|| read("status", ["RssAnon:", "VmSwap:", "RssShmem:"]))
                .unwrap_or_default();
            (private, mapped) = (private + (own << 10), mapped + (shared << 10));
        }
        private + mapped.max(self.files_in_memory())
    }

    /// The size of the memfds that the processes hold open, and of the sandbox's own `/dev/shm`.
    fn files_in_memory(&self) -> u64 {
        let lists = self.ids.iter().flat_map(|id| fs::read_dir(format!("/proc/{id}/fd")));
        let is_memfd = |file: PathBuf| file.as_os_str().as_encoded_bytes().starts_with(b"/memfd:");
        let open = lists.flatten().flatten().map(|entry| entry.path());
        let nameless = open.filter(|link| link.read_link().is_ok_and(is_memfd));
        let sizes = nameless.flat_map(|it| it.metadata()).map(|it| (it.ino(), it.blocks() * 512));
        let device = |path: &Path| path.metadata().ok().map(|found| found.dev());
        let hosts = device("/dev/shm".as_ref());
        let shown = self.ids.iter().map(|id| PathBuf::from(format!("/proc/{id}/root/dev/shm")));
        let own = { shown }.find(|path| device(path).is_some_and(|it| Some(it) != hosts));
        let named =
            own.and_then(|path| Space::at(&path)).map_or(0, |space| space.size - space.free);
        HashMap::<_, _>::from_iter(sizes).values().sum::<u64>() + named
    }

    /// How much the processes, and the children that they have waited for, have written anywhere.
    pub(super) fn bytes_written() -> u64 {
        let written = |(id, _)| {
            let text = fs::read_to_string(format!("/proc/{id}/io")).ok()?;
            figure(&text, "wchar:").max(figure(&text, "write_bytes:"))
        };
        // The init's figure would include every earlier job.
        descendants().filter(|(_, status)| !is_helper(status)).filter_map(written).sum()
    }

    /// Kills whole process groups, since that works however fast their members fork.
    pub(super) fn kill_all() {
        let (deadline, mut is_any_left) = (Instant::now() + KILL_TIMEOUT, true);
        while std::mem::take(&mut is_any_left) && Instant::now() < deadline {
            let mut groups = HashSet::new();
            for (id, status) in descendants() {
                if let Some(group) = group_in(&status).filter(|&group| groups.insert(group)) {
                    kill_process_group(group, Signal::KILL).ok();
                }
                let is_zombie = status.contains("\nState:\tZ");
                is_any_left |= kill_process(id, Signal::KILL).is_ok() && !is_zombie;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

fn is_helper(status: &str) -> bool {
    let name = status.lines().next().and_then(|line| line.strip_prefix("Name:\t"));
    name.is_some_and(|name| HELPERS.contains(&name))
}

/// A process's group, unless that is the supervisor's own.
fn group_in(status: &str) -> Option<Pid> {
    let group = Pid::from_raw(figure(status, "NSpgid:")?.try_into().ok()?)?;
    (group != getpgrp() && !group.is_init()).then_some(group)
}
