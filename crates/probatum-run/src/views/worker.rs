//! Fills one view or takes over an earlier check's, runs the check in it, and passes it on or throws it away.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use probatum_checks::{CheckJob, CheckSite, FinishedCheck, is_test_file};
use probatum_core::{Cancel, Check, JobId, Place, Timeline, Trial, Worktree};
use probatum_exec::{
    Confinement, Exit, Job, JobEnding, JobSpec, JobStatus, View, ViewSupport, WaitFor,
};
use probatum_os::create_private_dir;
use probatum_workspace::{FilledView, KeptContentStore, Placement, ViewPlan, relocate};

use super::{
    Beside, Pace, Progress, ViewOutcome, ViewRequest, ViewResult, ViewSetup, remove, reuse,
};
use crate::verifier::is_hidden;
use crate::{Ledger, RunView};

const LOOK_EVERY: Duration = Duration::from_millis(500);

pub(super) struct ViewWorker {
    pub setup: Arc<ViewSetup>,
    pub run: RunView,
    /// As it was when the view was asked for.
    pub timeline: Timeline,
    pub began: SystemTime,
    pub request: ViewRequest,
    pub job_id: JobId,
    pub beside: Beside,
    pub cancel: Cancel,
    pub pace: Arc<OnceLock<Pace>>,
    pub progress: Sender<Progress>,
    /// They run first, unless they have run in the view already.
    pub earlier: Vec<Check>,
    pub predecessor: Option<Receiver<UsedView>>,
    pub successor: Sender<UsedView>,
}

/// Dropping it removes the view.
pub(super) struct UsedView {
    directory: PathBuf,
    files: FilledView,
    began: SystemTime,
    filled_at: SystemTime,
    checks_run: Vec<String>,
}

impl Drop for UsedView {
    fn drop(&mut self) {
        remove(&self.directory);
    }
}

impl Drop for ViewWorker {
    fn drop(&mut self) {
        self.progress.send(Progress::Ended).ok();
    }
}

impl ViewWorker {
    fn is_sealed(&self) -> bool {
        !self.request.check.hidden.is_empty()
    }

    pub(super) fn work(self) -> io::Result<ViewOutcome> {
        if self.beside != Beside::Nothing
            && self.request.trial == Some(Trial::Start)
            && let Some(earlier) = reuse::earlier_result(&self)
        {
            return Ok(ViewOutcome::Reused(earlier));
        }
        let support = self.setup.support();
        let Some(mut view) = self.view(support)? else { return Ok(ViewOutcome::Nothing) };
        self.progress.send(Progress::Filled).ok();
        for check in &self.earlier {
            if !view.checks_run.contains(&check.name) {
                if self.attempt(check, &view, support, false)?.is_none() {
                    return Ok(ViewOutcome::Nothing);
                }
                view.checks_run.push(check.name.clone());
            }
        }
        let (check, mut retries, mut is_forced) = (&self.request.check, 0, false);
        while let Some((finished, duration_ms)) = self.attempt(check, &view, support, is_forced)? {
            let has_failed = finished.exit_code != Some(0);
            if finished.is_up_to_date {
                is_forced = true;
            } else if has_failed && retries < check.retries {
                retries += 1;
            } else {
                let made =
                    self.request.awaited.iter().filter(|it| view.files.root.join(it).is_file());
                let result = ViewResult {
                    made: made.cloned().collect(),
                    finished,
                    duration_ms,
                    is_retry: retries > 0,
                    filled_at: view.filled_at,
                    period: view.began..SystemTime::now(),
                    view: view.files.clone(),
                };
                view.checks_run.push(check.name.clone());
                self.successor.send(view).ok();
                return Ok(ViewOutcome::Ran(result));
            }
        }
        Ok(ViewOutcome::Nothing)
    }

    /// `None` if it was stopped, or if no view can be had beside the other work.
    fn view(&self, support: ViewSupport) -> io::Result<Option<UsedView>> {
        while let Some(predecessor) = &self.predecessor {
            match predecessor.recv_timeout(LOOK_EVERY / 10) {
                Ok(view) => return Ok(Some(view)),
                _ if self.cancel.raised().is_some() => return Ok(None),
                Err(RecvTimeoutError::Timeout) => {}
                // The check in the project has begun by now, and changes what would be copied.
                Err(_) if self.beside == Beside::TheCheck => return Ok(None),
                Err(_) => break,
            }
        }
        let mut view = UsedView {
            directory: self.setup.directory.join(self.job_id.to_string()),
            files: FilledView::default(),
            began: self.began,
            filled_at: self.began,
            checks_run: Vec::new(),
        };
        view.files = match self.fill(&view.directory.join("files"), support) {
            Err(_) if self.cancel.raised().is_some() => return Ok(None),
            filled => filled?,
        };
        view.filled_at = SystemTime::now();
        // The check in the project is about to build there, and this one would take that for its own build.
        let is_in_the_way =
            self.beside == Beside::TheCheck && view.files.layers_build_output(self.run.workspace());
        Ok((!is_in_the_way).then_some(view))
    }

    fn fill(&self, directory: &Path, support: ViewSupport) -> io::Result<FilledView> {
        let Self { run, request, timeline, .. } = self;
        let (seen, coverage) =
            timeline.latest.zip(timeline.coverage).ok_or(io::ErrorKind::NotFound)?;
        let keeps_nothing_back = run.policy().may_read_all_inside();
        // A check would pass without the tests that a rule keeps from the model, so it gets those.
        let leaves_out = |path: &Path| {
            let is_needed = || match is_hidden(run.checks(), path) {
                true => self.is_sealed(),
                false => {
                    is_test_file(path)
                        && !run.policy().private.contains(&run.workspace().root().join(path))
                }
            };
            request.spared.iter().any(|spared| spared == path)
                || !keeps_nothing_back
                    && !run.policy().may_read(&Place::Inside(path.to_owned()))
                    && !is_needed()
        };
        // The record's times are rounded down.
        let seen_at = UNIX_EPOCH + Duration::from_millis(timeline.observed_ms.unsigned_abs() + 1);
        let plan = ViewPlan {
            project: run.workspace(),
            files: request.files,
            seen: match run.judges_existing_change() {
                true => self.setup.checkout.get().copied().unwrap_or((seen, UNIX_EPOCH)),
                false => (seen, seen_at),
            },
            coverage: &run.content().get(coverage.sha256)?,
            reverts: &request.reverts,
            leaves_out: &leaves_out,
            placement: match support {
                ViewSupport::Elsewhere => Placement::Elsewhere,
                _ => Placement::InPlace { can_layer: support == ViewSupport::Layered },
            },
            archive: KeptContentStore { content: run.content(), logs: &self.setup.logs },
            cancel: &self.cancel,
        };
        plan.fill(directory).inspect(|_| probatum_fault::point("view.filled"))
    }

    /// Returns what the check showed and how long it took, unless it was stopped.
    fn attempt(
        &self,
        check: &Check,
        view: &UsedView,
        support: ViewSupport,
        is_forced: bool,
    ) -> io::Result<Option<(FinishedCheck, u64)>> {
        let (mut spec, site) = self.job(check, view, support)?;
        let is_own = check.name == self.request.check.name;
        let scratch = tempfile::tempdir_in(&spec.confinement.temp)?;
        let mut check_job = CheckJob::new(check, &site, scratch.path())?;
        self.request
            .selected
            .iter()
            .filter(|_| is_own)
            .try_for_each(|tests| check_job.select(tests))?;
        if is_forced {
            check_job.force()?;
        }
        check_job.prepare(&mut spec);
        let (_holder, lifeline) = io::pipe()?;
        spec.lifeline = Some(lifeline.into());
        let directory = self.setup.jobs.directory.join(self.job_id.to_string());
        remove(&directory);
        let job = self.setup.jobs.sandbox.start(&directory, &spec).map_err(io::Error::other)?;
        probatum_fault::point("view.started");
        let is_overdue = self.watch(&job, &check_job, is_own);
        let status = job.stop();
        probatum_fault::point("view.ended");
        Ledger { run: &self.run }.record_hosts(self.job_id, &job).map_err(io::Error::other)?;
        let JobStatus::Ended(mut exit) = status else { return Ok(None) };
        if is_overdue && exit.ending == JobEnding::Stopped {
            exit = Exit { ending: JobEnding::TimedOut, ..exit };
        }
        Ok(check_job.read(&job, &exit)?.map(|finished| (finished, exit.duration_ms)))
    }

    fn job(
        &self,
        check: &Check,
        used: &UsedView,
        support: ViewSupport,
    ) -> io::Result<(JobSpec, CheckSite)> {
        let (filled, project, jobs) = (&used.files, self.run.workspace().root(), &self.setup.jobs);
        let view = View {
            files: filled.root.clone(),
            shared: filled.shared.clone(),
            layered: filled.layered.clone(),
            layers: used.directory.clone(),
            is_sealed: self.is_sealed(),
        };
        let mut site = CheckSite::at(&filled.root);
        for (index, path) in view.layered.iter().enumerate() {
            let [upper, work] = view.layer(index);
            create_private_dir(&upper).and_then(|()| create_private_dir(&work))?;
            site.written.push((upper, path.clone()));
        }
        let mut confinement =
            Confinement { grants: self.run.grants(None), ..jobs.confinement.clone() };
        jobs.denied.lock().add_to(&mut confinement);
        if view.is_sealed {
            // Its own build products are among them, and it has to write those.
            confinement.hidden.retain(|path| !path.starts_with(project));
            confinement.grants.hosts.clear();
        }
        let mut env = Vec::<(OsString, OsString)>::new();
        (confinement.temp, confinement.loopback) = (used.directory.join("tmp"), None);
        create_private_dir(&confinement.temp)?;
        let mut argv = check.command.clone();
        if support == ViewSupport::Elsewhere {
            let moved = Worktree {
                original: project.to_owned(),
                copy: filled.root.clone(),
                left_behind: Vec::new(),
            };
            let relocated = |text: &str| {
                String::from_utf8_lossy(&relocate(text.as_bytes(), &moved)).into_owned()
            };
            argv.iter_mut().for_each(|word| *word = relocated(word));
            let is_moved = |(name, value): &(OsString, OsString)| {
                let is_a_path = name.to_str()?.ends_with("PATH") || name == "VIRTUAL_ENV";
                let value = relocated(value.to_str().filter(|_| is_a_path)?);
                (!probatum_core::is_secret_name(name.to_str()?))
                    .then(|| (name.clone(), value.into()))
            };
            env.extend(jobs.sandbox.host().env.iter().filter_map(is_moved));
            env.extend([
                ("PROBATUM_PROJECT".into(), project.into()),
                ("PROBATUM_VIEW".into(), filled.root.clone().into()),
            ]);
        } else {
            site.project = project.to_owned();
        }
        let network = self.run.has_open_network() && !view.is_sealed;
        confinement.view = Some(view);
        let (cwd, timeout) = (
            site.project.join(&check.cwd).components().collect(),
            Duration::from_millis(check.timeout_ms),
        );
        let spec = JobSpec {
            env,
            network,
            is_low_priority: self.beside != Beside::Nothing,
            secrets: self.run.secrets().clone(),
            ..JobSpec::new(argv, cwd, timeout, confinement)
        };
        Ok((spec, site))
    }

    /// Waits for the job. Returns whether it has taken far longer than the check did where it passed.
    fn watch(&self, job: &Job, check_job: &CheckJob, is_paced: bool) -> bool {
        let (started, mut tests_began) = (Instant::now(), None);
        while job.status() == JobStatus::Running && self.cancel.raised().is_none() {
            probatum_exec::wait(&[job], WaitFor::All, LOOK_EVERY, &self.cancel);
            let Some(Pace { known_at, passed_in }) = self.pace.get().copied().filter(|_| is_paced)
            else {
                continue;
            };
            tests_began =
                tests_began.or_else(|| check_job.have_tests_begun(job).then(Instant::now));
            // A build can take any time, and a fix may have made the old tests much faster.
            let (since, times, grace) = match tests_began {
                None => (known_at.max(started), 10, 300),
                Some(began) if self.request.trial == Some(Trial::Start) => (began, 10, 60),
                Some(began) => (began, 3, 10),
            };
            if since.elapsed() > passed_in * times + Duration::from_secs(grace) {
                return true;
            }
        }
        false
    }
}
