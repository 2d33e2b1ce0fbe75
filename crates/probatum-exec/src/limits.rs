//! A job's limits on memory, processes and disk, and the message for each.

use std::ffi::OsString;

use bytesize::ByteSize;
use probatum_core::ResourceLimits;
use serde::{Deserialize, Serialize};

#[cfg(unix)]
use crate::Confinement;

const REMOVED: &str = "Any files that it wrote in $TMPDIR are removed, and those elsewhere stay";

/// The limit that a job was stopped at.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum LimitReached {
    #[error("was stopped at the limit of {} of memory (`sandbox.memory`)", size(.0))]
    Memory(u64),
    /// The machine had no more than this left, whatever the job's own limit.
    #[error("was stopped because the machine had under {} of memory left, before it reached `sandbox.memory`", size(.0))]
    MachineMemory(u64),
    #[error("was stopped at the limit of {0} processes and threads (`sandbox.processes`)")]
    Processes(u64),
    #[error("was stopped at the limit of {} of new files on disk (`sandbox.disk`). {REMOVED}", size(.0))]
    Disk(u64),
    /// A file system had no more than this left.
    #[error(
        "was stopped at the limit on disk: it must leave {} free, whatever `sandbox.disk` allows. {REMOVED}",
        size(.0)
    )]
    FreeSpace(u64),
}

fn size(bytes: &u64) -> bytesize::Display {
    ByteSize(*bytes).display().iec()
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(windows, expect(dead_code, reason = "no limit is kept there"))]
pub(crate) struct JobLimits {
    pub limits: ResourceLimits,
    /// A directory on each file system that the job can fill.
    pub writable: Vec<OsString>,
    pub temp: OsString,
}

#[cfg(unix)]
impl JobLimits {
    pub(crate) fn of(confinement: &Confinement) -> Self {
        let writable = confinement.lasting_roots().chain(confinement.scratch_roots());
        Self {
            limits: confinement.limits,
            writable: writable.map(Into::into).collect(),
            temp: confinement.temp.clone().into(),
        }
    }
}
