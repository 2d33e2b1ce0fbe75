//! Probes the backends of a Unix, and hands jobs to their supervisors.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use crate::hosts::ProxySpec;
use crate::job_dir::JobDir;
use crate::limits::JobLimits;
use crate::platform::{self, SandboxBackend};
use crate::sandbox::{GoAhead, JobStarter};
use crate::system::helper::OpenExecutable;
use crate::system::probe_cache::ProbeCache;
use crate::system::sandbox_init::LaunchSpec;
use crate::system::supervisor::{JobRequest, StartRefusal};
use crate::system::supervisor_connection::{SandboxLayout, SupervisorConnection};
use crate::{HostEnvironment, Job, JobSpec, Sandbox, StartError, ViewSupport};

pub(crate) fn choose(
    landlock_abi: u8,
    probe_cache: Option<PathBuf>,
    host: HostEnvironment,
    project: &Path,
    scratch: &Path,
) -> Sandbox {
    let (helper, probe_cache) = (OpenExecutable::open(&host.helper), ProbeCache(probe_cache));
    let mut launcher =
        Launcher { helper, host, probe_cache, backend: None, connection: None.into() };
    let mut notes = Vec::new();
    let (backend, isolation) =
        platform::choose(&launcher, project, scratch, landlock_abi, &mut notes).unzip();
    launcher.backend = backend;
    Sandbox::new(launcher, isolation, notes)
}

impl JobStarter for Launcher {
    fn host(&self) -> &HostEnvironment {
        &self.host
    }

    fn start(&self, dir: &Path, spec: &JobSpec, go_ahead: GoAhead<'_>) -> Result<Job, StartError> {
        self.start_under(self.backend.as_ref(), dir, spec, go_ahead)
    }

    fn probe_ports(&self, scratch: &Path) -> Result<(), String> {
        self.backend.iter().try_for_each(|backend| backend.probe_ports(self, scratch))
    }

    fn view_support(&self, scratch: &Path) -> ViewSupport {
        self.backend.as_ref().map_or(ViewSupport::Elsewhere, |it| it.view_support(scratch))
    }

    fn discard_idle_sandbox(&self) {
        self.connection.lock().take();
    }
}

/// Starts jobs under any backend, so that the probe takes the same path as every command.
pub(crate) struct Launcher {
    pub(crate) host: HostEnvironment,
    pub(crate) probe_cache: ProbeCache,
    helper: io::Result<OpenExecutable>,
    /// The backend that passed its probe, if one has.
    backend: Option<SandboxBackend>,
    /// The connection to the latest job's supervisor, kept so that its sandbox can be reused.
    connection: Mutex<Option<SupervisorConnection>>,
}

impl Launcher {
    pub(crate) fn start_under(
        &self,
        backend: Option<&SandboxBackend>,
        dir: &Path,
        spec: &JobSpec,
        go_ahead: GoAhead<'_>,
    ) -> Result<Job, StartError> {
        let program = spec.argv.first().ok_or(StartError::EmptyCommand)?;
        // The final dot makes the lookup fail for a file.
        spec.cwd.join(".").metadata().map_err(StartError::path("working directory", &spec.cwd))?;
        let helper = self.helper.as_ref().map_err(|error| {
            StartError::path("supervisor", &self.host.helper)(error.kind().into())
        })?;
        let plan = || {
            let dir = &JobDir::real_path(dir).map_err(StartError::path("job's directory", dir))?;
            let abilities = backend.map(SandboxBackend::abilities).unwrap_or_default();
            let packages = spec.confinement.packages.as_ref();
            let packages = packages.map(|cache| cache.provide(&self.host, spec, abilities));
            let mut packages = packages.transpose()?.unwrap_or_default();
            if backend.is_some() && !abilities.can_mount && !abilities.can_intercept {
                packages.name_gits_substitute(&self.host);
            }
            let env = self.host.environment_for(spec, &packages);
            let plan = backend.map(|backend| backend.plan(&self.host, spec, &env, &packages, dir));
            Ok::<_, StartError>((packages, env, plan.transpose()?.unzip()))
        };
        let plan = plan();
        go_ahead().then_some(()).ok_or(StartError::Withdrawn)?;
        let (dir, control) = JobDir::create(dir)
            .and_then(|dir| dir.make_pipes(spec.interactive).map(|control| (dir, control)))
            .map_err(StartError::path("job's directory", dir))?;

        let launch = || {
            let (packages, env, (wrapper, restrictions)) = plan?;
            let lease = backend.map(|backend| backend.lease(helper, spec, &dir.0));
            let lease = lease.transpose()?.flatten();
            let request = JobRequest {
                dir: dir.0.clone().into(),
                wrapper: Vec::new(),
                launch: LaunchSpec {
                    program: packages.relocate(program),
                    args: spec.argv[1..].iter().map(|word| packages.relocate(word)).collect(),
                    cwd: spec.cwd.clone().into(),
                    env: env.into_iter().collect(),
                    restrictions,
                    is_low_priority: spec.is_low_priority,
                },
                timeout: spec.timeout,
                interactive: spec.interactive,
                input: spec.input.clone(),
                secrets: spec.secrets.clone(),
                allowance: JobLimits::of(&spec.confinement),
                write_log: spec.confinement.write_log.clone(),
                proxy: ProxySpec::of(&self.host, spec)
                    .filter(|_| backend.is_some_and(SandboxBackend::has_loopback)),
            };
            let layout = SandboxLayout::new(wrapper.unwrap_or_default(), lease);
            let pipes = spec.pipes.iter().flat_map(|it| [it.stdin.as_fd(), it.stdout.as_fd()]);
            let pipes = pipes.chain(spec.lifeline.iter().map(|it| it.as_fd()));
            let files = Vec::from_iter([control.as_fd()].into_iter().chain(pipes));
            let connection = self.assign(helper, layout, &files, request)?;
            drop(control);
            // Only a run's jobs reuse a sandbox, and only on Linux, where a job is known to have left nothing running.
            *self.connection.lock() = Some(connection)
                .filter(|_| spec.confinement.loopback.is_some() && cfg!(target_os = "linux"));
            Ok(())
        };
        launch().inspect_err(|error| {
            dir.remove_pipes();
            if matches!(error, StartError::Setup(_)) {
                self.probe_cache.forget();
            }
        })?;
        Ok(Job::attach(&dir.0))
    }

    /// Gives the job to the latest job's sandbox if that can take it, and otherwise to a new one.
    fn assign(
        &self,
        helper: &OpenExecutable,
        layout: SandboxLayout,
        files: &[BorrowedFd<'_>],
        mut request: JobRequest,
    ) -> Result<SupervisorConnection, StartError> {
        let latest = self.connection.lock().take();
        if let Some(mut connection) = latest.filter(|connection| connection.is_free_for(&layout))
            && connection.assign(files, &request).is_ok()
        {
            return Ok(connection);
        }
        request.wrapper = layout.wrapper.clone();
        let try_a_new_one = || {
            let mut connection =
                SupervisorConnection::open(helper, layout.clone(), request.dir.as_ref())
                    .map_err(StartError::Supervisor)?;
            match connection.assign(files, &request) {
                Ok(()) => Ok(connection),
                Err(StartRefusal::Failed(cause)) => Err(StartError::Setup(cause)),
                Err(StartRefusal::NotReusable) => {
                    Err(StartError::Supervisor(io::Error::other("it ended at once")))
                }
            }
        };
        match try_a_new_one() {
            // It may have been killed, and it never had the job.
            Err(StartError::Supervisor(_)) => try_a_new_one(),
            outcome => outcome,
        }
    }
}
