//! Jobs, their supervisor and the sandbox.
//!
//! A job runs under a supervisor, which is this same binary. How processes are started, watched and ended is the
//! business of `system`, which is `unix/` or `windows/`. On a Unix, `platform` confines them.
//!
//! The caller knows a job only by its directory, so the job outlives a crash of the caller.

mod failure_hints;
#[cfg(unix)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
mod fs_view;
mod git;
#[cfg_attr(windows, expect(dead_code, reason = "with no sandbox, the home directory is open"))]
mod home;
mod host;
mod hosts;
mod job;
mod job_dir;
mod job_spec;
mod limits;
mod log;
mod loopback;
#[cfg(test)]
#[cfg(target_os = "linux")]
#[path = "macos/tests.rs"]
mod macos;
mod missing_grants;
mod outside_reads;
#[cfg_attr(
    windows,
    expect(dead_code, reason = "with no sandbox, commands use their user's caches")
)]
mod packages;
#[cfg(unix)]
#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(target_os = "macos", path = "macos/mod.rs")]
#[cfg_attr(not(any(target_os = "linux", target_os = "macos")), path = "unsupported.rs")]
mod platform;
#[cfg(any(target_os = "linux", target_os = "macos"))]
mod probe;
mod sandbox;
#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod system;
mod view;
#[cfg(test)]
#[cfg(unix)]
#[path = "windows/tests.rs"]
mod windows;
mod wrapped_command;

pub use failure_hints::FailedCommand;
pub use git::GitDirs;
pub use home::CachedReadableHome;
pub use host::{HostEnvironment, credential_stores};
pub use hosts::HostLog;
pub use job::{Exit, Job, JobEnding, JobError, JobStatus, WaitFor, wait};
pub use job_spec::{Confinement, JobSpec, Pipes};
pub use limits::LimitReached;
pub use log::{Log, LogExcerpt, LogPage, MatchedLine, Matches, Stream};
pub use loopback::Loopback;
pub use packages::PackageCache;
#[cfg(target_os = "linux")]
pub use platform::proxy::request::pass_on_proxy_request;
pub use sandbox::{CommandAdmission, GoAhead, Sandbox, StartError};
pub use system::{Channel, ComputeProcess, run_helper};
pub use view::{View, ViewSupport};
pub use wrapped_command::{StreamRouting, WrappedCommand, WrappedExit};
