//! The submitter's side: it submits a work order or attaches to a running one, waits, and makes the report from the
//! store.

use std::collections::{BTreeMap, HashMap};
use std::error::Error;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use probatum_core::{Cancel, Digest, RunId};
use probatum_eval::{AttemptRunner, Attempts, Dataset, EvalError, Plan, Report, RunExcerpt};
use serde_json::json;
use temporalio_client::errors::{
    WorkflowGetResultError, WorkflowInteractionError, WorkflowStartError,
};
use temporalio_client::{
    WorkflowDescribeOptions, WorkflowExecutionStatus, WorkflowGetResultOptions,
    WorkflowStartOptions, WorkflowTerminateOptions,
};

use crate::cluster::raised;
use crate::error::root_cause;
use crate::results::{EvaluationId, ResumePointer, SlotResult, StoredResults};
use crate::temporal_client::QUEUE;
use crate::work_order::{self, WorkOrder};
use crate::workflows::{AttemptCompletion, Evaluation, Handle, SlotRange};
use crate::{Cluster, ClusterError, EvaluationSpec, Result};

const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// Each poll lists every filled slot, so in a large evaluation the pause grows to this many times the listing's
/// duration.
const POLL_PAUSE_FACTOR: u32 = 20;

pub enum SubmissionEvent<'a> {
    /// This workflow is under way.
    Running(&'a str),
    NoWorkers,
    Made(usize),
}

pub struct Submission<'a> {
    cluster: &'a Cluster,
    plan: Plan,
    brief: EvaluationSpec,
    attachments: BTreeMap<Digest, PathBuf>,
    dataset: Dataset,
    pointer: ResumePointer<'a>,
    id: EvaluationId,
    results: StoredResults,
    excerpts: HashMap<RunId, Digest>,
    started: Timestamp,
}

fn workflow_name(id: &EvaluationId) -> String {
    format!("probatum-eval-{id}")
}

impl Cluster {
    fn workflow(&self, id: &EvaluationId) -> Handle {
        self.temporal.client.get_workflow_handle(workflow_name(id))
    }

    /// Terminates the workflow, which unlike a cancellation needs no worker to take effect.
    fn terminate(&self, id: &EvaluationId, reason: &str) -> Result {
        let options = WorkflowTerminateOptions::builder().reason(reason.to_owned()).build();
        match self.runtime.block_on(self.workflow(id).terminate(options)) {
            Ok(()) | Err(WorkflowInteractionError::NotFound(_)) => Ok(()),
            Err(error) => Err(self.temporal.failure(&error)),
        }
    }
}

impl<'a> Submission<'a> {
    /// Copies the fixtures, with `runner` for their set-up, and finds the same evaluation if it is unfinished.
    pub fn prepare(
        cluster: &'a Cluster,
        plan: Plan,
        mut brief: EvaluationSpec,
        runner: &dyn AttemptRunner,
        cancel: &Cancel,
    ) -> Result<Self> {
        let dataset = Dataset::prepare(&plan, runner, cancel)?;
        let attachments = brief.make_portable(dataset.directory())?;
        let EvaluationSpec { config, agent_command, scenarios, is_scripted: _, hidden: _ } = &brief;
        let identity = json!([QUEUE, dataset.digest, config, agent_command, scenarios]);
        let identity = Digest::of(identity.to_string());
        let pointer = ResumePointer::of(identity, &cluster.shared);
        if let Some(earlier) = pointer.find()?.filter(|_| plan.starts_anew) {
            cluster.terminate(&earlier, "started anew")?;
            pointer.forget(&earlier)?;
        }
        let id = pointer.find_or_begin()?;
        let results = StoredResults::of(&id, &cluster.shared)?;
        let (excerpts, started) = (HashMap::new(), Timestamp::now());
        Ok(Self {
            cluster,
            plan,
            brief,
            attachments,
            dataset,
            pointer,
            id,
            results,
            excerpts,
            started,
        })
    }

    /// How many attempts are finished, and how many there are.
    pub fn progress(&self) -> Result<(usize, usize)> {
        Ok((self.results.filled()?.len(), self.plan.slots().count()))
    }

    /// If `cancel` is raised for a cause that ends a run, the workers stop too. For any other they go on.
    pub fn run(&mut self, cancel: &Cancel, tell: &dyn Fn(SubmissionEvent<'_>)) -> Result<Report> {
        let mut completion = AttemptCompletion::Done;
        if self.attach()? || self.start(cancel)? {
            tell(SubmissionEvent::Running(&workflow_name(&self.id)));
            completion = self.wait(cancel, tell)?;
        }
        if let AttemptCompletion::Fault(fault) = completion {
            return Err(ClusterError::Halted(fault));
        }
        let mut attempts = Attempts::new();
        for (slot, SlotResult { attempt, excerpt }) in self.results.entries()? {
            self.excerpts.extend(attempt.run_id.zip(excerpt));
            attempts.insert(slot, attempt);
        }
        let (dataset, spent) = (self.dataset.digest, self.results.spent()?);
        let report = Report::new(&self.plan, dataset, self.started, attempts, spent);
        match completion {
            AttemptCompletion::Done if report.not_made > 0 => Err(ClusterError::Halted(format!(
                "{} attempts that were made are not in the store",
                report.not_made
            ))),
            _ => Ok(report),
        }
    }

    /// The cost limit in words. It is stored with the workflow, since a later submitter cannot change it.
    fn cost_limit(&self) -> String {
        let limit = self.plan.max_cost_usd.map(|usd| format!("--max-cost {usd}"));
        limit.unwrap_or_else(|| "no --max-cost".to_owned())
    }

    /// Whether the workflow is under way.
    fn attach(&self) -> Result<bool> {
        let Cluster { temporal, runtime, .. } = self.cluster;
        let workflow = self.cluster.workflow(&self.id);
        let found = match runtime.block_on(workflow.describe(WorkflowDescribeOptions::default())) {
            Ok(found) if found.status() == WorkflowExecutionStatus::Running => found,
            Ok(_) | Err(WorkflowInteractionError::NotFound(_)) => return Ok(false),
            Err(error) => return Err(temporal.failure(&error)),
        };
        match found.static_details().filter(|limit| *limit != self.cost_limit()) {
            Some(limit) => Err(ClusterError::Refused(format!(
                "this evaluation is under way with {limit}; attach with that, and stop it with Ctrl-C to give it another"
            ))),
            None => Ok(true),
        }
    }

    /// Starts the workflow. Returns false if no attempt was left to run.
    fn start(&self, cancel: &Cancel) -> Result<bool> {
        let Cluster { temporal, shared, runtime } = self.cluster;
        let filled = self.results.filled()?;
        let todo: Vec<_> = self.plan.slots().filter(|slot| !filled.contains(slot)).collect();
        if todo.is_empty() {
            return Ok(false);
        }
        runtime.block_on(temporal.has_workers())?;
        let (positions, scratch) = (0..todo.len(), self.dataset.directory());
        let order = shared.put_json(&WorkOrder {
            evaluation: self.id.clone(),
            brief: self.brief.clone(),
            parcels: work_order::upload_attachments(&self.attachments, shared, scratch)?,
            fixtures: work_order::upload_fixtures(&self.dataset, shared, cancel)?,
            max_cost_usd: self.plan.max_cost_usd,
            todo,
        })?;
        let options = WorkflowStartOptions::new(QUEUE, workflow_name(&self.id))
            .static_details(self.cost_limit())
            .build();
        let range = SlotRange { order, positions };
        match runtime.block_on(temporal.client.start_workflow(Evaluation::run, range, options)) {
            Ok(_) => Ok(true),
            Err(WorkflowStartError::AlreadyStarted { .. }) => self.attach().map(|_| true),
            Err(error) => Err(temporal.failure(&error)),
        }
    }

    fn wait(
        &self,
        cancel: &Cancel,
        tell: &dyn Fn(SubmissionEvent<'_>),
    ) -> Result<AttemptCompletion> {
        let Cluster { temporal, runtime, .. } = self.cluster;
        let workflow = self.cluster.workflow(&self.id);
        let mut result = std::pin::pin!(workflow.get_result(WorkflowGetResultOptions::default()));
        let (mut pause, mut had_workers) = (POLL_INTERVAL, None);
        let ended = loop {
            let ended = runtime.block_on(async {
                tokio::select! {
                    ended = &mut result => Some(ended),
                    () = raised(cancel) => None,
                    () = tokio::time::sleep(pause) => None,
                }
            });
            match (ended, cancel.raised()) {
                (Some(ended), _) => break ended,
                (None, Some(cause)) if cause.ends_the_run() => {
                    self.cluster.terminate(&self.id, "interrupted")?;
                    return Err(EvalError::Interrupted.into());
                }
                (None, Some(_)) => return Err(ClusterError::Left),
                (None, None) => {}
            }
            if had_workers != Some(true) {
                let has_workers = runtime.block_on(temporal.has_workers());
                let has_workers = has_workers.map_err(ClusterError::while_waiting)?;
                if had_workers.replace(has_workers).is_none() && !has_workers {
                    tell(SubmissionEvent::NoWorkers);
                }
            }
            // This is only for the progress bar, so an error is ignored. The workers report a lost store.
            let began = Instant::now();
            if let Ok(filled) = self.results.filled() {
                tell(SubmissionEvent::Made(filled.len()));
            }
            pause = POLL_INTERVAL.max(began.elapsed() * POLL_PAUSE_FACTOR);
        };
        ended.map_err(|error| match error {
            WorkflowGetResultError::Terminated { .. }
            | WorkflowGetResultError::Cancelled { .. } => {
                ClusterError::Halted("someone has ended its workflow".to_owned())
            }
            WorkflowGetResultError::Failed(cause) => ClusterError::Halted(root_cause(&cause)),
            WorkflowGetResultError::Rpc(status) => temporal.failure(&status).while_waiting(),
            error => temporal.failure(&error),
        })
    }

    pub fn excerpt(&self, run: RunId) -> Result<RunExcerpt, Box<dyn Error>> {
        let excerpt = self.excerpts.get(&run).ok_or("its worker has sent none")?;
        Ok(self.cluster.shared.get_json(*excerpt)?)
    }

    /// Puts the report in the store, and returns its URL.
    pub fn keep(&self, report: &Report) -> Result<String> {
        let shared = &self.cluster.shared;
        Ok(shared.url_of(shared.put_json(report)?))
    }

    /// Marks the evaluation as finished, so that the same command starts anew. One that a cost limit stopped can still
    /// resume.
    pub fn close(self, report: &Report) -> Result {
        if report.not_made == 0 { self.pointer.forget(&self.id) } else { Ok(()) }
    }
}
