//! Chooses a backend, and starts jobs under it.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use probatum_core::{Backend, Enforcement, Isolation, Protection};

use crate::berth::{Berth, Layout};
use crate::helper::Binary;
use crate::job_dir::JobDir;
use crate::memo::Memo;
use crate::platform::{self, Confiner};
use crate::stage::Launch;
use crate::supervisor::{Assignment, Refusal};
use crate::{Failed, Host, Job, JobSpec};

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

/// Why a command was not started.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(
        "no sandbox works on this machine, so commands are refused. `probatum doctor` says why; to \
         run them unconfined, set all of `mode: full`, `workspaceOnly: false` and `network: allow` \
         under `permissions`"
    )]
    NoSandbox,
    #[error("the command is empty")]
    EmptyCommand,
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

/// The best backend that passed its probe on this machine.
pub struct Sandbox {
    launcher: Launcher,
    confiner: Option<Confiner>,
    isolation: Isolation,
    notes: Vec<String>,
    is_waived: bool,
}

impl Sandbox {
    /// Tries bubblewrap, then Landlock. Each runs a real job that attacks targets under `scratch`.
    pub fn probe(host: Host, project: &Path, scratch: &Path) -> Self {
        Self::probe_up_to(u8::MAX, host, project, scratch)
    }

    /// As [`Self::probe`], unless `memo` holds the result of the same probe in the same surroundings.
    pub fn recall_or_probe(memo: PathBuf, host: Host, project: &Path, scratch: &Path) -> Self {
        Self::choose(u8::MAX, Memo(Some(memo)), host, project, scratch)
    }

    /// Like [`Self::probe`], but uses no Landlock feature newer than `landlock_abi`.
    /// This is how tests reach the code that serves older kernels.
    #[doc(hidden)]
    pub fn probe_up_to(landlock_abi: u8, host: Host, project: &Path, scratch: &Path) -> Self {
        Self::choose(landlock_abi, Memo::default(), host, project, scratch)
    }

    fn choose(landlock_abi: u8, memo: Memo, host: Host, project: &Path, scratch: &Path) -> Self {
        let launcher =
            Launcher { helper: Binary::open(&host.helper), host, memo, berth: Mutex::default() };
        let mut notes = Vec::new();
        let (confiner, isolation) =
            platform::choose(&launcher, project, scratch, landlock_abi, &mut notes).unzip();
        let isolation = isolation.unwrap_or_else(|| Isolation {
            backend: Backend::None,
            protections: PROTECTIONS.map(|protection| (protection, Enforcement::Missing)).into(),
        });
        Self { launcher, confiner, isolation, notes, is_waived: false }
    }

    pub fn host(&self) -> &Host {
        &self.launcher.host
    }

    /// Probes the backend again, with a port granted. Fails, with the cause, if that does not work or opens more.
    pub fn probe_ports(&self, scratch: &Path) -> Result<(), String> {
        self.confiner.iter().try_for_each(|confiner| confiner.probe_ports(&self.launcher, scratch))
    }

    pub fn isolation(&self) -> &Isolation {
        &self.isolation
    }

    /// Why a backend was passed over or falls short, and how to mend that.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Lets commands run unconfined if there is no backend. A backend that works is still used.
    #[must_use]
    pub fn waive(self) -> Self {
        Self { is_waived: true, ..self }
    }

    /// Starts a job, whose state goes in `dir`: a new directory under the state directory.
    pub fn start(&self, dir: &Path, spec: &JobSpec) -> Result<Job, StartError> {
        if self.confiner.is_none() && !self.is_waived {
            return Err(StartError::NoSandbox);
        }
        self.launcher.start(self.confiner.as_ref(), dir, spec)
    }

    /// Makes sure that the next job gets a sandbox in which no command has run.
    pub fn vacate(&self) {
        self.launcher.berth.lock().take();
    }

    /// If a failed command's output looks like the sandbox's doing, says so and what helps.
    pub fn explain(&self, failed: &Failed<'_>) -> Option<String> {
        failed.explain(self.isolation.backend, &self.launcher.host)
    }
}

/// Starts jobs under any backend, so that the probe takes the same path as every command.
pub(crate) struct Launcher {
    pub(crate) host: Host,
    pub(crate) memo: Memo,
    helper: io::Result<Binary>,
    /// Of the latest job.
    berth: Mutex<Option<Berth>>,
}

impl Launcher {
    pub(crate) fn start(
        &self,
        confiner: Option<&Confiner>,
        dir: &Path,
        spec: &JobSpec,
    ) -> Result<Job, StartError> {
        let (program, args) = spec.argv.split_first().ok_or(StartError::EmptyCommand)?;
        // The final dot makes the lookup fail for a file.
        spec.cwd.join(".").metadata().map_err(StartError::path("working directory", &spec.cwd))?;
        let helper = self.helper.as_ref().map_err(|error| {
            StartError::path("supervisor", &self.host.helper)(error.kind().into())
        })?;
        let (dir, control) = JobDir::create(dir, spec.interactive)
            .map_err(StartError::path("job's directory", dir))?;

        let launch = || {
            let can_mount = confiner.is_some_and(Confiner::can_mount);
            let packages = spec.confinement.packages.as_ref();
            let packages = packages.map(|cache| cache.provide(&self.host, spec, can_mount));
            let packages = packages.transpose()?.unwrap_or_default();
            let env = self.host.environment_for(spec, &packages);
            let plan =
                confiner.map(|confiner| confiner.plan(&self.host, spec, &env, &packages, &dir.0));
            let (wrapper, restrictions) = plan.transpose()?.unzip();
            let lease = confiner.map(|confiner| confiner.lease(helper, spec, &dir.0));
            let lease = lease.transpose()?.flatten();
            let assignment = Assignment {
                dir: dir.0.clone().into(),
                wrapper: Vec::new(),
                launch: Launch {
                    program: program.clone(),
                    args: args.to_vec(),
                    cwd: spec.cwd.clone().into(),
                    env: env.into_iter().collect(),
                    restrictions,
                },
                timeout: spec.timeout,
                interactive: spec.interactive,
                input: spec.input.clone(),
                secrets: spec.secrets.clone(),
            };
            let layout = Layout::new(wrapper.unwrap_or_default(), lease);
            let berth = self.assign(helper, layout, control, assignment)?;
            // Only a run's jobs follow one another, and only on Linux is a job known to have left nothing running.
            *self.berth.lock() = Some(berth)
                .filter(|_| spec.confinement.loopback.is_some() && cfg!(target_os = "linux"));
            Ok(())
        };
        launch().inspect_err(|error| {
            dir.remove_pipes();
            if matches!(error, StartError::Setup(_)) {
                self.memo.forget();
            }
        })?;
        Ok(Job::attach(&dir.0))
    }

    /// Has the latest job's sandbox take this one if it can, and else a new one.
    fn assign(
        &self,
        helper: &Binary,
        layout: Layout,
        control: File,
        mut assignment: Assignment,
    ) -> Result<Berth, StartError> {
        let latest = self.berth.lock().take();
        if let Some(mut berth) = latest.filter(|berth| berth.is_free_for(&layout))
            && berth.assign(&control, &assignment).is_ok()
        {
            return Ok(berth);
        }
        assignment.wrapper = layout.wrapper();
        let mut berth =
            Berth::open(helper, layout, assignment.dir.as_ref()).map_err(StartError::Supervisor)?;
        match berth.assign(&control, &assignment) {
            Ok(()) => Ok(berth),
            Err(Refusal::Failed(cause)) => Err(StartError::Setup(cause)),
            Err(Refusal::Spoilt) => {
                Err(StartError::Supervisor(io::Error::other("it ended at once")))
            }
        }
    }
}
