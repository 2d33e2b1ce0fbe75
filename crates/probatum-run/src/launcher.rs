//! Starts a run's jobs, and other work that can change the project. Each is on record, and has a write log, first.

mod denied;

use std::cell::LazyCell;
use std::fs::File;
use std::panic::resume_unwind;
use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, SystemTime};
use std::{io, thread};

use probatum_core::{CallId, Command, ErrorKind, Event, Grants, JobId, Place};
use probatum_exec::{Job, JobSpec, JobStatus, StartError};
use probatum_workspace::ScanMode;
use probatum_writelog::WriteLogSpec;

use crate::git_watch::GitWatch;
use crate::write_logs::{HEARTBEAT, LogOwner, WriteLogs, now};
use crate::{Jobs, Ledger, RunError, RunView, SecretLearner, ToolError, Trees};

pub(crate) use denied::DeniedPaths;

const MOST_RUNNING_JOBS: usize = 16;

pub struct LaunchRequest<'a> {
    pub command: &'a Command,
    pub cwd: &'a Place,
    pub timeout: Duration,
    pub interactive: bool,
    pub reach: CommandReach,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CommandReach {
    /// It cannot change the project or read its secret files, and has no network and no grants.
    Reading,
    Offline,
    Online,
}

impl CommandReach {
    pub fn online_if(has_network: bool) -> Self {
        if has_network { Self::Online } else { Self::Offline }
    }
}

#[derive(Clone, Copy)]
pub struct Launcher<'a> {
    pub(crate) run: &'a RunView,
    pub(crate) ledger: Ledger<'a>,
    pub(crate) jobs: Jobs<'a>,
    pub(crate) git: GitWatch<'a>,
    pub(crate) logs: WriteLogs<'a>,
    pub(crate) learner: SecretLearner<'a>,
    pub(crate) trees: Trees<'a>,
}

impl Launcher<'_> {
    /// Starts a call's job. It joins instead the job that the call started before a crash, or else `running`.
    pub fn start_for(
        &self,
        call: CallId,
        running: Option<JobId>,
        launch: &LaunchRequest<'_>,
        adjust: impl FnOnce(&mut JobSpec),
    ) -> Result<(JobId, Job), ToolError> {
        // Without the lock, a look at the project could find a job on record that has yet to start.
        let _lock = self.trees.lock();
        let running = running.filter(|id| self.jobs.attach(*id).status() == JobStatus::Running);
        if let Some(id) = self.run.read(|state| state.calls.open.get(&call)?.job).or(running) {
            return Ok((id, self.jobs.attach(id)));
        }
        self.run.workspace.require_directory(launch.cwd)?;
        if self.run.read(|state| state.running_jobs.len()) >= MOST_RUNNING_JOBS {
            let message =
                format!("{MOST_RUNNING_JOBS} jobs are running already; wait for one, or stop one");
            return Err(ToolError::new(ErrorKind::TooLarge, message));
        }
        self.launch(Some(call), launch, &[], adjust)
    }

    /// `unhidden` are files that the job may read although a rule denies it.
    pub fn launch(
        &self,
        call_id: Option<CallId>,
        launch: &LaunchRequest<'_>,
        unhidden: &[PathBuf],
        adjust: impl FnOnce(&mut JobSpec),
    ) -> Result<(JobId, Job), ToolError> {
        self.learner.learn_secrets_of_dependencies();
        let mut confinement = self.jobs.confinement(call_id);
        self.take_in_grants(&confinement.grants)?;
        // The run's loopback keeps a port open for as long as it lasts.
        if confinement.grants.ports != self.run.grants(None).ports {
            confinement.loopback = None;
        }
        if launch.reach == CommandReach::Reading {
            self.jobs.hold_to_reading(&mut confinement, self.learner.secret_files());
        }
        let network = launch.reach == CommandReach::Online;
        match unhidden {
            [] => self.jobs.state.denied.lock().add_to(&mut confinement),
            _ => DeniedPaths::new(self.run.policy(), unhidden).add_to(&mut confinement),
        }
        let argv = match launch.command {
            Command::Shell(script) => ["bash", "-c", "--", script].map(str::to_owned).into(),
            Command::Argv(argv) => argv.clone(),
        };
        let mut spec = JobSpec {
            interactive: launch.interactive,
            network,
            secrets: self.run.secrets().clone(),
            ..JobSpec::new(
                argv,
                self.run.workspace.absolute(launch.cwd),
                launch.timeout,
                confinement,
            )
        };
        spec.confinement.git.unlock_config_for(&spec.argv);
        adjust(&mut spec);
        if call_id.is_none() {
            // A check gets a sandbox in which no command has run.
            self.jobs.state.sandbox.discard_idle_sandbox();
        }

        // On disk first, so that no job can exist without the run knowing of it.
        let job_id = JobId(self.run.read(|state| state.last_job) + 1);
        let directory = self.jobs.state.directory.join(job_id.to_string());
        Job::reserve(&directory).map_err(RunError::from)?;
        let writer = match call_id {
            Some(_) => LogOwner::Command(job_id),
            None => LogOwner::Check(job_id),
        };
        spec.confinement.write_log = self.logs.log_job(writer, spec.confinement.is_frozen)?;
        let command = self.run.secrets().sanitise(&launch.command.to_string());
        let record = || {
            self.git.watch_git()?;
            let read_only = launch.reach == CommandReach::Reading;
            let started = Event::JobStarted { job_id, call_id, command, network, read_only };
            Ok::<_, ToolError>(self.ledger.record_durably(started)?)
        };
        // The disk takes about as long over the record as the sandbox over its plan.
        let started = thread::scope(|scope| {
            let recording = thread::Builder::new().spawn_scoped(scope, record)?;
            let recorded =
                LazyCell::new(|| recording.join().unwrap_or_else(|panic| resume_unwind(panic)));
            let started =
                self.jobs.state.sandbox.start_on(&directory, &spec, &mut || recorded.is_ok());
            let mut recorded = recorded;
            std::mem::replace(LazyCell::force_mut(&mut recorded), Ok(())).map(|()| started)
        })?;
        match started {
            Ok(job) => Ok((job_id, job)),
            Err(error) => {
                self.ledger.record(Event::JobFinished { job_id, exit_code: None })?;
                Err(ToolError::new(
                    if matches!(error, StartError::NoSandbox) {
                        ErrorKind::NoSandbox
                    } else {
                        ErrorKind::Io
                    },
                    error,
                ))
            }
        }
    }

    /// Has the guards know the paths that a person has granted since the run began.
    fn take_in_grants(&self, grants: &Grants) -> Result<(), RunError> {
        let is_new = |path: &&PathBuf| !self.run.terms.grants.readable.contains(path);
        grants.readable.iter().filter(is_new).for_each(|path| self.learner.learn_secrets_in(path));
        grants.writable.iter().try_for_each(|path| self.git.include(path))
    }

    /// Does `work`, which may change the project with no job to hold it, and must end when this process does.
    pub fn cover<T>(&self, work: impl FnOnce() -> io::Result<T>) -> Result<T, ToolError> {
        self.logs.keep_beforehand(LogOwner::Call(now()))?;
        Ok(self.with_heartbeat(work)?)
    }

    /// Has undo cover what another process does from now on, until the time of the [heartbeat](crate::heartbeat_file).
    pub fn cover_others_work(&self) -> io::Result<()> {
        self.logs.keep_beforehand(LogOwner::Call(now()))?;
        File::create(self.logs.heartbeat_file()).map(drop)
    }

    /// As [`Self::cover`], for work that can have its writes intercepted. It gets a log for them if this machine allows.
    pub fn cover_or_intercept<T>(
        &self,
        work: impl FnOnce(Option<WriteLogSpec>) -> io::Result<T>,
    ) -> Result<T, ToolError> {
        if !self.logs.intercepts_writes() {
            return self.cover(|| work(None));
        }
        let log = self.logs.create_log(LogOwner::Call(now()))?;
        Ok(self.with_heartbeat(|| work(Some(log)))?)
    }

    /// After a crash, the last heartbeat tells the work's changes from later ones. If it fails, they are still the run's.
    fn with_heartbeat<T>(&self, work: impl FnOnce() -> io::Result<T>) -> Result<T, RunError> {
        let heartbeat = File::create(self.logs.heartbeat_file())?;
        let (working, finished) = mpsc::channel::<()>();
        let beating = thread::spawn(move || {
            let beat = || heartbeat.set_modified(SystemTime::now()).is_ok();
            while beat() && finished.recv_timeout(HEARTBEAT) == Err(RecvTimeoutError::Timeout) {}
            beat();
        });
        let done = work();
        drop(working);
        beating.join().ok();
        done.or_else(|error| {
            self.trees.observe(ScanMode::Quick)?;
            Err(error.into())
        })
    }
}
