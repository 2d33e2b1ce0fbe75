//! The macOS backend: Seatbelt, through `sandbox-exec`. A job there owns only its process group.

mod escape_attempts;
mod probe;
mod profile;
#[path = "../unsupported.rs"]
#[expect(dead_code, reason = "what is defined here takes the place of its namesakes")]
mod unsupported;

use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::{fs, io};

use probatum_core::Isolation;
use serde::{Deserialize, Serialize};

pub(crate) use self::probe::attempt_escapes;
use self::profile::Profile;
pub(crate) use self::unsupported::*;
use crate::host::Environment;
use crate::packages::PackageAccess;
use crate::system::launcher::Launcher;
use crate::{HostEnvironment, JobSpec, StartError};

const SHORTFALLS: &str = "Seatbelt cannot give a run its own loopback, or end a process that has left its \
                          job's process group";

pub(crate) struct SandboxBackend;

pub(crate) fn choose(
    launcher: &Launcher,
    _project: &Path,
    scratch: &Path,
    _landlock_abi: u8,
    notes: &mut Vec<String>,
) -> Option<(SandboxBackend, Isolation)> {
    let probed = probe::probe(launcher, scratch, false);
    notes.push(probed.as_ref().map_or_else(Clone::clone, |_| SHORTFALLS.to_owned()));
    Some((SandboxBackend, probed.ok()?))
}

impl SandboxBackend {
    pub(crate) fn probe_ports(&self, launcher: &Launcher, scratch: &Path) -> Result<(), String> {
        probe::probe(launcher, scratch, true).map(drop)
    }

    /// The command line to run the sandbox's init under, and the restrictions that the init then verifies.
    pub(crate) fn plan(
        &self,
        host: &HostEnvironment,
        spec: &JobSpec,
        _: &Environment,
        packages: &PackageAccess,
        job_dir: &Path,
    ) -> Result<(Vec<OsString>, Restrictions), StartError> {
        let wrapper = Profile::new(host, spec, packages, job_dir)?.command();
        Ok((wrapper, Restrictions { hidden: job_dir.to_owned() }))
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Restrictions {
    hidden: PathBuf,
}

impl Restrictions {
    /// `sandbox-exec` has applied them. The probe ran under another profile, so this one is tried too.
    pub(crate) fn apply(&self) -> io::Result<Option<OwnedFd>> {
        match fs::read_dir(&self.hidden) {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Ok(None),
            _ => Err(io::Error::other("the Seatbelt profile does not hide the job's directory")),
        }
    }
}
