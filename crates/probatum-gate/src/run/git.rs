//! Keeps the git guard around every job and edit, and has the run answer for what it finds.

use std::path::PathBuf;
use std::{io, thread};

use probatum_core::{Event, Judgement, Reason, SecurityFinding, Stop, Threat};
use probatum_exec::{Confinement, Host, JobStatus};
use probatum_workspace::{GitGuard, GitScope};
use serde_json::{Value, json};

use super::Run;
use super::jobs::OpenJob;
use crate::RunError;

/// A guard over all that jobs under `confinement` can write. It keeps its files in `directory`.
pub fn git_guard(host: &Host, confinement: &Confinement, directory: PathBuf) -> GitGuard {
    let scope = GitScope {
        project: confinement.project.clone(),
        searched: confinement.lasting_roots().collect(),
        scratch: confinement.scratch_roots().collect(),
        home: host.home.clone(),
        user_configs: host.git_configs(),
    };
    GitGuard::new(scope, directory)
}

impl Run {
    /// Comes before a job or an edit. What has changed while none was under way is the user's own.
    pub(super) fn watch_git(&self) -> io::Result<()> {
        self.tracker.lock().watch_ignored(&self.workspace);
        let places = self.tracker.lock().repositories();
        let mut guard = self.jobs.git.lock();
        if self.has_open_jobs() && guard.is_watching() {
            return Ok(());
        }
        guard.accept(&places)
    }

    /// Does `scan`, and also returns whether `jobs` have all ended and left no plant at `places`.
    pub(super) fn survey_git_during<T>(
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
                .spawn_scoped(scope, || self.jobs.git.lock().finds_plants(places));
            (scan(), matches!(survey.map(|survey| survey.join()), Ok(Ok(Ok(false)))))
        })
    }

    /// Comes after a scan, and before the end of any of `jobs` is recorded. Returns whether files were put back.
    pub(super) fn guard_git(&self, jobs: &[OpenJob], places: &[PathBuf]) -> Result<bool, RunError> {
        let could_plant = !jobs.is_empty() || self.interrupted_edit().is_some();
        self.put_back_if(|guard| Ok(could_plant && guard.finds_plants(places)?))
    }

    /// As [`Self::guard_git`], where no scan has been: it takes a walk of its own, through ignored directories too.
    pub(super) fn guard_git_everywhere(&self) -> Result<bool, RunError> {
        let free = self.tracker.lock().free_of_repositories(&self.workspace);
        self.put_back_if(|guard| Ok(guard.is_watching() && guard.finds_plants_anywhere(&free)?))
    }

    /// The last look before the project is left to its user. Comes after a scan.
    pub(super) fn sweep_git(&self) -> Result<bool, RunError> {
        if !self.jobs.git.lock().is_watching() {
            return Ok(false);
        }
        self.watch_git()?;
        let has_put_back = self.guard_git_everywhere()?;
        if !self.has_open_jobs() {
            self.jobs.git.lock().stop_watching()?;
        }
        Ok(has_put_back)
    }

    /// Judges the files that the user is left with. After a plant the run pauses, unless it was ended from outside.
    pub(super) fn judge_after_sweep(&self, stop: &mut Stop) -> Result<Judgement, RunError> {
        let mut judgement = self.judge()?;
        if self.sweep_git()? {
            judgement = self.judge()?;
        }
        if let Some(pause) = self.pause_for_plant()
            && self.cancel.raised().is_none()
            && stop.reason != Reason::RuntimeError
        {
            *stop = pause;
        }
        Ok(judgement)
    }

    pub(crate) fn pause_for_plant(&self) -> Option<Stop> {
        let detail = "git's hooks or settings changed during the run, in a way that could run code outside \
                      the sandbox. If that was you, make the change again from the copy that the finding names";
        self.read(|state| state.plants.owes_pause)
            .then(|| Stop::new(Reason::SecurityFinding, detail))
    }

    /// Adds to a call's result the plants that its caller has not heard of.
    pub(crate) fn tell_of_plants(&self, result: &mut Value) {
        let untold = self.read(|state| state.plants.untold.clone());
        if !untold.is_empty() {
            result["security_findings"] = json!(untold);
        }
    }

    fn has_open_jobs(&self) -> bool {
        self.read(|state| !state.running_jobs.is_empty())
    }

    fn put_back_if(
        &self,
        finds_plants: impl FnOnce(&mut GitGuard) -> io::Result<bool>,
    ) -> Result<bool, RunError> {
        let mut guard = self.jobs.git.lock();
        if !finds_plants(&mut guard)? {
            return Ok(false);
        }
        // A job that lived on could plant it again.
        self.stop_jobs();
        let jobs = self.open_jobs().into_iter().map(|job| job.terms.call);
        let suspects: Vec<_> =
            jobs.chain(self.interrupted_edit().map(|(id, _)| Some(id))).collect();
        let call_id = if let [only] = suspects[..] { only } else { None };
        guard.put_back(|detail| {
            let (kind, detail) = (Threat::GitPlant, self.secrets().sanitise(detail));
            self.record_durably(Event::SecurityFinding(SecurityFinding { kind, call_id, detail }))
        })?;
        Ok(true)
    }
}
