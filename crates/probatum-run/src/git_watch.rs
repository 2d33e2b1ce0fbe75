//! Keeps the git guard around every job and edit, and has the run answer for what it finds.

use std::path::{Path, PathBuf};
use std::{io, thread};

use parking_lot::Mutex;
use probatum_core::{Event, FindingKind, SecurityFinding};
use probatum_exec::{Confinement, HostEnvironment, JobStatus};
use probatum_workspace::{GitGuard, GitScope, TreeTracker};

use super::jobs::OpenJob;
use crate::{Jobs, Ledger, RunError, RunView};

/// A guard over all that jobs under `confinement` can write. It keeps its files in `directory`.
pub fn git_guard(
    host: &HostEnvironment,
    confinement: &Confinement,
    directory: PathBuf,
) -> GitGuard {
    let scope = GitScope {
        project: confinement.project.clone(),
        searched: confinement.lasting_roots().collect(),
        scratch: confinement.scratch_roots().collect(),
        home: host.home.clone(),
        user_configs: host.git_configs(),
    };
    GitGuard::new(scope, directory)
}

#[derive(Clone, Copy)]
pub(crate) struct GitWatch<'a> {
    pub(crate) run: &'a RunView,
    pub(crate) ledger: Ledger<'a>,
    pub(crate) jobs: Jobs<'a>,
    pub(crate) tracker: &'a Mutex<TreeTracker>,
    pub(crate) guard: &'a Mutex<GitGuard>,
}

impl GitWatch<'_> {
    /// Comes before a job or an edit. What has changed while none was under way is the user's own.
    pub(crate) fn watch_git(&self) -> io::Result<()> {
        self.tracker.lock().watch_ignored(&self.run.workspace);
        let places = self.tracker.lock().repositories();
        let mut guard = self.guard.lock();
        if self.jobs.has_open_jobs() && guard.is_watching() {
            return Ok(());
        }
        guard.accept(&places)
    }

    /// Comes before the first job that can write `root`.
    pub(crate) fn include(&self, root: &Path) -> Result<(), RunError> {
        if !self.guard.lock().covers(root) {
            // All that is there afterwards counts as the user's own.
            if self.jobs.has_open_jobs() {
                self.guard_git_everywhere()?;
            }
            self.guard.lock().include(root)?;
        }
        Ok(())
    }

    /// Does `scan`, and also returns whether `jobs` have all ended and left no plant at `places`.
    pub(crate) fn survey_git_during<T>(
        &self,
        jobs: &[OpenJob],
        places: &[PathBuf],
        scan: impl FnOnce() -> T,
    ) -> (T, bool) {
        if jobs.is_empty() || jobs.iter().any(|job| job.status == JobStatus::Running) {
            return (scan(), false);
        }
        thread::scope(|scope| {
            let survey = thread::Builder::new()
                .spawn_scoped(scope, || self.guard.lock().finds_planted_files(places));
            (scan(), matches!(survey.map(|survey| survey.join()), Ok(Ok(Ok(false)))))
        })
    }

    /// Comes after a scan, and before the end of any of `jobs` is recorded. Returns whether files were put back.
    pub(crate) fn guard_git(&self, jobs: &[OpenJob], places: &[PathBuf]) -> Result<bool, RunError> {
        let could_plant = !jobs.is_empty() || self.run.interrupted_edit().is_some();
        self.put_back_if(|guard| Ok(could_plant && guard.finds_planted_files(places)?))
    }

    /// As [`Self::guard_git`], where no scan has been: it takes a walk of its own, through ignored directories too.
    pub(crate) fn guard_git_everywhere(&self) -> Result<bool, RunError> {
        let free = self.tracker.lock().free_of_repositories(&self.run.workspace);
        self.put_back_if(|guard| {
            Ok(guard.is_watching() && guard.finds_planted_files_anywhere(&free)?)
        })
    }

    /// The last look before the project is left to its user. Comes after a scan.
    pub(crate) fn sweep_git(&self) -> Result<bool, RunError> {
        if !self.guard.lock().is_watching() {
            return Ok(false);
        }
        self.watch_git()?;
        let has_put_back = self.guard_git_everywhere()?;
        if !self.jobs.has_open_jobs() {
            self.guard.lock().stop_watching()?;
        }
        Ok(has_put_back)
    }

    fn put_back_if(
        &self,
        finds_planted_files: impl FnOnce(&mut GitGuard) -> io::Result<bool>,
    ) -> Result<bool, RunError> {
        let mut guard = self.guard.lock();
        if !finds_planted_files(&mut guard)? {
            return Ok(false);
        }
        // A job that lived on could plant it again.
        self.jobs.stop_jobs();
        let jobs = self.jobs.open_jobs().into_iter().map(|job| job.terms.call);
        let suspects: Vec<_> =
            jobs.chain(self.run.interrupted_edit().map(|(id, _)| Some(id))).collect();
        let call_id = if let [only] = suspects[..] { only } else { None };
        guard.put_back(|detail| {
            let (kind, detail) = (FindingKind::GitPlant, self.run.secrets().sanitise(detail));
            self.ledger.record_durably(Event::SecurityFinding(SecurityFinding {
                kind,
                call_id,
                detail,
            }))
        })?;
        Ok(true)
    }
}
