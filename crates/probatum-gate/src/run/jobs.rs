//! Starts a run's jobs in its sandbox, and finds them again.

use std::cell::LazyCell;
use std::panic::resume_unwind;
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::time::Duration;
use std::{fs, io, thread};

use parking_lot::Mutex;
use probatum_core::{
    Backend, CallId, Command, ErrorKind, Event, JobId, Network, Place, RunId, RunningJob,
};
use probatum_exec::{
    Confinement, Failed, Job, JobSpec, JobStatus, Loopback, PackageCache, Sandbox, StartError,
};
use probatum_os::{create_private_dir, owner};
use probatum_workspace::GitGuard;
use probatum_writelog::LogDirectory;
use tempfile::TempDir;

use super::denied::DeniedPaths;
use super::freshness::Freshness;
use super::write_logs::Writer;
use super::{Run, Terms, git_guard};
use crate::{Call, Journal, RunError, ToolError};

const MOST_RUNNING_JOBS: usize = 16;

pub(super) struct Jobs {
    pub sandbox: Sandbox,
    pub git: Mutex<GitGuard>,
    pub write_logs: LogDirectory,
    /// The git directories outside the project.
    pub git_roots: Vec<PathBuf>,
    pub freshness: Mutex<Freshness>,
    /// Holds a directory for each job.
    directory: PathBuf,
    pub confinement: Confinement,
    denied: Mutex<DeniedPaths>,
    pub dependencies_learnt: Once,
    temp: PathBuf,
}

impl Terms {
    /// For a command that lives beside the run's jobs, with the paths that the rules deny now.
    pub fn confinement(&self, temp: &Path) -> Confinement {
        let mut confinement = self.confinement_before_rules(temp);
        DeniedPaths::new(&self.policy, &[]).add_to(&mut confinement);
        confinement
    }

    fn confinement_before_rules(&self, temp: &Path) -> Confinement {
        Confinement {
            is_frozen: self.policy.permissions.read_only,
            read_only: self.policy.protected.clone(),
            hidden: self.policy.private.clone(),
            withheld: self.withheld.clone(),
            grants: self.grants.clone(),
            named: self.named_paths.clone(),
            limits: self.resources,
            ..Confinement::new(&self.policy.project, temp)
        }
    }
}

/// Where a run's commands keep their temporary files, until its task is finished.
pub fn temp_directory(root: &Path, run: RunId) -> PathBuf {
    root.join(format!("probatum-{run}"))
}

impl Journal {
    fn jobs_directory(&self) -> PathBuf {
        self.store.run_directory(self.id).join("jobs")
    }

    /// For looking at a job of a run that another process may own.
    pub fn job(&self, id: JobId) -> Option<Job> {
        let is_issued = (1..=self.read(|state| state.last_job)).contains(&id.0);
        is_issued.then(|| Job::attach(&self.jobs_directory().join(id.to_string())))
    }
}

impl Jobs {
    pub(super) fn new(sandbox: Sandbox, journal: &Journal, terms: &Terms) -> io::Result<Self> {
        let directory = journal.jobs_directory();
        fs::create_dir_all(&directory)?;
        let temp = temp_directory(&terms.temp_root, journal.id);
        // The person's own directory, so that its worktrees share its package cache.
        let project = journal.store.project_of(journal.id).map_err(io::Error::other)?;
        let confinement = Confinement {
            loopback: Some(Loopback::at(journal.store.run_directory(journal.id))),
            packages: Some(PackageCache::at(journal.store.package_directory(&project))),
            ..terms.confinement_before_rules(&temp)
        };
        let git = git_guard(sandbox.host(), &confinement, directory.with_file_name("git")).into();
        let (write_logs, freshness) =
            (LogDirectory::at(directory.with_file_name("writes")), Mutex::default());
        let git_roots = write_logs.git_roots(confinement.git_roots())?;
        let jobs = Self {
            denied: DeniedPaths::new(&terms.policy, &[]).into(),
            dependencies_learnt: Once::new(),
            sandbox,
            git,
            write_logs,
            git_roots,
            freshness,
            directory,
            confinement,
            temp,
        };
        jobs.make_temp().map(|()| jobs)
    }

    pub(super) fn make_temp(&self) -> io::Result<()> {
        create_private_dir(&self.temp)?;
        // Its name is known by the time of a resume, and anyone can write where it lies.
        let found = self.temp.symlink_metadata()?;
        if !found.is_dir() || owner(&found) != owner(&self.directory.metadata()?) {
            return Err(io::Error::other(format!(
                "{} is not this run's; remove it",
                self.temp.display()
            )));
        }
        Ok(())
    }

    pub(super) fn attach(&self, id: JobId) -> Job {
        Job::attach(&self.directory.join(id.to_string()))
    }

    pub(super) fn discard_temp(&self) {
        fs::remove_dir_all(&self.temp).ok();
    }
}

impl Drop for Jobs {
    /// An empty directory is not worth keeping for a resume, unless a job may yet write to it.
    fn drop(&mut self) {
        let jobs = || fs::read_dir(&self.directory).into_iter().flatten().flatten();
        if self.temp.exists()
            && !jobs().any(|job| {
                job.path().is_dir() && Job::attach(&job.path()).status() == JobStatus::Running
            })
        {
            fs::remove_dir(&self.temp).ok();
        }
    }
}

pub struct Launch<'a> {
    pub command: &'a Command,
    pub cwd: &'a Place,
    pub timeout: Duration,
    pub interactive: bool,
    pub network: bool,
}

impl Call<'_> {
    /// Starts the call's job or, after a crash, finds the one that it had started.
    pub fn launch(&self, launch: &Launch<'_>) -> Result<(JobId, Job), ToolError> {
        self.launch_with(launch, |_| ())
    }

    pub fn launch_with(
        &self,
        launch: &Launch<'_>,
        adjust: impl FnOnce(&mut JobSpec),
    ) -> Result<(JobId, Job), ToolError> {
        let run = self.run;
        // A call that only reads has yet to take it, and no look may find a job on record that has not started.
        let _floor = run.take_floor();
        if let Some(id) = run.read(|state| state.calls.open.get(&self.id)?.job) {
            return Ok((id, run.jobs.attach(id)));
        }
        if let Some(id) =
            self.repeated_job().filter(|id| run.jobs.attach(*id).status() == JobStatus::Running)
        {
            return Ok((id, run.jobs.attach(id)));
        }
        run.workspace.require_directory(launch.cwd)?;
        if run.read(|state| state.running_jobs.len()) >= MOST_RUNNING_JOBS {
            let message =
                format!("{MOST_RUNNING_JOBS} jobs are running already; wait for one, or stop one");
            return Err(ToolError::new(ErrorKind::TooLarge, message));
        }
        run.launch(Some(self.id), launch, &[], adjust)
    }
}

impl Run {
    /// `unhidden` are files that the job may read although a rule denies it.
    pub(super) fn launch(
        &self,
        call_id: Option<CallId>,
        launch: &Launch<'_>,
        unhidden: &[PathBuf],
        adjust: impl FnOnce(&mut JobSpec),
    ) -> Result<(JobId, Job), ToolError> {
        self.learn_secrets_of_dependencies();
        let mut confinement = self.jobs.confinement.clone();
        match unhidden {
            [] => self.jobs.denied.lock().add_to(&mut confinement),
            _ => DeniedPaths::new(self.policy(), unhidden).add_to(&mut confinement),
        }
        let argv = match launch.command {
            Command::Shell(script) => ["bash", "-c", "--", script].map(str::to_owned).into(),
            Command::Argv(argv) => argv.clone(),
        };
        let mut spec = JobSpec {
            interactive: launch.interactive,
            network: launch.network,
            secrets: self.secrets().clone(),
            ..JobSpec::new(argv, self.workspace.absolute(launch.cwd), launch.timeout, confinement)
        };
        spec.confinement.git.unlock_config_for(&spec.argv);
        adjust(&mut spec);
        if call_id.is_none() {
            // No command may have had a hand in a check's surroundings.
            self.jobs.sandbox.vacate();
        }

        // On disk first, so that no job can exist without the run knowing of it.
        let job_id = JobId(self.read(|state| state.last_job) + 1);
        let directory = self.jobs.directory.join(job_id.to_string());
        Job::reserve(&directory).map_err(RunError::from)?;
        let writer = match call_id {
            Some(_) => Writer::Command(job_id),
            None if self.read(|state| state.timeline.trial.is_some()) => Writer::Trial(job_id),
            None => Writer::Check(job_id),
        };
        spec.confinement.write_log = self.log_job(writer, spec.confinement.is_frozen)?;
        let command = self.secrets().sanitise(&launch.command.to_string());
        let record = || {
            self.watch_git()?;
            let started = Event::JobStarted { job_id, call_id, command, network: launch.network };
            Ok::<_, ToolError>(self.record_durably(started)?)
        };
        // The disk takes about as long over the record as the sandbox over its plan.
        let started = thread::scope(|scope| {
            let recording = thread::Builder::new().spawn_scoped(scope, record)?;
            let recorded =
                LazyCell::new(|| recording.join().unwrap_or_else(|panic| resume_unwind(panic)));
            let started = self.jobs.sandbox.start_on(&directory, &spec, &mut || recorded.is_ok());
            let mut recorded = recorded;
            std::mem::replace(LazyCell::force_mut(&mut recorded), Ok(())).map(|()| started)
        })?;
        match started {
            Ok(job) => Ok((job_id, job)),
            Err(error) => {
                self.record(Event::JobFinished { job_id, exit_code: None })?;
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

    pub fn job(&self, id: &str) -> Result<(JobId, Job), ToolError> {
        let issued = id.parse().ok().and_then(|id| Some((id, self.journal.job(id)?)));
        issued.ok_or_else(|| {
            ToolError::new(ErrorKind::NotFound, format!("this run has no job `{id}`"))
        })
    }

    pub(crate) fn backend(&self) -> Backend {
        self.jobs.sandbox.isolation().backend
    }

    /// Whether the caller is an MCP host, which gives up on a call that takes long.
    pub fn is_hosted(&self) -> bool {
        self.terms.driver.hosted
    }

    /// Whether commands get the network without asking for it.
    pub fn has_open_network(&self) -> bool {
        self.policy().permissions.network == Network::Allow
    }

    /// Says what would help, when a failed job's output looks like the sandbox's doing.
    pub fn explain(&self, job: JobId, output: &str) -> Option<String> {
        let command = self.read(|state| state.command_of(job).cloned()).unwrap_or_default();
        let failed = self.read(|state| Failed {
            command: command.as_str(),
            output,
            confinement: &self.jobs.confinement,
            had_network: state.networked_jobs.contains(&job),
            is_beside_offline_job: (state.running_jobs.keys())
                .any(|other| !state.networked_jobs.contains(other)),
        });
        self.explain_read_only(output).or_else(|| self.jobs.sandbox.explain(&failed))
    }

    /// A new directory that jobs can write, gone again when it is dropped.
    pub(super) fn scratch_directory(&self) -> io::Result<TempDir> {
        tempfile::tempdir_in(&self.jobs.temp)
    }

    /// The jobs whose end is not on record yet.
    pub(super) fn open_jobs(&self) -> Vec<OpenJob> {
        let open = |(id, terms): (JobId, RunningJob)| {
            let job = self.jobs.attach(id);
            OpenJob { id, terms, status: job.status(), job }
        };
        self.read(|state| state.running_jobs.clone()).into_iter().map(open).collect()
    }

    /// What to say of each job that the end of the work has to stop.
    pub(super) fn left_running(&self) -> Vec<String> {
        let say = |id: &JobId| format!("job {id} was left running, and had to be stopped");
        self.read(|state| state.running_jobs.keys().map(say).collect())
    }

    pub fn stop_jobs(&self) {
        for open in self.open_jobs() {
            open.job.stop();
        }
    }
}

pub(super) struct OpenJob {
    pub id: JobId,
    pub terms: RunningJob,
    pub job: Job,
    pub status: JobStatus,
}
