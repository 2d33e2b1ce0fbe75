//! What Windows has in place of a backend: no isolation, and a way to start the commands that are let through.

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::time::Duration;

use probatum_core::Secrets;
use serde::{Deserialize, Serialize};

use super::launch::{LaunchSpec, find_bash};
use crate::job_dir::JobDir;
use crate::packages::PackageAccess;
use crate::sandbox::{GoAhead, JobStarter};
use crate::{HostEnvironment, Job, JobSpec, Sandbox, StartError};

/// What the supervisor is told. It holds secrets, so it never touches the disk or a command line.
#[derive(Serialize, Deserialize)]
pub(super) struct JobRequest {
    pub(super) launch: LaunchSpec,
    pub(super) timeout: Duration,
    pub(super) interactive: bool,
    pub(super) input: Option<String>,
    pub(super) secrets: Secrets,
}

/// `supervise` gets this binary's path, and returns once a supervisor has the job.
pub(super) fn sandbox(
    host: HostEnvironment,
    supervise: impl Fn(&Path, &JobDir, &JobRequest) -> io::Result<()> + Send + Sync + 'static,
) -> Sandbox {
    let mut notes =
        vec!["there is no sandbox for Windows; run Probatum inside WSL 2 to have one".to_owned()];
    if find_bash(&host.env).is_none() {
        notes.push("the `bash` tool needs Git for Windows, which is not on PATH".to_owned());
    }
    Sandbox::new(Launcher { host, supervise }, None, notes)
}

struct Launcher<S> {
    host: HostEnvironment,
    supervise: S,
}

impl<S: Fn(&Path, &JobDir, &JobRequest) -> io::Result<()> + Send + Sync> JobStarter
    for Launcher<S>
{
    fn host(&self) -> &HostEnvironment {
        &self.host
    }

    fn start(&self, dir: &Path, spec: &JobSpec, go_ahead: GoAhead<'_>) -> Result<Job, StartError> {
        let request = JobRequest {
            launch: LaunchSpec::new(&spec.argv, &spec.cwd, environment(&self.host, spec))?,
            timeout: spec.timeout,
            interactive: spec.interactive,
            input: spec.input.clone(),
            secrets: spec.secrets.clone(),
        };
        spec.cwd.read_dir().map_err(StartError::path("working directory", &spec.cwd))?;
        go_ahead().then_some(()).ok_or(StartError::Withdrawn)?;
        let dir = JobDir::create(dir).map_err(StartError::path("job's directory", dir))?;
        (self.supervise)(&self.host.helper, &dir, &request).map_err(StartError::Supervisor)?;
        Ok(Job::attach(&dir.0))
    }
}

/// The job's environment. On Windows, variable names ignore case.
fn environment(host: &HostEnvironment, spec: &JobSpec) -> Vec<(OsString, OsString)> {
    let (mut host, confinement) = (host.clone(), &spec.confinement);
    host.env
        .retain(|(name, _)| !confinement.withheld.iter().any(|it| name.eq_ignore_ascii_case(it)));
    let mut env = Vec::from_iter(host.environment_for(spec, &PackageAccess::default()));
    env.extend(["TEMP", "TMP"].map(|name| (name.into(), confinement.temp.clone().into())));
    env
}
