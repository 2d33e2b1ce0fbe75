//! Chooses a backend, and starts jobs under it.

use std::io;
use std::path::{Path, PathBuf};

use probatum_core::{
    Backend, Enforcement, Grants, Isolation, Permissions, Protection, WriteTracking,
};

use crate::{FailedCommand, HostEnvironment, Job, JobSpec, ViewSupport, system};

const PROTECTIONS: [Protection; 8] = [
    Protection::ConfinedWrites,
    Protection::HiddenState,
    Protection::NoNetwork,
    Protection::NoHostSockets,
    Protection::NoCapabilities,
    Protection::NoHostProcesses,
    Protection::ProtectedProjectFiles,
    Protection::PrivateLoopback,
];

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(
        "no sandbox works on this machine, so commands are refused. `probatum doctor` says why; to \
         run them unconfined, set all of `mode: full`, `workspaceOnly: false` and `network: allow` \
         under `permissions`"
    )]
    NoSandbox,
    #[error(
        "there is no bash to run this. Install Git for Windows, or name a program and its arguments; \
         cmd.exe, PowerShell and WSL are not used in its place"
    )]
    NoBash,
    #[error("the command is empty")]
    EmptyCommand,
    #[error("the job was withdrawn before it started")]
    Withdrawn,
    #[error("cannot use {} as the {role}: {cause}", path.display())]
    Path { role: &'static str, path: PathBuf, cause: io::Error },
    #[error(
        "commands could write to the state directory, because it lies inside {}; set PROBATUM_HOME \
         to a directory elsewhere",
        .0.display()
    )]
    ExposedState(PathBuf),
    #[error(
        "{count} paths are hidden or read-only, and the sandbox takes {limit}; deny their \
         directories, not each file"
    )]
    TooManyPaths { count: usize, limit: usize },
    #[error("cannot start the job's supervisor: {0}")]
    Supervisor(io::Error),
    #[error("cannot set up the sandbox: {0}")]
    Setup(String),
}

impl StartError {
    pub(crate) fn path(role: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Path { role, path: path.to_owned(), cause }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CommandAdmission {
    Confined,
    Unconfined,
    Refused,
}

/// How one platform starts jobs. Only [`Sandbox::start`] decides whether it may.
pub(crate) trait JobStarter: Send + Sync {
    fn host(&self) -> &HostEnvironment;

    fn start(&self, dir: &Path, spec: &JobSpec, go_ahead: GoAhead<'_>) -> Result<Job, StartError>;

    fn probe_ports(&self, _scratch: &Path) -> Result<(), String> {
        Ok(())
    }

    fn view_support(&self, _scratch: &Path) -> ViewSupport {
        ViewSupport::Elsewhere
    }

    fn discard_idle_sandbox(&self) {}
}

/// Says whether the job may start. It is called once the sandbox is planned and before anything of the job exists, and
/// may block.
pub type GoAhead<'a> = &'a mut dyn FnMut() -> bool;

/// The best backend that passed its probe on this machine.
pub struct Sandbox {
    starter: Box<dyn JobStarter>,
    isolation: Isolation,
    notes: Vec<String>,
    is_waived: bool,
}

impl Sandbox {
    /// Tries bubblewrap, then Landlock. Each runs a real job that attacks targets under `scratch`.
    pub fn probe(host: HostEnvironment, project: &Path, scratch: &Path) -> Self {
        Self::probe_up_to(u8::MAX, host, project, scratch)
    }

    /// As [`Self::probe`], unless the file `cache` holds the result of the same probe in the same environment.
    pub fn recall_or_probe(
        cache: PathBuf,
        host: HostEnvironment,
        project: &Path,
        scratch: &Path,
    ) -> Self {
        system::choose(u8::MAX, Some(cache), host, project, scratch)
    }

    /// Like [`Self::probe`], but uses no Landlock feature newer than `landlock_abi`.
    /// This is how tests reach the code that serves older kernels.
    #[doc(hidden)]
    pub fn probe_up_to(
        landlock_abi: u8,
        host: HostEnvironment,
        project: &Path,
        scratch: &Path,
    ) -> Self {
        system::choose(landlock_abi, None, host, project, scratch)
    }

    /// `isolation` is what a probe has verified, if one has.
    pub(crate) fn new(
        starter: impl JobStarter + 'static,
        isolation: Option<Isolation>,
        notes: Vec<String>,
    ) -> Self {
        let isolation = isolation.unwrap_or_else(|| Isolation {
            backend: Backend::None,
            protections: PROTECTIONS.map(|protection| (protection, Enforcement::Missing)).into(),
            writes: Some(WriteTracking::KeptBeforehand),
        });
        Self { starter: Box::new(starter), isolation, notes, is_waived: false }
    }

    pub fn host(&self) -> &HostEnvironment {
        self.starter.host()
    }

    /// Probes the backend again, with a port granted. Fails, with the cause, if that does not work or opens more.
    pub fn probe_ports(&self, scratch: &Path) -> Result<(), String> {
        self.starter.probe_ports(scratch)
    }

    /// Tries a layer in `scratch`, an empty directory beside where the views will lie.
    pub fn view_support(&self, scratch: &Path) -> ViewSupport {
        self.starter.view_support(scratch)
    }

    pub fn isolation(&self) -> &Isolation {
        &self.isolation
    }

    /// Why a backend was passed over or falls short, and how to mend that.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// What becomes of commands under `permissions`. [`CommandAdmission::Unconfined`] calls for [`Self::waive`].
    pub fn admission(&self, permissions: &Permissions) -> CommandAdmission {
        match self.isolation.backend {
            Backend::None if permissions.waives_sandbox() => CommandAdmission::Unconfined,
            Backend::None => CommandAdmission::Refused,
            _ => CommandAdmission::Confined,
        }
    }

    /// Lets commands run unconfined if there is no backend. A backend that works is still used.
    #[must_use]
    pub fn waive(self) -> Self {
        Self { is_waived: true, ..self }
    }

    /// Starts a job, whose state goes in `dir`: a new directory under the state directory.
    pub fn start(&self, dir: &Path, spec: &JobSpec) -> Result<Job, StartError> {
        self.start_on(dir, spec, &mut || true)
    }

    /// As [`Self::start`], for a caller that records the job while its sandbox is planned.
    pub fn start_on(
        &self,
        dir: &Path,
        spec: &JobSpec,
        go_ahead: GoAhead<'_>,
    ) -> Result<Job, StartError> {
        if self.isolation.backend == Backend::None && !self.is_waived {
            return Err(StartError::NoSandbox);
        }
        self.starter.start(dir, spec, go_ahead)
    }

    /// Makes sure that the next job gets a sandbox in which no command has run.
    pub fn discard_idle_sandbox(&self) {
        self.starter.discard_idle_sandbox();
    }

    /// If a failed command's output looks like the sandbox's doing, says so and what helps.
    pub fn explain(&self, failed: &FailedCommand<'_>) -> Option<String> {
        failed.explain(self.isolation.backend, self.starter.host())
    }

    /// What a failed command seems to have lacked.
    pub fn missing_grants(&self, failed: &FailedCommand<'_>) -> Grants {
        failed.missing_grants(self.isolation.backend, self.starter.host())
    }

    /// Whether a command can be given some hosts and no others.
    pub fn can_limit_hosts(&self) -> bool {
        let loopback = self.isolation.protections.get(&Protection::PrivateLoopback);
        loopback.is_some_and(|it| *it != Enforcement::Missing)
    }
}
