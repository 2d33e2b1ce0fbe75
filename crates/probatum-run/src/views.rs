//! Runs a check on a given tree, apart from the project, and on a thread of its own.
//!
//! Such a check cannot change the project. So it has no write log and no receipt, and after a crash it is run again.

mod reuse;
mod worker;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant, SystemTime};
use std::{fs, io};

use parking_lot::Mutex;
use probatum_checks::FinishedCheck;
use probatum_core::{
    Backend, Cancel, Check, CheckResult, Interrupt, JobId, Snapshot, TestId, Trial,
};
use probatum_exec::ViewSupport;
use probatum_workspace::{FilledView, Reverts};
use probatum_writelog::LogDirectory;

pub(crate) use self::reuse::surroundings;
use crate::RunView;
use crate::jobs::JobSetup;

/// What to run, and on which files.
#[derive(Clone)]
pub(crate) struct ViewRequest {
    pub check: Check,
    /// `None` for the final files.
    pub trial: Option<Trial>,
    pub files: Snapshot,
    pub reverts: Reverts,
    /// The only tests that matter. `None` stands for all.
    pub selected: Option<Vec<TestId>>,
    /// Files of tests that can be left out.
    pub spared: Vec<PathBuf>,
    /// Files that it lacks, of which the result says whether the checks have made them.
    pub awaited: Vec<PathBuf>,
    /// Runs before any check.
    pub build: Option<Check>,
}

impl ViewRequest {
    /// Whether the two need the same files. Only a hidden check's view has that check's own.
    fn can_share_view(&self, other: &Self) -> bool {
        let needs = |it: &Self| (it.trial, it.files, it.reverts.is_empty(), it.build.is_some());
        needs(self) == needs(other)
            && self.spared == other.spared
            && self.check.hidden.is_empty()
            && other.check.hidden.is_empty()
    }
}

/// A view that one check passes on to a later one, which may need what it has built.
struct Handover {
    from: ViewRequest,
    beside: Beside,
    view: Receiver<worker::UsedView>,
}

/// What else goes on in the project while a view is in use.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Beside {
    Nothing,
    /// The same check, on the project's own files.
    TheCheck,
    TheModelsWork,
}

pub(crate) enum ViewOutcome {
    Ran(ViewResult),
    Reused(CheckResult),
    /// It was stopped, or could not run beside the other work.
    Nothing,
}

pub(crate) struct ViewResult {
    pub finished: FinishedCheck,
    pub duration_ms: u64,
    pub is_retry: bool,
    pub filled_at: SystemTime,
    /// From when it was asked for until the check ended.
    pub period: Range<SystemTime>,
    pub view: FilledView,
    /// Those of the awaited files that are there now.
    pub made: Vec<PathBuf>,
}

/// How long the check took where it passed, which bounds a view's run from then on.
#[derive(Clone, Copy)]
struct Pace {
    known_at: Instant,
    passed_in: Duration,
}

enum Progress {
    Filled,
    Ended,
    Interrupted,
}

/// A check that is under way in a view. Dropping it stops the check, and removes the view.
pub(crate) struct RunningView {
    pub request: ViewRequest,
    pub job_id: JobId,
    pub beside: Beside,
    cancel: Cancel,
    pace: Arc<OnceLock<Pace>>,
    progress: (Sender<Progress>, Receiver<Progress>),
    is_filled: bool,
    has_ended: bool,
    thread: Option<JoinHandle<io::Result<ViewOutcome>>>,
}

/// What all of a run's views share.
struct ViewSetup {
    jobs: Arc<JobSetup>,
    logs: LogDirectory,
    directory: PathBuf,
    support: OnceLock<ViewSupport>,
    /// The project's own files and when they were seen, where the run's final ones are others.
    checkout: OnceLock<(Snapshot, SystemTime)>,
}

pub(crate) struct Views {
    /// Those that were started ahead of need.
    pub started: Mutex<Vec<RunningView>>,
    handovers: Mutex<Vec<Handover>>,
    setup: Arc<ViewSetup>,
}

impl Views {
    pub(crate) fn new(jobs: Arc<JobSetup>, logs: LogDirectory, directory: PathBuf) -> Self {
        let setup = ViewSetup {
            jobs,
            logs,
            directory,
            support: OnceLock::new(),
            checkout: OnceLock::new(),
        };
        Self { started: Mutex::default(), handovers: Mutex::default(), setup: setup.into() }
    }

    pub(crate) fn note_checkout(&self, files: Snapshot, seen_at: SystemTime) {
        self.setup.checkout.get_or_init(|| (files, seen_at));
    }

    /// Whether two checks that run at once have nothing in common that either can change: no port, host or directory.
    pub(crate) fn can_run_side_by_side(&self, run: &RunView) -> bool {
        let JobSetup { sandbox, confinement, .. } = &*self.setup.jobs;
        matches!(sandbox.isolation().backend, Backend::Bubblewrap | Backend::Landlock)
            && !run.has_open_network()
            && !run.grants(None).can_be_shared()
            && !confinement.packages.iter().any(|cache| cache.is_exclusive(&confinement.project))
    }

    /// Whether a view has another path than the project, which some builds cannot bear.
    pub(crate) fn lie_elsewhere(&self) -> bool {
        self.setup.jobs.sandbox.isolation().backend != Backend::Bubblewrap
    }

    /// Whether it would wait for an earlier check's view, and so take no processor of its own.
    pub(crate) fn would_follow(
        &self,
        run: &RunView,
        request: &ViewRequest,
        beside: Beside,
    ) -> bool {
        let earlier = earlier_checks(run, request);
        self.handovers.lock().iter().any(|it| it.fits(request, beside, &earlier))
    }

    /// Removes the views that wait for a later check.
    pub(crate) fn drop_handovers(&self) {
        self.handovers.lock().clear();
    }

    pub(crate) fn start(
        &self,
        run: &RunView,
        job_id: JobId,
        request: ViewRequest,
        beside: Beside,
    ) -> io::Result<RunningView> {
        let (cancel, pace, progress) = (Cancel::default(), Arc::default(), mpsc::channel());
        let (earlier, (successor, view)) = (earlier_checks(run, &request), mpsc::channel());
        let mut handovers = self.handovers.lock();
        let fits = |it: &mut Handover| it.fits(&request, beside, &earlier);
        let predecessor = handovers.extract_if(.., fits).next().map(|it| it.view);
        if run.checks().last().is_some_and(|last| last.name != request.check.name) {
            handovers.push(Handover { from: request.clone(), beside, view });
        }
        drop(handovers);
        let is_filled = predecessor.is_some();
        let worker = worker::ViewWorker {
            earlier,
            predecessor,
            successor,
            setup: Arc::clone(&self.setup),
            run: run.clone(),
            timeline: run.read(|state| state.timeline.clone()),
            began: SystemTime::now(),
            request: request.clone(),
            job_id,
            beside,
            cancel: cancel.clone(),
            pace: Arc::clone(&pace),
            progress: progress.0.clone(),
        };
        let thread = Some(thread::Builder::new().name("view".into()).spawn(|| worker.work())?);
        Ok(RunningView {
            request,
            job_id,
            beside,
            cancel,
            pace,
            progress,
            is_filled,
            has_ended: false,
            thread,
        })
    }
}

impl Handover {
    fn fits(&self, request: &ViewRequest, beside: Beside, earlier: &[Check]) -> bool {
        self.beside == beside
            && self.from.can_share_view(request)
            && earlier.iter().any(|check| check.name == self.from.check.name)
    }
}

/// What runs before the request's check in the project, and so must in a view. A hidden check leaves nothing behind.
fn earlier_checks(run: &RunView, request: &ViewRequest) -> Vec<Check> {
    let took = run.read(|state| Vec::from_iter(state.checks.iter().map(|it| it.latest.clone())));
    let earlier = run.checks().iter().zip(took).take_while(|(it, _)| it.name != request.check.name);
    let bounded = earlier.filter(|(check, _)| check.hidden.is_empty()).map(|(check, latest)| {
        let limit = latest.filter(|it| it.ok).map_or(u64::MAX, |it| 10 * it.duration_ms + 60_000);
        Check { timeout_ms: check.timeout_ms.min(limit), ..check.clone() }
    });
    request.build.iter().cloned().chain(bounded).collect()
}

impl RunningView {
    /// Returns once nothing more is copied from the project.
    pub(crate) fn wait_until_filled(&mut self) {
        if !std::mem::replace(&mut self.is_filled, true) {
            self.has_ended = matches!(self.progress.1.recv(), Ok(Progress::Ended));
        }
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.thread.as_ref().is_none_or(JoinHandle::is_finished)
    }

    /// `passed_in` is how long the same check took on the final files, if it has passed on them.
    pub(crate) fn finish(
        mut self,
        passed_in: Option<Duration>,
        cancel: &Cancel,
    ) -> io::Result<ViewOutcome> {
        passed_in.map(|passed_in| self.pace.set(Pace { known_at: Instant::now(), passed_in }));
        let waker = self.progress.0.clone();
        let _subscription = cancel.subscribe(move || drop(waker.send(Progress::Interrupted)));
        while !self.has_ended {
            match self.progress.1.recv() {
                Ok(Progress::Filled) => {}
                Ok(Progress::Ended) => self.has_ended = true,
                Ok(Progress::Interrupted) | Err(_) => return Ok(ViewOutcome::Nothing),
            }
        }
        let joined = self.thread.take().map(JoinHandle::join).transpose();
        joined
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            .unwrap_or(Ok(ViewOutcome::Nothing))
    }
}

impl Drop for RunningView {
    fn drop(&mut self) {
        self.cancel.raise(Interrupt::Cancelled);
        self.thread.take().map(JoinHandle::join);
    }
}

impl ViewSetup {
    /// The first call also removes the views that a killed process has left.
    fn support(&self) -> ViewSupport {
        *self.support.get_or_init(|| {
            let probe = self.directory.join("probe");
            remove(&self.directory);
            probatum_os::create_private_dir(&probe).ok();
            let support = self.jobs.sandbox.view_support(&probe);
            remove(&probe);
            support
        })
    }
}

/// Tests, Go's module cache and the kernel's layers all leave directories that their owner cannot write.
fn remove(directory: &Path) {
    if fs::remove_dir_all(directory).is_ok() {
        return;
    }
    let mut closed = vec![directory.to_owned()];
    while let Some(next) = closed.pop() {
        probatum_os::set_mode(&next, 0o700).ok();
        let entries = fs::read_dir(next).into_iter().flatten().flatten();
        let directories = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        closed.extend(directories.map(|entry| entry.path()));
    }
    fs::remove_dir_all(directory).ok();
}
