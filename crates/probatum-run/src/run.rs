//! Opens, starts, resumes and closes a run, and hands out its parts. Each part holds only those that it needs.

use std::ops::Deref;
use std::path::PathBuf;
use std::sync::Arc;
use std::{io, thread};

use parking_lot::{Mutex, ReentrantMutex};
use probatum_core::{
    Cancel, DriverKind, Event, Lane, LoopPosition, LoopState, Reason, RecordedTerms, Stop,
    WriteTracking,
};
use probatum_exec::Sandbox;
use probatum_workspace::{GitGuard, ScanMode, SearchDepth, TreeTracker, Workspace};
use probatum_writelog::LogDirectory;

use crate::git_watch::GitWatch;
use crate::jobs::JobSetup;
use crate::recovery::CrashRecovery;
use crate::secret_learner::LearnerState;
use crate::trees::CheckWrites;
use crate::views::Views;
use crate::write_logs::WriteLogs;
use crate::{
    ExistingChange, Jobs, Launcher, Ledger, Restorer, RunError, RunRecorder, RunView,
    SecretLearner, Terms, Trees, Verifier, git_guard,
};

#[derive(Clone)]
pub struct Run {
    view: RunView,
    parts: Arc<PartState>,
}

/// What the parts keep between calls.
struct PartState {
    tracker: Mutex<TreeTracker>,
    tree_lock: ReentrantMutex<()>,
    freshness: Mutex<CheckWrites>,
    git: Mutex<GitGuard>,
    logs: LogDirectory,
    /// The git directories outside the project.
    git_roots: Vec<PathBuf>,
    learner: LearnerState,
    views: Views,
    jobs: Arc<JobSetup>,
}

impl Deref for Run {
    type Target = RunView;

    fn deref(&self) -> &RunView {
        &self.view
    }
}

impl Run {
    /// Takes hold of a new or a recorded run. Nothing is recorded or changed yet.
    pub fn open(
        recorder: RunRecorder,
        terms: Terms,
        sandbox: Sandbox,
        cancel: Cancel,
    ) -> Result<Self, RunError> {
        let workspace = Workspace::open(&terms.policy.project)?;
        let tracker =
            recorder.read(|state| TreeTracker::recall(&workspace, state, &*recorder.store))?;
        let mut tracker =
            tracker.unwrap_or_else(|| TreeTracker::new(&workspace, terms.user_ignores.as_deref()));
        if sandbox.isolation().writes != Some(WriteTracking::Intercepted) {
            tracker.distrust_earlier_runs();
        }
        if let Some(judged) = recorder.read(|state| state.timeline.latest)
            && terms.driver.kind == DriverKind::Check
        {
            tracker.fix_at(judged, &*recorder.store)?;
        }
        let jobs = Arc::new(JobSetup::new(sandbox, &recorder, &terms)?);
        let directory = recorder.store.run_directory(recorder.id);
        let logs = LogDirectory::at(directory.join("writes"));
        let mut watched = jobs.confinement.clone();
        watched.grants.extend(recorder.read(|state| state.calls.grants_used()));
        let parts = PartState {
            tracker: tracker.into(),
            tree_lock: ReentrantMutex::default(),
            freshness: Mutex::default(),
            git: git_guard(jobs.sandbox.host(), &watched, directory.join("git")).into(),
            git_roots: logs.git_roots(jobs.confinement.git_roots())?,
            views: Views::new(Arc::clone(&jobs), logs.clone(), directory.join("views")),
            logs,
            learner: LearnerState::new(workspace.root()),
            jobs,
        };
        let (terms, recorder, workspace) = (terms.into(), recorder.into(), workspace.into());
        let run = Self {
            view: RunView { terms, recorder, cancel, workspace, lane: None },
            parts: parts.into(),
        };
        run.learner().learn_replaced_secrets();
        // The first request does not wait for a large project to be searched. The first call does.
        run.learner().learn_secrets(SearchDepth::NearTheTop);
        Ok(run)
    }

    /// The same run, for one step of a workflow.
    #[must_use]
    pub fn in_lane(&self, lane: Lane) -> Self {
        Self { view: RunView { lane: Some(lane), ..self.view.clone() }, ..self.clone() }
    }

    fn recorded_terms(&self) -> io::Result<Box<RecordedTerms>> {
        self.terms.to_recorded(self, self.parts.jobs.sandbox.isolation())
    }

    /// Puts the terms and the starting tree on record.
    pub fn start(&self) -> Result<(), RunError> {
        self.ledger().record(Event::RunStarted(self.recorded_terms()?))?;
        self.trees().pin_outputs();
        self.trees().observe(ScanMode::Quick).map(drop)
    }

    /// As [`Self::start`], with both sides of the change on record.
    pub fn start_on(&self, change: &ExistingChange) -> Result<(), RunError> {
        self.ledger().record(Event::RunStarted(self.recorded_terms()?))?;
        self.trees().pin_outputs();
        self.verifier().observe_change(change)
    }

    /// As [`Self::start`], but a large project's tree is taken meanwhile. Whatever needs it waits for it.
    pub fn start_at_once(&self) -> Result<(), RunError> {
        if !self.parts.tracker.lock().is_large() {
            return self.start();
        }
        self.ledger().record(Event::RunStarted(self.recorded_terms()?))?;
        self.trees().pin_outputs();

        let run = self.clone();
        let look = move || {
            let _lock = run.trees().lock();
            if run.read(|state| state.timeline.first.is_none()) {
                // If this fails, so does the next look, which has someone to tell.
                run.trees().observe(ScanMode::Quick).ok();
            }
        };
        Ok(thread::Builder::new().spawn(look).map(drop)?)
    }

    /// Judges the files as they now are, and records and seals the outcome. Success is decided here and nowhere else.
    pub fn close(&self, mut stop: Stop, text: &str) -> Result<(), RunError> {
        let left_running =
            if stop.reason == Reason::Completed { self.jobs().left_running() } else { Vec::new() };
        if !stop.reason.spares_jobs() {
            self.jobs().stop_jobs();
        }
        self.restorer().reverse_unfinished_swap()?;
        self.verifier()
            .settle_baselines(stop.reason.finishes_the_task() || stop.reason == Reason::Blocked)?;
        let judgement = self.verifier().judge_after_sweep(&mut stop)?;
        if stop.reason == Reason::Completed && !judgement.permits_success(self.terms.profile) {
            stop = Stop::from(&judgement);
        }
        // The judgement no longer shows them, although they may be why it lacks evidence.
        let cause = Some(stop.detail).filter(|detail| !detail.is_empty());
        let detail = Vec::from_iter(left_running.into_iter().chain(cause)).join("; ");
        if let Some(position) = self.read(|state| state.progress.position) {
            self.ledger().record(Event::LoopState(LoopPosition {
                state: LoopState::Ended(stop.reason.outcome()),
                ..position
            }))?;
        }
        self.ledger().record_durably(Event::RunFinished {
            outcome: stop.reason.outcome(),
            reason: stop.reason,
            verdict: judgement.verdict,
            detail: self.secrets().sanitise(&detail),
            text: self.keep(text)?,
        })?;
        self.parts.logs.tidy();
        // A host goes on to repair what a verdict has refused.
        if stop.reason == Reason::Completed || stop.reason.finishes_the_task() && !self.is_hosted()
        {
            self.parts.jobs.discard_temp();
        }
        Ok(())
    }

    /// Leaves nothing behind of a run that nobody will resume.
    pub fn abandon(&self) {
        self.jobs().stop_jobs();
        self.parts.jobs.discard_temp();
    }

    /// Takes a recorded run up again, and brings its record level with the project.
    pub fn resume(&self, message: Option<&str>) -> Result<(), RunError> {
        self.recorder.store.require_sealable(self.id())?;
        let message = message.map(|message| self.keep_masked(message)).transpose()?;
        let _turn = self.trees().lock_project()?.ok_or(RunError::Interrupted)?;
        self.restorer().reverse_unfinished_swap()?;
        self.restorer().complete_restore()?;
        self.ledger()
            .record_durably(Event::RunResumed { terms: self.recorded_terms()?, message })?;
        // A check's result is worth only as much as the watch that was kept on the files while it ran.
        for check in self.jobs().open_jobs().iter().filter(|job| job.terms.call.is_none()) {
            check.job.stop();
        }
        self.recovery().recover()?;
        for (call_id, target) in self.calls_without_evidence() {
            self.ledger().record_unknown(call_id, target)?;
        }
        Ok(())
    }

    /// Resumes the run if its last process died in the middle of something that will not settle by itself.
    pub fn recover_if_cut_short(&self) -> Result<(), RunError> {
        let is_midway = self.read(|state| {
            state.timeline.trial.is_some()
                || state.timeline.restoring.is_some()
                || state.running_jobs.values().any(|job| job.call.is_none())
        });
        if is_midway
            || self.interrupted_edit().is_some()
            || !self.calls_without_evidence().is_empty()
        {
            return self.resume(None);
        }
        // A job that was lost meanwhile must be known before anything else changes.
        self.trees().notice_ended_jobs()
    }

    /// Lets other processes own the run. Nothing may be done with it until [`Self::reclaim`].
    pub fn release(&self) {
        self.recorder.release();
    }

    /// Owns the run again, and takes in what has happened to it meanwhile.
    pub fn reclaim(&self) -> Result<(), RunError> {
        let coverage = self.read(|state| state.timeline.coverage);
        self.recorder.reclaim()?;
        if self.read(|state| state.timeline.coverage) != coverage
            && let Some(tracker) =
                self.read(|state| TreeTracker::recall(&self.workspace, state, self.content()))?
        {
            *self.parts.tracker.lock() = tracker;
        }
        Ok(self.parts.jobs.make_temp()?)
    }

    /// Resumes the run if it has ended, or if its terms are not the recorded ones.
    pub fn reopen(&self) -> Result<(), RunError> {
        let terms = self.recorded_terms()?;
        let is_open =
            self.read(|state| state.ending.is_none() && state.terms.as_ref() == Some(&*terms));
        if is_open { Ok(()) } else { self.resume(None) }
    }

    pub fn recorder(&self) -> &RunRecorder {
        &self.recorder
    }

    pub fn ledger(&self) -> Ledger<'_> {
        Ledger { run: self }
    }

    pub fn jobs(&self) -> Jobs<'_> {
        Jobs { run: self, ledger: self.ledger(), state: &self.parts.jobs }
    }

    fn git(&self) -> GitWatch<'_> {
        GitWatch {
            run: self,
            ledger: self.ledger(),
            jobs: self.jobs(),
            tracker: &self.parts.tracker,
            guard: &self.parts.git,
        }
    }

    fn logs(&self) -> WriteLogs<'_> {
        WriteLogs {
            run: self,
            jobs: self.jobs(),
            tracker: &self.parts.tracker,
            directory: &self.parts.logs,
            git_roots: &self.parts.git_roots,
        }
    }

    pub fn learner(&self) -> SecretLearner<'_> {
        SecretLearner {
            run: self,
            jobs: self.jobs(),
            logs: self.logs(),
            state: &self.parts.learner,
        }
    }

    pub fn trees(&self) -> Trees<'_> {
        Trees {
            run: self,
            ledger: self.ledger(),
            jobs: self.jobs(),
            git: self.git(),
            logs: self.logs(),
            learner: self.learner(),
            tracker: &self.parts.tracker,
            tree_lock: &self.parts.tree_lock,
            freshness: &self.parts.freshness,
        }
    }

    pub fn launcher(&self) -> Launcher<'_> {
        Launcher {
            run: self,
            ledger: self.ledger(),
            jobs: self.jobs(),
            git: self.git(),
            logs: self.logs(),
            learner: self.learner(),
            trees: self.trees(),
        }
    }

    pub fn verifier(&self) -> Verifier<'_> {
        Verifier {
            run: self,
            ledger: self.ledger(),
            jobs: self.jobs(),
            git: self.git(),
            trees: self.trees(),
            launcher: self.launcher(),
            views: &self.parts.views,
        }
    }

    fn recovery(&self) -> CrashRecovery<'_> {
        CrashRecovery {
            run: self,
            ledger: self.ledger(),
            jobs: self.jobs(),
            git: self.git(),
            logs: self.logs(),
            trees: self.trees(),
        }
    }

    pub fn restorer(&self) -> Restorer<'_> {
        Restorer {
            run: self,
            ledger: self.ledger(),
            jobs: self.jobs(),
            logs: self.logs(),
            trees: self.trees(),
            recovery: self.recovery(),
        }
    }
}
