//! Starts a run's jobs in its sandbox, and finds them again.

use std::path::PathBuf;
use std::time::Duration;
use std::{fs, io};

use probatum_core::{Command, ErrorKind, Event, JobId, Network, Place};
use probatum_exec::{Confinement, Ending, Exit, Job, JobSpec, JobStatus, Sandbox, StartError};
use tempfile::TempDir;

use super::{Run, Terms};
use crate::ToolError;

const MOST_RUNNING_JOBS: usize = 16;

pub(super) struct Jobs {
    sandbox: Sandbox,
    /// Holds a directory for each job.
    directory: PathBuf,
    confinement: Confinement,
    temp: TempDir,
}

impl Jobs {
    pub(super) fn new(sandbox: Sandbox, directory: PathBuf, terms: &Terms) -> io::Result<Self> {
        fs::create_dir_all(&directory)?;
        let mut temp = tempfile::Builder::new();
        #[cfg(unix)]
        temp.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let temp = temp.prefix("probatum-").tempdir_in(&terms.temp_root)?;
        let confinement = Confinement {
            read_only: terms.policy.protected.clone(),
            hidden: terms.policy.private.clone(),
            withheld: terms.withheld.clone(),
            ..Confinement::new(&terms.policy.project, temp.path())
        };
        Ok(Self { sandbox, directory, confinement, temp })
    }

    fn attach(&self, id: JobId) -> Job {
        Job::attach(&self.directory.join(id.to_string()))
    }
}

pub struct Launch<'a> {
    pub command: &'a Command,
    pub cwd: &'a Place,
    pub timeout: Duration,
    pub interactive: bool,
    pub network: bool,
}

impl Run {
    pub fn launch(&self, launch: &Launch<'_>) -> Result<(JobId, Job), ToolError> {
        if self.read(|state| state.running_jobs.len()) >= MOST_RUNNING_JOBS {
            let message =
                format!("{MOST_RUNNING_JOBS} jobs are running already; wait for one, or stop one");
            return Err(ToolError::new(ErrorKind::TooLarge, message));
        }
        self.launch_with(launch, &[], |_| ())
    }

    /// `unhidden` are files that the job may read although a rule denies it.
    pub(super) fn launch_with(
        &self,
        launch: &Launch<'_>,
        unhidden: &[PathBuf],
        adjust: impl FnOnce(&mut JobSpec),
    ) -> Result<(JobId, Job), ToolError> {
        let mut spec = JobSpec {
            argv: match launch.command {
                Command::Shell(script) => ["bash", "-c", "--", script].map(str::to_owned).into(),
                Command::Argv(argv) => argv.clone(),
            },
            cwd: self.workspace.absolute(launch.cwd),
            env: Vec::new(),
            timeout: launch.timeout,
            interactive: launch.interactive,
            network: launch.network,
            confinement: self.confinement(unhidden),
            secrets: self.secrets().clone(),
        };
        adjust(&mut spec);

        // On record first, so that no job can exist without the run knowing of it.
        let job_id = JobId(self.read(|state| state.last_job) + 1);
        let command = self.secrets().sanitise(&launch.command.to_string());
        self.record(Event::JobStarted { job_id, command, network: launch.network })?;
        match self.jobs.sandbox.start(&self.jobs.directory.join(job_id.to_string()), &spec) {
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

    /// Deny rules are patterns and the sandbox takes paths, so they are matched afresh for each job.
    fn confinement(&self, unhidden: &[PathBuf]) -> Confinement {
        let (policy, mut confinement) = (self.policy(), self.jobs.confinement.clone());
        if policy.has_denied_paths() {
            let is_hidden = |place: &Place| {
                !policy.may_read(place)
                    && !unhidden.iter().any(|file| file.starts_with(place.path()))
            };
            for place in self.workspace.topmost_places(is_hidden) {
                confinement.hidden.push(self.workspace.absolute(&place));
            }
            for place in self
                .workspace
                .topmost_places(|place| !is_hidden(place) && policy.denies_writing(place))
            {
                confinement.read_only.push(self.workspace.absolute(&place));
            }
        }
        confinement
    }

    pub fn job(&self, id: &str) -> Result<(JobId, Job), ToolError> {
        let issued = id
            .parse()
            .ok()
            .filter(|JobId(number)| (1..=self.read(|state| state.last_job)).contains(number));
        let id = issued.ok_or_else(|| {
            ToolError::new(ErrorKind::NotFound, format!("this run has no job `{id}`"))
        })?;
        Ok((id, self.jobs.attach(id)))
    }

    /// Whether commands get the network without asking for it.
    pub fn has_open_network(&self) -> bool {
        self.policy().permissions.network == Network::Allow
    }

    /// Says what would help, when a failed job's output looks like the sandbox's doing.
    pub fn explain(&self, job: JobId, output: &str) -> Option<String> {
        self.jobs.sandbox.explain(self.read(|state| state.networked_jobs.contains(&job)), output)
    }

    /// A new directory that jobs can write, gone again when it is dropped.
    pub(super) fn scratch_directory(&self) -> io::Result<TempDir> {
        tempfile::tempdir_in(self.jobs.temp.path())
    }

    fn running_jobs(&self) -> Vec<(JobId, Job)> {
        self.read(|state| state.running_jobs.iter().map(|&id| (id, self.jobs.attach(id))).collect())
    }

    /// The jobs whose end is not on record yet, with their exit codes.
    pub(super) fn ended_jobs(&self) -> Vec<(JobId, Option<i32>)> {
        let ended = |(id, job): (JobId, Job)| match job.status() {
            JobStatus::Running => None,
            JobStatus::Ended(Exit { ending: Ending::Exited(code), .. }) => Some((id, Some(code))),
            JobStatus::Ended(_) | JobStatus::Lost => Some((id, None)),
        };
        self.running_jobs().into_iter().filter_map(ended).collect()
    }

    pub fn stop_jobs(&self) {
        for (_, job) in self.running_jobs() {
            job.stop();
        }
    }
}
