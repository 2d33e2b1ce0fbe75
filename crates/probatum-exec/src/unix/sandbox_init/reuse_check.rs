//! Tells whether a sandbox is unchanged, and so can be reused for the next job.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::time::Instant;

use rustix::event::{PollFd, PollFlags};

use crate::system::helper::{is_ready, poll_until};

pub(super) struct ReuseCheck {
    /// Replacing a file from outside takes away the mount that protected it, and the kernel then says so here.
    mounts: File,
    leftovers: SandboxLeftovers,
}

/// What a command can change that belongs to the sandbox alone.
#[derive(PartialEq)]
struct SandboxLeftovers {
    directories: [Option<(i64, i64)>; 5],
    ipc_objects: [Option<Vec<u8>>; 3],
    /// Any process may set these of another, and the next command would inherit them.
    limits: [String; 2],
    scheduling: Vec<String>,
    io_priority: libc::c_long,
}

impl ReuseCheck {
    pub(super) fn watch() -> Option<Self> {
        let mounts = File::open("/proc/self/mountinfo").ok()?;
        Some(Self { mounts, leftovers: SandboxLeftovers::now() })
    }

    pub(super) fn has_lost_a_mount(&self) -> bool {
        let mut fds = [PollFd::new(&self.mounts, PollFlags::PRI)];
        poll_until(&mut fds, Some(Instant::now())).is_err() || is_ready(&fds[0])
    }

    pub(super) fn has_leftovers(&self) -> bool {
        self.leftovers != SandboxLeftovers::now()
    }
}

impl SandboxLeftovers {
    fn now() -> Self {
        let changed =
            |path| fs::metadata(path).ok().map(|found| (found.ctime(), found.ctime_nsec()));
        let listed = |kind| fs::read(format!("/proc/sysvipc/{kind}")).ok();
        let own = |name| fs::read_to_string(format!("/proc/self/{name}")).unwrap_or_default();
        let (stat, status) = (own("stat"), own("status"));
        let nice_and_policy = [19, 41].map(|field| stat.split(' ').nth(field - 1));
        let processors = status.lines().find(|line| line.starts_with("Cpus_allowed:"));
        let scheduling = nice_and_policy.into_iter().chain([processors]).flatten();
        Self {
            limits: ["limits", "oom_score_adj"].map(own),
            scheduling: scheduling.map(str::to_owned).collect(),
            io_priority: io_priority(),
            directories: ["/dev", "/dev/shm", "/dev/pts", "/dev/pts/ptmx", "/run"].map(changed),
            ipc_objects: ["msg", "sem", "shm"].map(listed),
        }
    }
}

#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "no library in use reads it, and /proc does not show it")]
fn io_priority() -> libc::c_long {
    const OF_A_PROCESS: libc::c_int = 1;
    // SAFETY: the call takes two numbers, and touches no memory.
    unsafe { libc::syscall(libc::SYS_ioprio_get, OF_A_PROCESS, 0) }
}

#[cfg(not(target_os = "linux"))]
fn io_priority() -> libc::c_long {
    0
}
