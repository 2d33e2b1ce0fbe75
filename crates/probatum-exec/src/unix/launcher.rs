//! Probes the backends of a Unix, and hands jobs to their supervisors.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use crate::job_dir::JobDir;
use crate::limits::Allowance;
use crate::platform::{self, Confiner};
use crate::sandbox::{GoAhead, Starter};
use crate::system::berth::{Berth, Layout};
use crate::system::helper::Binary;
use crate::system::memo::Memo;
use crate::system::stage::Launch;
use crate::system::supervisor::{Assignment, Refusal};
use crate::{Host, Job, JobSpec, Sandbox, StartError};

pub(crate) fn choose(
    landlock_abi: u8,
    memo: Option<PathBuf>,
    host: Host,
    project: &Path,
    scratch: &Path,
) -> Sandbox {
    let (helper, memo) = (Binary::open(&host.helper), Memo(memo));
    let launcher = Launcher { helper, host, memo, berth: Mutex::default() };
    let mut notes = Vec::new();
    let (confiner, isolation) =
        platform::choose(&launcher, project, scratch, landlock_abi, &mut notes).unzip();
    Sandbox::new(Chosen { launcher, confiner }, isolation, notes)
}

struct Chosen {
    launcher: Launcher,
    confiner: Option<Confiner>,
}

impl Starter for Chosen {
    fn host(&self) -> &Host {
        &self.launcher.host
    }

    fn start(&self, dir: &Path, spec: &JobSpec, go_ahead: GoAhead<'_>) -> Result<Job, StartError> {
        self.launcher.start(self.confiner.as_ref(), dir, spec, go_ahead)
    }

    fn probe_ports(&self, scratch: &Path) -> Result<(), String> {
        self.confiner.iter().try_for_each(|confiner| confiner.probe_ports(&self.launcher, scratch))
    }

    fn vacate(&self) {
        self.launcher.berth.lock().take();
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
        go_ahead: GoAhead<'_>,
    ) -> Result<Job, StartError> {
        let (program, args) = spec.argv.split_first().ok_or(StartError::EmptyCommand)?;
        // The final dot makes the lookup fail for a file.
        spec.cwd.join(".").metadata().map_err(StartError::path("working directory", &spec.cwd))?;
        let helper = self.helper.as_ref().map_err(|error| {
            StartError::path("supervisor", &self.host.helper)(error.kind().into())
        })?;
        let plan = || {
            let dir = &JobDir::real_path(dir).map_err(StartError::path("job's directory", dir))?;
            let can_mount = confiner.is_some_and(Confiner::can_mount);
            let packages = spec.confinement.packages.as_ref();
            let packages = packages.map(|cache| cache.provide(&self.host, spec, can_mount));
            let mut packages = packages.transpose()?.unwrap_or_default();
            if confiner.is_some_and(|confiner| !confiner.can_substitute()) {
                packages.name_gits_substitute(&self.host);
            }
            let env = self.host.environment_for(spec, &packages);
            let plan =
                confiner.map(|confiner| confiner.plan(&self.host, spec, &env, &packages, dir));
            Ok::<_, StartError>((env, plan.transpose()?.unzip()))
        };
        let plan = plan();
        go_ahead().then_some(()).ok_or(StartError::Withdrawn)?;
        let (dir, control) = JobDir::create(dir)
            .and_then(|dir| dir.make_pipes(spec.interactive).map(|control| (dir, control)))
            .map_err(StartError::path("job's directory", dir))?;

        let launch = || {
            let (env, (wrapper, restrictions)) = plan?;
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
                allowance: Allowance::of(&spec.confinement),
                write_log: spec.confinement.write_log.clone(),
            };
            let layout = Layout::new(wrapper.unwrap_or_default(), lease);
            let pipes = spec.pipes.iter().flat_map(|it| [it.stdin.as_fd(), it.stdout.as_fd()]);
            let files = Vec::from_iter([control.as_fd()].into_iter().chain(pipes));
            let berth = self.assign(helper, layout, &files, assignment)?;
            drop(control);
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
        files: &[BorrowedFd<'_>],
        mut assignment: Assignment,
    ) -> Result<Berth, StartError> {
        let latest = self.berth.lock().take();
        if let Some(mut berth) = latest.filter(|berth| berth.is_free_for(&layout))
            && berth.assign(files, &assignment).is_ok()
        {
            return Ok(berth);
        }
        assignment.wrapper = layout.wrapper();
        let mut berth =
            Berth::open(helper, layout, assignment.dir.as_ref()).map_err(StartError::Supervisor)?;
        match berth.assign(files, &assignment) {
            Ok(()) => Ok(berth),
            Err(Refusal::Failed(cause)) => Err(StartError::Setup(cause)),
            Err(Refusal::Spoilt) => {
                Err(StartError::Supervisor(io::Error::other("it ended at once")))
            }
        }
    }
}
