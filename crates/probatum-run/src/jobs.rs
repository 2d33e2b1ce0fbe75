//! Finds a run's jobs again, stops them, and records how they ended.

use std::cell::LazyCell;
use std::path::{Path, PathBuf};
use std::{fs, io};

use parking_lot::Mutex;
use probatum_core::{
    Backend, CallId, Command, Enforcement, Event, Grants, JobId, Place, Protection, RunId,
    RunningJob, UnknownEffect,
};
use probatum_exec::{
    CachedReadableHome, Confinement, Exit, FailedCommand, Job, JobEnding, JobStatus, Loopback,
    PackageCache, Sandbox, Stream,
};
use probatum_os::{create_private_dir, owner};
use tempfile::TempDir;

use super::Terms;
use crate::launcher::DeniedPaths;
use crate::{Ledger, RunError, RunRecorder, RunView};

/// How much of each stream is shown with an unknown effect. The rest stays in the job's log.
const EVIDENCE_BYTES: usize = 4 << 10;

const REFUSED_WRITE: [&str; 4] = ["read-only file system", "erofs", "permission denied", "eacces"];

pub(crate) struct JobSetup {
    pub sandbox: Sandbox,
    /// Holds a directory for each job.
    pub directory: PathBuf,
    pub confinement: Confinement,
    pub denied: Mutex<DeniedPaths>,
    temp: PathBuf,
    readers_packages: PackageCache,
    /// What is open of the home directory without any grant.
    readers_home: CachedReadableHome,
}

/// Where a run's commands keep their temporary files, until its task is finished.
pub fn temp_directory(root: &Path, run: RunId) -> PathBuf {
    root.join(format!("probatum-{run}"))
}

impl RunRecorder {
    fn jobs_directory(&self) -> PathBuf {
        self.store.run_directory(self.id).join("jobs")
    }

    /// For looking at a job of a run that another process may own.
    pub fn job(&self, id: JobId) -> Option<Job> {
        let is_issued = (1..=self.read(|state| state.last_job)).contains(&id.0);
        is_issued.then(|| Job::attach(&self.jobs_directory().join(id.to_string())))
    }
}

impl JobSetup {
    pub(crate) fn new(sandbox: Sandbox, recorder: &RunRecorder, terms: &Terms) -> io::Result<Self> {
        let directory = recorder.jobs_directory();
        fs::create_dir_all(&directory)?;
        let temp = temp_directory(&terms.temp_root, recorder.id);
        // The person's own directory, so that its worktrees share its package cache.
        let project = recorder.store.project_of(recorder.id).map_err(io::Error::other)?;
        let confinement = Confinement {
            loopback: Some(Loopback::at(recorder.store.run_directory(recorder.id))),
            packages: Some(PackageCache::at(recorder.store.package_directory(&project))),
            ..terms.confinement_before_rules(&temp)
        };
        let denied = DeniedPaths::new(&terms.policy, &[]).into();
        let readers_packages =
            PackageCache::at(recorder.store.package_directory(&project).join("readers"));
        let has_grants = terms.grants != Grants::default();
        let readers_home =
            if has_grants { CachedReadableHome::default() } else { confinement.home.clone() };
        let jobs =
            Self { sandbox, directory, confinement, denied, temp, readers_packages, readers_home };
        jobs.make_temp().map(|()| jobs)
    }

    pub(crate) fn make_temp(&self) -> io::Result<()> {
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

    pub(crate) fn discard_temp(&self) {
        fs::remove_dir_all(&self.temp).ok();
    }
}

impl Drop for JobSetup {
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

#[derive(Clone, Copy)]
pub struct Jobs<'a> {
    pub(crate) run: &'a RunView,
    pub(crate) ledger: Ledger<'a>,
    pub(crate) state: &'a JobSetup,
}

impl Jobs<'_> {
    pub fn attach(&self, id: JobId) -> Job {
        Job::attach(&self.state.directory.join(id.to_string()))
    }

    /// Records how a job ended, if it has.
    pub(crate) fn record_end(&self, open: &OpenJob) -> Result<(), RunError> {
        let job_id = open.id;
        if open.status != JobStatus::Running {
            self.ledger.record_hosts(job_id, &open.job)?;
        }
        // A check, or a command that only reads, leaves no effect that a person would have to find out.
        match (open.status, open.terms.call.filter(|_| !open.terms.is_read_only)) {
            (JobStatus::Running, _) => Ok(()),
            (JobStatus::Ended(Exit { ending: JobEnding::Exited(code), .. }), _) => {
                self.ledger.record(Event::JobFinished { job_id, exit_code: Some(code) })
            }
            (JobStatus::Ended(_), _) | (JobStatus::Lost, None) => {
                self.ledger.record(Event::JobFinished { job_id, exit_code: None })
            }
            (JobStatus::Lost, Some(call_id)) => {
                let logs = [Stream::Stdout, Stream::Stderr]
                    .map(|stream| open.job.log(stream).excerpt(0, EVIDENCE_BYTES));
                let log: String = logs.into_iter().flatten().map(|excerpt| excerpt.text).collect();
                let effect = UnknownEffect {
                    target: open.terms.command.clone(),
                    job_id: Some(job_id),
                    log: self.run.keep(&log)?,
                };
                self.ledger.record_durably(Event::EffectUnknown { call_id, effect })
            }
        }
    }

    /// For a job of `call`, or else for any, but without what the rules deny.
    pub(crate) fn confinement(&self, call: Option<CallId>) -> Confinement {
        Confinement { grants: self.run.grants(call), ..self.state.confinement.clone() }
    }

    /// Whether this machine's sandbox can do what [`Self::hold_to_reading`] asks, and the caller may have that unasked.
    pub fn can_hold_to_reading(&self, command: &Command) -> bool {
        let protections = &self.state.sandbox.isolation().protections;
        protections.get(&Protection::ProtectedProjectFiles) == Some(&Enforcement::Enforced)
            && !(self.run.is_hosted() && self.run.is_read_only())
            && (!command.runs("git") || self.git_files_kept_from_readers().is_empty())
    }

    /// Git has its own copy of a file that a rule denies, and a remote's address can hold a token.
    fn git_files_kept_from_readers(&self) -> Vec<PathBuf> {
        let git = &self.state.confinement.git;
        let has_secret = |path: &&PathBuf| {
            fs::read(path).is_ok_and(|config| !self.run.secrets().masked_ranges(&config).is_empty())
        };
        let stores = git.content_stores.iter().filter(|_| self.run.policy().has_denied_reads());
        stores.chain(git.config_files().filter(has_secret)).cloned().collect()
    }

    pub(crate) fn hold_to_reading(
        &self,
        confinement: &mut Confinement,
        secret_files: Vec<PathBuf>,
    ) {
        confinement.is_frozen = true;
        confinement.hidden.extend(secret_files);
        confinement.hidden.extend(self.git_files_kept_from_readers());
        confinement.withheld.extend(std::mem::take(&mut confinement.grants).env);
        // Through the run's own servers or caches, it could still bring about a change.
        confinement.loopback = None;
        confinement.packages = Some(self.state.readers_packages.clone());
        confinement.home = self.state.readers_home.clone();
    }

    /// Where a path lies that the caller has from a command, such as one in `$TMPDIR`.
    pub fn locate_for_commands(&self, path: &Path) -> PathBuf {
        self.state.sandbox.locate_for_commands(&self.state.confinement, path)
    }

    /// Returns a test of whether a tool may show a place: policy lets it, or any command could read it.
    pub fn readable(&self) -> impl Fn(&Place) -> bool {
        let (run, policy) = (self.run, self.run.policy());
        // A host that may only read has been offered the project, and not the machine.
        let has_commands =
            !(policy.denies_every_command() || run.is_hosted() && run.is_read_only());
        let is_shown = LazyCell::new(|| self.state.sandbox.outside_reads(&self.confinement(None)));
        move |place| {
            policy.may_read(place)
                || has_commands
                    && !policy.denies_reading(place)
                    && matches!(place, Place::Outside(path) if is_shown(path))
        }
    }

    pub fn has_open_jobs(&self) -> bool {
        self.run.read(|state| !state.running_jobs.is_empty())
    }

    fn explain_read_only(&self, output: &str) -> Option<String> {
        let says = |sign: &&str| output.to_ascii_lowercase().contains(sign);
        (self.run.is_read_only() && REFUSED_WRITE.iter().any(says)).then(|| {
            "This run is read-only: the sandbox lets commands write in $TMPDIR, and not in the project or its git \
             directory."
                .to_owned()
        })
    }

    pub fn user_proxy(&self) -> probatum_core::UserProxy {
        self.state.sandbox.host().proxy()
    }

    pub fn backend(&self) -> Backend {
        self.state.sandbox.isolation().backend
    }

    /// Says what would help, when a failed job's output looks like the sandbox's doing.
    pub fn explain(&self, job: JobId, output: &str) -> Option<String> {
        let explain = || self.diagnose(job, output, Sandbox::explain);
        self.explain_read_only(output).or_else(explain)
    }

    /// What a failed job seems to have lacked, as far as a person could grant it.
    pub fn missing_grants(&self, job: JobId, output: &str) -> Grants {
        let mut missing = self.diagnose(job, output, Sandbox::missing_grants);
        // A package manager in its offline mode names no host.
        let offline = |_: &_, failed: &FailedCommand<'_>| {
            failed.was_offline().then(|| failed.command.to_owned())
        };
        if let Some(rules) =
            self.run.terms.grant_rules.as_ref().filter(|_| missing.hosts.is_empty())
            && let Some(command) = self.diagnose(job, output, offline)
        {
            missing.hosts = rules.package_hosts(&command);
        }
        missing.iter().filter_map(|grant| self.run.resolve_grant(grant).ok()).collect()
    }

    fn diagnose<T>(
        &self,
        job: JobId,
        output: &str,
        diagnose: fn(&Sandbox, &FailedCommand<'_>) -> T,
    ) -> T {
        let (command, call) = self.run.read(|state| {
            let call = state.calls.open.iter().find(|(_, call)| call.job == Some(job));
            (state.command_of(job).cloned().unwrap_or_default(), call.map(|(id, _)| *id))
        });
        let confinement = &self.confinement(call);
        let failed = self.run.read(|state| FailedCommand {
            command: command.as_str(),
            output,
            confinement,
            had_network: state.networked_jobs.contains(&job),
            hosts: self.attach(job).hosts(),
            is_beside_offline_job: (state.running_jobs.keys())
                .any(|other| !state.networked_jobs.contains(other)),
        });
        diagnose(&self.state.sandbox, &failed)
    }

    /// A new directory that jobs can write, gone again when it is dropped.
    pub(crate) fn scratch_directory(&self) -> io::Result<TempDir> {
        tempfile::tempdir_in(&self.state.temp)
    }

    /// The jobs whose end is not on record yet.
    pub(crate) fn open_jobs(&self) -> Vec<OpenJob> {
        let open = |(id, terms): (JobId, RunningJob)| {
            let job = self.attach(id);
            OpenJob { id, terms, status: job.status(), job }
        };
        self.run.read(|state| state.running_jobs.clone()).into_iter().map(open).collect()
    }

    /// What to say of each job that the end of the work has to stop.
    pub(crate) fn left_running(&self) -> Vec<String> {
        let say = |id: &JobId| format!("job {id} was left running, and had to be stopped");
        self.run.read(|state| state.running_jobs.keys().map(say).collect())
    }

    pub fn stop_jobs(&self) {
        for open in self.open_jobs() {
            open.job.stop();
        }
    }
}

pub(crate) struct OpenJob {
    pub id: JobId,
    pub terms: RunningJob,
    pub job: Job,
    pub status: JobStatus,
}
