//! A Unix with no sandbox backend. A job there owns only its process group.

use std::ffi::{CStr, OsString};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use probatum_core::{Isolation, ResourceLimits};
use probatum_writelog::WriteLogSpec;
use rustix::process::Pid;
use serde::{Deserialize, Serialize};

use crate::host::Environment;
use crate::hosts::ProxySpec;
use crate::limits::JobLimits;
use crate::packages::{BackendAbilities, PackageAccess};
use crate::system::helper::OpenExecutable;
use crate::system::launcher::Launcher;
use crate::{HostEnvironment, JobSpec, LimitReached, StartError};

pub(crate) enum SandboxBackend {}

/// These serve the macOS backend too.
impl crate::platform::SandboxBackend {
    pub(crate) fn abilities(&self) -> BackendAbilities {
        BackendAbilities::default()
    }

    pub(crate) fn view_support(&self, _: &Path) -> crate::ViewSupport {
        crate::ViewSupport::Elsewhere
    }

    pub(crate) fn has_loopback(&self) -> bool {
        false
    }

    /// There is no network to join.
    pub(crate) fn lease(
        &self,
        _: &OpenExecutable,
        _: &JobSpec,
        _: &Path,
    ) -> Result<Option<Arc<LoopbackLease>>, StartError> {
        Ok(None)
    }
}

impl SandboxBackend {
    pub(crate) fn plan(
        &self,
        _: &HostEnvironment,
        _: &JobSpec,
        _: &Environment,
        _: &PackageAccess,
        _: &Path,
    ) -> Result<(Vec<OsString>, Restrictions), StartError> {
        match *self {}
    }

    pub(crate) fn probe_ports(&self, _: &Launcher, _: &Path) -> Result<(), String> {
        match *self {}
    }
}

#[derive(Debug)]
pub(crate) enum LoopbackLease {}

pub(crate) fn pass_lease(_: &UnixStream, _: Option<&LoopbackLease>) -> io::Result<()> {
    Ok(())
}

/// The host's own.
pub(crate) struct JobNetwork;

impl JobNetwork {
    pub(crate) fn inside<T>(&self, work: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        work()
    }
}

pub(crate) fn take_lease(_: &UnixStream) -> io::Result<JobNetwork> {
    Ok(JobNetwork)
}

pub(crate) enum Proxy {}

impl Proxy {
    pub(crate) fn start(
        _: ProxySpec,
        _: &JobNetwork,
        _: Option<&crate::platform::Restrictions>,
        _: &Path,
        _: &mut Vec<(OsString, OsString)>,
    ) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

pub(crate) fn hold_loopback(_: &Path, _: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(crate) fn send_own_namespaces() -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Restrictions {}

impl Restrictions {
    pub(crate) fn apply(&self) -> io::Result<Option<OwnedFd>> {
        match *self {}
    }
}

pub(crate) enum Interceptor {}

impl Interceptor {
    pub(crate) fn start(
        _: OwnedFd,
        _: Option<&crate::platform::Restrictions>,
        _: Option<WriteLogSpec>,
        _: impl io::Write,
    ) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

impl Drop for Interceptor {
    fn drop(&mut self) {}
}

pub(crate) fn intercept_wrapped() -> io::Result<Option<OwnedFd>> {
    Err(io::ErrorKind::Unsupported.into())
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum WrappedCommandConfinement {}

impl WrappedCommandConfinement {
    pub(crate) fn choose(_: &HostEnvironment, _: &Path, _: &Path, _: &Path) -> Option<Self> {
        None
    }

    pub(crate) fn wrapper(&self) -> Vec<OsString> {
        match *self {}
    }

    pub(crate) fn apply(&self) -> io::Result<()> {
        match *self {}
    }
}

pub(crate) fn probe_state_dir_guard(_: &str) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(crate) fn choose(
    _: &Launcher,
    _: &Path,
    _: &Path,
    _: u8,
    notes: &mut Vec<String>,
) -> Option<(SandboxBackend, Isolation)> {
    notes.push(format!("there is no sandbox for {}; use Linux to have one", std::env::consts::OS));
    None
}

pub(crate) fn attempt_escapes(_: &str) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(crate) fn become_helper(_: &CStr) -> io::Result<()> {
    Ok(())
}

pub(crate) fn isolate() -> io::Result<()> {
    Ok(())
}

pub(crate) fn adopt_orphans() -> io::Result<()> {
    Ok(())
}

pub(crate) fn children() -> Vec<Pid> {
    Vec::new()
}

/// No limit is kept here.
pub(crate) struct LimitMonitor;

impl LimitMonitor {
    pub(crate) fn start(_: &JobLimits) -> Self {
        Self
    }

    pub(crate) fn next_check(&self) -> Option<Instant> {
        None
    }

    pub(crate) fn check(&mut self, _: Option<LimitReached>) -> Option<LimitReached> {
        None
    }

    pub(crate) fn finish(&mut self, _: Option<LimitReached>) -> Option<LimitReached> {
        None
    }
}

pub(crate) enum Cgroup {}

impl Cgroup {
    pub(crate) fn if_delegated(_: ResourceLimits) -> Option<Self> {
        None
    }

    pub(crate) fn holding<T>(&self, _: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        match *self {}
    }

    pub(crate) fn limit_reached(&self) -> Option<LimitReached> {
        match *self {}
    }
}

pub(crate) fn raise_oom_score() {}

pub(crate) fn bound_forks(_: ResourceLimits) {}
