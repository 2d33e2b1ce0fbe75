//! Runs a command in the sandbox that is part of no run: a proof's check, or a grader. It gets no network.

use std::io;
use std::time::Duration;

use probatum_checks::CheckJob;
use probatum_config::FILE_NAME;
use probatum_core::{Cancel, Check, Place};
use probatum_exec::{Confinement, Exit, Job, JobSpec, JobStatus, PackageCache, Sandbox, WaitFor};
use probatum_run::git_guard;
use probatum_workspace::Workspace;

use crate::failure::Failure;
use crate::project::Project;
use crate::text;

pub struct StandaloneCommand<'a> {
    /// The command can write to its project.
    pub project: &'a Project,
    pub sandbox: &'a Sandbox,
    pub cancel: &'a Cancel,
}

impl StandaloneCommand<'_> {
    /// `read` gets the ended job while its logs last, and returns `None` for one that was stopped.
    pub fn run<T>(
        &self,
        check: &Check,
        adjust: impl FnOnce(&mut JobSpec),
        read: impl FnOnce(CheckJob, &Job, &Exit) -> io::Result<Option<T>>,
    ) -> Result<T, Failure> {
        let Self { project, sandbox, cancel } = self;
        let interrupted = || io::Error::other("it was interrupted");
        if cancel.raised().is_some() {
            return Err(interrupted().into());
        }
        let workspace = Workspace::open(&project.root)?;
        let Ok(cwd @ Place::Inside(_)) = workspace.locate(&check.cwd) else {
            return Err(Failure::usage("its directory is not in the checkout"));
        };
        let (temp, jobs) = (
            tempfile::tempdir_in(project.temp_root())?,
            tempfile::tempdir_in(project.temp_root())?,
        );
        let mut hidden = project.credential_stores();
        hidden.extend([project.state_directory(), jobs.path().to_owned()]);
        let confinement = Confinement {
            hidden,
            read_only: vec![project.root.join(FILE_NAME)],
            // Not the project's own, which a stranger's commands could spoil.
            packages: Some(PackageCache::at(jobs.path().join("packages"))),
            ..Confinement::new(&project.root, temp.path())
        };
        let timeout = Duration::from_millis(check.timeout_ms);
        let mut spec = JobSpec {
            secrets: project.environment.secrets(&[]),
            ..JobSpec::new(check.command.clone(), workspace.absolute(&cwd), timeout, confinement)
        };
        let scratch = tempfile::tempdir_in(temp.path())?;
        let check_job =
            CheckJob::new(check, &probatum_checks::CheckSite::at(&project.root), scratch.path())?;
        check_job.prepare(&mut spec);
        adjust(&mut spec);
        let mut guard = git_guard(sandbox.host(), &spec.confinement, jobs.path().join("git"));
        guard.accept(&[])?;
        let job = sandbox.start(&jobs.path().join("check"), &spec).map_err(Failure::usage)?;
        probatum_exec::wait(&[&job], WaitFor::All, Duration::MAX, cancel);
        let status = job.stop();
        if guard.finds_planted_files_anywhere(&[])? {
            // It is to hold the evidence.
            drop(jobs.keep());
            guard.put_back(|finding| {
                (project.environment.notify)(&format!(
                    "! security finding: {}",
                    text::line(finding)
                ));
                Ok::<_, io::Error>(())
            })?;
            guard.stop_watching()?;
            return Err(io::Error::other("it planted code for git to run").into());
        }
        let JobStatus::Ended(exit) = status else { return Err(interrupted().into()) };
        Ok(read(check_job, &job, &exit)?.ok_or_else(interrupted)?)
    }
}
