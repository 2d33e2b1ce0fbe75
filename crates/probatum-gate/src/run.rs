//! One run's hold on its project, its jobs and its record.

mod checks;
mod instructions;
mod jobs;
mod journal;
mod trees;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

pub use instructions::Instructions;
use jobs::Jobs;
pub use jobs::Launch;
pub use journal::Observer;
use parking_lot::Mutex;
use probatum_core::{
    Cancel, Charter, Check, CheckTerms, Command, Content, Driver, Event, Limits, Policy, Profile,
    Reason, RunId, RunState, Secrets, Stop, Waiver,
};
use probatum_exec::Sandbox;
use probatum_store::{Store, StoreError};
use probatum_workspace::{Scan, Tracker, Workspace};

#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("the run cannot be recorded: {0}")]
    Io(#[from] io::Error),
}

/// What a run is asked to do and to hold to.
pub struct Terms {
    pub prompt: String,
    /// The resolved config, kept so that the run can be continued under it.
    pub config: String,
    pub driver: Driver,
    pub policy: Policy,
    pub limits: Limits,
    pub profile: Profile,
    pub checks: Vec<Check>,
    pub outputs: Vec<String>,
    pub waivers: Vec<Waiver>,
    pub secrets: Secrets,
    /// Variables that commands do not get, although their names do not give them away.
    pub withheld: Vec<String>,
    /// Where the run's temporary directory goes.
    pub temp_root: PathBuf,
    /// Git's global excludes file.
    pub user_ignores: Option<PathBuf>,
}

pub struct Run {
    id: RunId,
    terms: Terms,
    store: Arc<Store>,
    observer: Arc<dyn Observer>,
    cancel: Cancel,
    workspace: Workspace,
    state: Mutex<RunState>,
    tracker: Mutex<Tracker>,
    jobs: Jobs,
}

impl Run {
    /// Puts the terms and the starting tree on record.
    pub fn start(
        terms: Terms,
        store: Arc<Store>,
        sandbox: Sandbox,
        observer: Arc<dyn Observer>,
        cancel: Cancel,
    ) -> Result<Self, RunError> {
        let workspace = Workspace::open(&terms.policy.project)?;
        let tracker = Mutex::new(Tracker::new(&workspace, terms.user_ignores.as_deref()));
        let id = store.create_run(workspace.root())?;
        let charter = charter(&terms, &sandbox, &*store)?;
        let jobs = Jobs::new(sandbox, store.run_directory(id).join("jobs"), &terms)?;
        let run = Self {
            id,
            terms,
            store,
            observer,
            cancel,
            workspace,
            state: Mutex::default(),
            tracker,
            jobs,
        };
        run.record(Event::RunStarted(Box::new(charter)))?;
        run.pin_outputs();
        run.observe(Scan::Quick)?;
        Ok(run)
    }

    /// Ends the jobs, judges the files as they now are, and records the outcome. Success is decided here and
    /// nowhere else.
    pub fn close(&self, mut stop: Stop, text: &str) -> Result<(), RunError> {
        self.stop_jobs();
        let judgement = self.judge()?;
        if stop.reason == Reason::Completed && !judgement.permits_success(self.terms.profile) {
            stop = Stop::from(&judgement);
        }
        self.record_durably(Event::RunFinished {
            outcome: stop.reason.outcome(),
            reason: stop.reason,
            verdict: judgement.verdict,
            detail: self.secrets().sanitise(&stop.detail),
            text: self.keep(text)?,
        })
    }

    pub fn id(&self) -> RunId {
        self.id
    }

    pub fn prompt(&self) -> &str {
        &self.terms.prompt
    }

    pub fn workspace(&self) -> &Workspace {
        &self.workspace
    }

    pub fn content(&self) -> &dyn Content {
        &*self.store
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
}

fn charter(terms: &Terms, sandbox: &Sandbox, content: &dyn Content) -> io::Result<Charter> {
    let sanitise = |text: &str| terms.secrets.sanitise(text);
    let check = |check: &Check| CheckTerms {
        name: sanitise(&check.name),
        command: sanitise(&Command::Argv(check.command.clone()).to_string()),
        origin: check.origin,
    };
    Ok(Charter {
        version: env!("CARGO_PKG_VERSION").to_owned(),
        project: sanitise(&terms.policy.project.to_string_lossy()),
        prompt: content.put(terms.secrets.mask(&terms.prompt).as_bytes())?,
        config: content.put(terms.config.as_bytes())?,
        driver: terms.driver.clone(),
        mode: terms.policy.permissions.mode,
        network: terms.policy.permissions.network,
        profile: terms.profile,
        limits: terms.limits,
        sandbox: sandbox.isolation().clone(),
        checks: terms.checks.iter().map(check).collect(),
        outputs: terms.outputs.clone(),
        waivers: terms.waivers.clone(),
    })
}
