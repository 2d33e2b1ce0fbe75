//! One run's hold on its project, its jobs and its record.

mod apply;
mod checks;
mod denied;
mod findings;
mod freshness;
mod git;
mod guard;
mod images;
mod instructions;
mod jobs;
mod observe;
mod read_only;
mod recovery;
mod restore;
mod secrets;
mod session;
mod share;
mod trees;
mod trial;
mod write_logs;

use std::collections::BTreeSet;
use std::env::consts::{ARCH, OS};
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;

pub use apply::Applied;
pub use git::git_guard;
pub use instructions::Instructions;
use jobs::Jobs;
pub use jobs::{Launch, temp_directory};
use parking_lot::{Mutex, ReentrantMutex, ReentrantMutexGuard};
use probatum_core::{
    Body, Cancel, Charter, Check, CheckTerms, Command, Content, Digest, Driver, Event, GrantTerms,
    Grants, GuardSettings, Image, Lane, Limits, LoopPosition, LoopState, Place, Policy, Profile,
    Reason, Record, ResourceLimits, RunId, RunState, Secrets, Stop, Waiver, WriteCover,
};
use probatum_exec::Sandbox;
use probatum_store::{Durability, Lock};
use probatum_workspace::{Extent, Scan, SecretFiles, Tracker, Workspace};
pub use restore::{RestoreMode, Restored, Uncovered};
pub use secrets::learn_file;

use crate::{Journal, RunError};

/// What a run is asked to do and to hold to.
pub struct Terms {
    pub prompt: String,
    /// What the user sends with the prompt or, on a resume, with the message.
    pub images: Vec<Image>,
    /// The resolved config, kept so that the run can be continued under it.
    pub config: String,
    pub driver: Driver,
    pub policy: Policy,
    pub limits: Limits,
    pub profile: Profile,
    pub checks: Vec<Check>,
    pub outputs: Vec<String>,
    pub guard: GuardSettings,
    pub waivers: Vec<Waiver>,
    /// The MCP servers that run outside the sandbox.
    pub unconfined_servers: Vec<String>,
    pub grants: Grants,
    /// The programs and files that the user's checks and tools name.
    pub named_paths: Vec<PathBuf>,
    pub resources: ResourceLimits,
    pub secrets: Secrets,
    /// Variables that commands do not get, although their names do not give them away.
    pub withheld: Vec<String>,
    /// Where the run's temporary directory goes.
    pub temp_root: PathBuf,
    /// Git's global excludes file.
    pub user_ignores: Option<PathBuf>,
}

#[derive(Clone)]
pub struct Run {
    terms: Arc<Terms>,
    journal: Arc<Journal>,
    cancel: Cancel,
    workspace: Arc<Workspace>,
    tracker: Arc<Mutex<Tracker>>,
    secret_files: Arc<Mutex<SecretFiles>>,
    /// The secrets of plain words that the project has been searched for.
    plain_secrets: Arc<Mutex<BTreeSet<String>>>,
    jobs: Arc<Jobs>,
    /// Held by the lane that is changing the project or looking at all of it, so that no look finds half a change.
    floor: Arc<ReentrantMutex<()>>,
    /// What is recorded through this handle belongs to it.
    lane: Option<Lane>,
}

impl Run {
    /// Takes hold of a new or a recorded run. Nothing is recorded or changed yet.
    pub fn open(
        journal: Journal,
        terms: Terms,
        sandbox: Sandbox,
        cancel: Cancel,
    ) -> Result<Self, RunError> {
        let workspace = Workspace::open(&terms.policy.project)?;
        let tracker = journal.read(|state| Tracker::recall(&workspace, state, &*journal.store))?;
        let mut tracker =
            tracker.unwrap_or_else(|| Tracker::new(&workspace, terms.user_ignores.as_deref()));
        if sandbox.isolation().writes != Some(WriteCover::Intercepted) {
            tracker.distrust_earlier_runs();
        }
        let jobs = Jobs::new(sandbox, &journal, &terms)?;
        let run = Self {
            secret_files: Mutex::new(SecretFiles::below(workspace.root())).into(),
            plain_secrets: Arc::default(),
            terms: terms.into(),
            journal: journal.into(),
            cancel,
            workspace: workspace.into(),
            tracker: Mutex::new(tracker).into(),
            jobs: jobs.into(),
            floor: Arc::default(),
            lane: None,
        };
        run.learn_replaced_secrets();
        // The first request does not wait for a large project to be searched. The first call does.
        run.learn_secrets(Extent::NearTheTop);
        Ok(run)
    }

    pub(crate) fn in_lane(&self, lane: Lane) -> Self {
        Self { lane: Some(lane), ..self.clone() }
    }

    pub(crate) fn lane(&self) -> Option<Lane> {
        self.lane
    }

    /// Puts the terms and the starting tree on record.
    pub fn start(&self) -> Result<(), RunError> {
        self.record(Event::RunStarted(self.charter()?))?;
        self.pin_outputs();
        self.observe(Scan::Quick).map(drop)
    }

    /// As [`Self::start`], but a large project's tree is taken meanwhile. Whatever needs it waits for it.
    pub fn start_at_once(&self) -> Result<(), RunError> {
        if !self.tracker.lock().is_large() {
            return self.start();
        }
        self.record(Event::RunStarted(self.charter()?))?;
        self.pin_outputs();

        let run = self.clone();
        let look = move || {
            let _floor = run.take_floor();
            if run.read(|state| state.timeline.first.is_none()) {
                // If this fails, so does the next look, which has someone to tell.
                run.observe(Scan::Quick).ok();
            }
        };
        Ok(thread::Builder::new().spawn(look).map(drop)?)
    }

    /// Judges the files as they now are, and records and seals the outcome. Success is decided here and nowhere else.
    pub fn close(&self, mut stop: Stop, text: &str) -> Result<(), RunError> {
        let left_running =
            if stop.reason == Reason::Completed { self.left_running() } else { Vec::new() };
        if !stop.reason.spares_jobs() {
            self.stop_jobs();
        }
        self.end_trial(trial::Foreign::Displace)?;
        let judgement = self.judge_after_sweep(&mut stop)?;
        if stop.reason == Reason::Completed && !judgement.permits_success(self.terms.profile) {
            stop = Stop::from(&judgement);
        }
        // The judgement no longer shows them, although they may be why it lacks evidence.
        let cause = Some(stop.detail).filter(|detail| !detail.is_empty());
        let detail = Vec::from_iter(left_running.into_iter().chain(cause)).join("; ");
        if let Some(position) = self.read(|state| state.progress.position) {
            self.record(Event::LoopState(LoopPosition {
                state: LoopState::Ended(stop.reason.outcome()),
                ..position
            }))?;
        }
        self.record_durably(Event::RunFinished {
            outcome: stop.reason.outcome(),
            reason: stop.reason,
            verdict: judgement.verdict,
            detail: self.secrets().sanitise(&detail),
            text: self.keep(text)?,
        })?;
        self.jobs.write_logs.tidy();
        // A host goes on to repair what a verdict has refused.
        if stop.reason == Reason::Completed
            || stop.reason.finishes_the_task() && !self.terms.driver.hosted
        {
            self.jobs.discard_temp();
        }
        Ok(())
    }

    /// Leaves nothing behind of a run that nobody will resume.
    pub fn abandon(&self) {
        self.stop_jobs();
        self.jobs.discard_temp();
    }

    pub fn read<T>(&self, look: impl FnOnce(&RunState) -> T) -> T {
        self.journal.read(look)
    }

    /// Gives `visit` each event after `seq`, for a fold of the caller's own.
    pub fn replay(
        &self,
        seq: u64,
        mut visit: impl FnMut(Record) -> io::Result<()>,
    ) -> Result<(), RunError> {
        self.journal.store.read_after(self.id(), seq, |entry| Ok(visit(entry.record)?))
    }

    /// Keeps a body in the private store, for an event to name.
    pub fn keep(&self, text: &str) -> Result<Body, RunError> {
        Ok(self.content().put(text.as_bytes())?)
    }

    /// As [`Self::keep`], for text that may hold a secret.
    pub fn keep_masked(&self, text: &str) -> Result<Body, RunError> {
        self.keep(&self.secrets().mask(text))
    }

    pub fn record(&self, event: Event) -> Result<(), RunError> {
        self.record_next(|_| (Some(event), ()))
    }

    /// Records what `next` makes of the state, such as the next number, before another lane can.
    pub fn record_next<T>(
        &self,
        next: impl FnOnce(&RunState) -> (Option<Event>, T),
    ) -> Result<T, RunError> {
        self.journal.append_next(self.lane, Durability::Crash, next)
    }

    pub(crate) fn record_durably(&self, event: Event) -> Result<(), RunError> {
        self.journal.append_next(self.lane, Durability::PowerLoss, |_| (Some(event), ()))
    }

    /// The content of `place` that the caller knows.
    pub fn seen(&self, place: &Place) -> Option<Digest> {
        let path = self.secrets().sanitise(&place.to_string());
        self.read(|state| state.seen(self.lane, &path))
    }

    pub(crate) fn take_floor(&self) -> ReentrantMutexGuard<'_, ()> {
        self.floor.lock()
    }

    pub(crate) fn catch_up(&self) -> Result<(), RunError> {
        self.journal.catch_up()
    }

    /// Waits until no other run is changing the project. `None` if this one is interrupted first.
    pub(crate) fn take_turn(&self) -> Result<Option<Lock>, RunError> {
        Ok(self.journal.store.take_turn(self.workspace.root(), &self.cancel)?)
    }

    pub fn journal(&self) -> &Journal {
        &self.journal
    }

    pub fn id(&self) -> RunId {
        self.journal.id
    }

    pub fn workspace(&self) -> &Workspace {
        &self.workspace
    }

    pub fn content(&self) -> &dyn Content {
        &*self.journal.store
    }

    pub fn policy(&self) -> &Policy {
        &self.terms.policy
    }

    pub fn limits(&self) -> &Limits {
        &self.terms.limits
    }

    pub fn checks(&self) -> &[Check] {
        &self.terms.checks
    }

    pub fn secrets(&self) -> &Secrets {
        &self.terms.secrets
    }

    pub fn cancel(&self) -> &Cancel {
        &self.cancel
    }

    fn charter(&self) -> io::Result<Box<Charter>> {
        let (terms, content) = (&self.terms, self.content());
        let sanitise = |text: &str| terms.secrets.sanitise(text);
        let check = |check: &Check| CheckTerms {
            name: sanitise(&check.name),
            command: sanitise(&Command::Argv(check.command.clone()).to_string()),
            cwd: sanitise(&check.cwd.to_string_lossy()),
            timeout_ms: check.timeout_ms,
            junit: check.junit.as_deref().map(sanitise),
            origin: check.origin,
            min_tests: check.min_tests,
        };
        Ok(Box::new(Charter {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            platform: format!("{OS}-{ARCH}"),
            project: sanitise(&terms.policy.project.to_string_lossy()),
            project_identity: Some(self.workspace.identity()?),
            worktree: terms.policy.worktree.as_ref().map(|worktree| worktree.terms(&terms.secrets)),
            prompt: content.put(terms.secrets.mask(&terms.prompt).as_bytes())?,
            images: terms
                .images
                .iter()
                .map(|image| image.store(content))
                .collect::<Result<_, _>>()?,
            config: content.put(terms.config.as_bytes())?,
            driver: terms.driver.clone(),
            mode: terms.policy.permissions.mode,
            network: terms.policy.permissions.network,
            read_only: terms.policy.permissions.read_only,
            profile: terms.profile,
            limits: terms.limits,
            sandbox: self.jobs.sandbox.isolation().clone(),
            grants: GrantTerms::of(&terms.grants, &terms.secrets),
            checks: terms.checks.iter().map(check).collect(),
            outputs: terms.outputs.clone(),
            require_test: terms.guard.require_test,
            guard: terms.guard.patterns.iter().map(|pattern| sanitise(pattern)).collect(),
            waivers: terms.waivers.clone(),
            unconfined_servers: terms.unconfined_servers.clone(),
        }))
    }
}
