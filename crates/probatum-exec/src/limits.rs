//! A job's limits on memory, processes and disk, and the message for each.

use std::ffi::OsString;
use std::fmt;

use bytesize::ByteSize;
use probatum_core::ResourceLimits;
use serde::{Deserialize, Serialize};

#[cfg(unix)]
use crate::Confinement;

/// The limit that a job was stopped at.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LimitReached {
    Memory(u64),
    /// The machine had no more than this left, whatever the job's own limit.
    MachineMemory(u64),
    Processes(u64),
    Disk(u64),
    /// A file system had no more than this left.
    FreeSpace(u64),
}

impl fmt::Display for LimitReached {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const REMOVED: &str =
            "Any files that it wrote in $TMPDIR are removed, and those elsewhere stay";
        let size = |bytes: &u64| ByteSize(*bytes).display().iec();
        f.write_str("was stopped ")?;
        match self {
            Self::Memory(most) => {
                write!(f, "at the limit of {} of memory (`sandbox.memory`)", size(most))
            }
            Self::MachineMemory(left) => write!(
                f,
                "because the machine had under {} of memory left, before it reached `sandbox.memory`",
                size(left)
            ),
            Self::Processes(most) => {
                write!(f, "at the limit of {most} processes and threads (`sandbox.processes`)")
            }
            Self::Disk(most) => {
                write!(
                    f,
                    "at the limit of {} of new files on disk (`sandbox.disk`). {REMOVED}",
                    size(most)
                )
            }
            Self::FreeSpace(left) => write!(
                f,
                "at the limit on disk: it must leave {} free, whatever `sandbox.disk` allows. {REMOVED}",
                size(left)
            ),
        }
    }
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
