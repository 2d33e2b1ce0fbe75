//! A cgroup of a sandbox's own, where the user may make one, as in a systemd session.

use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use probatum_core::ResourceLimits;
use rustix::process::{geteuid, getpid};

use super::ResolvedLimits;
use super::machine::{figure, own_cgroup};
use crate::LimitReached;

/// The tasks that bubblewrap and the sandbox's init add to a job's own.
const HELPER_TASKS: u64 = 4;

pub(crate) struct Cgroup {
    directory: PathBuf,
    own: PathBuf,
    bounds: ResolvedLimits,
}

impl Cgroup {
    pub(crate) fn if_delegated(limits: ResourceLimits) -> Option<Self> {
        Self::beside(&own_cgroup("")?, limits.into())
    }

    /// A cgroup that holds a process can have no children with limits, so the new one is a sibling.
    fn beside(own: &Path, bounds: ResolvedLimits) -> Option<Self> {
        let parent = own.parent().filter(|parent| is_delegated(parent))?;
        let controllers = fs::read_to_string(parent.join("cgroup.subtree_control")).ok()?;
        if !["memory", "pids"].iter().all(|it| controllers.split_whitespace().any(|has| has == *it))
        {
            return None;
        }
        let directory = parent.join(format!("probatum-{}", getpid()));
        fs::create_dir(&directory).ok()?;
        let group = Self { directory, own: own.to_owned(), bounds };
        let set = |file, value: u64| fs::write(group.directory.join(file), value.to_string());
        set("memory.max", bounds.memory).and(set("pids.max", bounds.tasks + HELPER_TASKS)).ok()?;
        // Not every kernel accounts for swap.
        set("memory.swap.max", 0).ok();
        Some(group)
    }

    /// What `spawn` starts is in the cgroup from its first instruction. The supervisor stays out of it.
    pub(crate) fn holding<T>(&self, spawn: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        let join = |group: &Path| fs::write(group.join("cgroup.procs"), getpid().to_string());
        let has_joined = join(&self.own).and_then(|()| join(&self.directory)).is_ok();
        let spawned = spawn();
        if has_joined {
            join(&self.own)?;
        }
        spawned
    }

    /// The limit that the kernel has enforced, if any.
    pub(crate) fn limit_reached(&self) -> Option<LimitReached> {
        let has_counted = |file, event| {
            let events = fs::read_to_string(self.directory.join(file)).unwrap_or_default();
            figure(&events, event).is_some_and(|count| count > 0)
        };
        if has_counted("memory.events", "oom_kill ") {
            Some(LimitReached::Memory(self.bounds.memory))
        } else {
            has_counted("pids.events", "max ").then_some(LimitReached::Processes(self.bounds.tasks))
        }
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        fs::remove_dir(&self.directory).ok();
    }
}

/// Whether the user may manage `group`. Root can write any cgroup, so for root systemd's delegation mark is required.
fn is_delegated(group: &Path) -> bool {
    let is_marked = |name| {
        let mut value = [0];
        rustix::fs::getxattr(group, name, &mut value).is_ok() && value == *b"1"
    };
    let is_own = group.metadata().is_ok_and(|found| found.uid() == geteuid().as_raw());
    is_own && (!geteuid().is_root() || is_marked("user.delegate") || is_marked("trusted.delegate"))
}

/// The hierarchy is simulated by plain files, so these show what is read and written, and not what a kernel does.
#[cfg(test)]
mod tests {
    use rustix::fs::{XattrFlags, setxattr};

    use super::*;

    const BOUNDS: ResolvedLimits = ResolvedLimits { memory: 1 << 30, tasks: 100 };

    fn hierarchy(controllers: &str) -> (tempfile::TempDir, PathBuf) {
        let slice = tempfile::tempdir().unwrap();
        let own = slice.path().join("terminal.scope");
        fs::create_dir(&own).unwrap();
        fs::write(slice.path().join("cgroup.subtree_control"), controllers).unwrap();
        if geteuid().is_root() {
            assert!(Cgroup::beside(&own, BOUNDS).is_none());
            setxattr(slice.path(), "trusted.delegate", b"1", XattrFlags::empty()).unwrap();
        }
        (slice, own)
    }

    #[test]
    fn a_delegated_cgroup_gets_the_limits_and_names_the_one_that_was_reached() {
        let (_slice, own) = hierarchy("cpu memory pids\n");
        let group = Cgroup::beside(&own, BOUNDS).unwrap();
        let read = |file| fs::read_to_string(group.directory.join(file));
        assert_eq!([read("memory.max").unwrap(), read("pids.max").unwrap()], ["1073741824", "104"]);
        assert_eq!(group.holding(|| read("cgroup.procs")).unwrap(), getpid().to_string());

        let count = |file, events| fs::write(group.directory.join(file), events).unwrap();
        count("memory.events", "max 9\noom 0\noom_kill 0\n");
        assert_eq!(group.limit_reached(), None);
        count("pids.events", "max 2\n");
        assert_eq!(group.limit_reached(), Some(LimitReached::Processes(100)));
        count("memory.events", "max 9\noom 1\noom_kill 1\n");
        assert_eq!(group.limit_reached(), Some(LimitReached::Memory(1 << 30)));
    }

    #[test]
    fn a_cgroup_without_the_controllers_is_passed_over() {
        let (_slice, own) = hierarchy("pids\n");
        assert!(Cgroup::beside(&own, BOUNDS).is_none());
    }
}
