//! Takes attempts from the queue until it is told to stop.

use std::path::{Path, PathBuf};
use std::time::Duration;

use probatum_core::scenario::Scenario;
use probatum_core::{Cancel, RunId, Secrets};
use probatum_eval::{Attempt, AttemptRunner, ScratchDirectory};
use temporalio_common::worker::WorkerDeploymentOptions;
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::runtime::{Runtime, RuntimeOptions};
use temporalio_sdk::{Worker, WorkerOptions};

use crate::activity::{AttemptActivity, HEARTBEAT};
use crate::attempt_executor::AttemptExecutor;
use crate::cluster::raised;
use crate::temporal_client::{QUEUE, own_name};
use crate::workflows::{Batch, Evaluation};
use crate::{Cluster, EvaluationSpec, Result};

/// How long a workflow waits for the worker that last ran it, before any other may.
const STICKY_QUEUE_TIMEOUT: Duration = Duration::from_secs(2);
const WORKFLOW_TASKS: usize = 20;

/// What a worker needs from its machine. Errors are messages for the user.
pub trait WorkerHost: Send + Sync {
    /// Builds the attempt runner, or refuses what this machine must not do or lacks a key for. `directory` holds the
    /// attachments.
    fn runner(
        &self,
        brief: &EvaluationSpec,
        directory: &Path,
    ) -> Result<Box<dyn AttemptRunner + Send>, String>;

    /// The run's signed proof.
    fn prove(&self, run: RunId) -> Result<String, String>;

    fn secrets(&self) -> &Secrets;

    fn tell(&self, happening: WorkerEvent<'_>);
}

pub enum WorkerEvent<'a> {
    Ready {
        name: &'a str,
        queue: &'a str,
    },
    Made(&'a Scenario, &'a Attempt),
    /// An attempt was stopped by the cost limit, the end of its evaluation or this worker's shutdown.
    CutShort(&'a Scenario),
    Trouble(&'a str),
}

impl Cluster {
    /// Makes up to `jobs` attempts at once. Those that `stop` cuts short go to other workers.
    pub fn work(
        &self,
        machine: Box<dyn WorkerHost>,
        jobs: usize,
        temp_root: PathBuf,
        stop: &Cancel,
    ) -> Result {
        // Creating a scratch directory shows that `temp_root` is usable, and removes what a killed worker has left.
        ScratchDirectory::new(&temp_root)?;
        let name = own_name();
        machine.tell(WorkerEvent::Ready { name: &name, queue: QUEUE });
        let executor = AttemptExecutor::new(name, machine, self.shared.clone(), temp_root);
        let serving = self.serve(AttemptActivity { executor, stop: stop.clone() }, jobs);
        self.runtime.block_on(serving).map_err(|error| self.temporal.failure(&*error))
    }

    async fn serve(
        &self,
        activity: AttemptActivity,
        jobs: usize,
    ) -> Result<(), Box<dyn std::error::Error>> {
        let (stop, slots) = (activity.stop.clone(), FixedSizeSlotSupplier::new);
        let tuner = TunerHolder::builder()
            .activity_task_slot_supplier(slots(jobs))
            .workflow_task_slot_supplier(slots(WORKFLOW_TASKS))
            .local_activity_task_slot_supplier(slots(1))
            .nexus_task_slot_supplier(slots(1));
        let options = WorkerOptions::new(QUEUE)
            .register_activities(activity)
            .register_workflow::<Evaluation>()?
            .register_workflow::<Batch>()?
            .deployment_options(WorkerDeploymentOptions::from_build_id(QUEUE.to_owned()))
            .tuner(tuner.build())
            .max_heartbeat_throttle_interval(HEARTBEAT)
            .sticky_queue_schedule_to_start_timeout(STICKY_QUEUE_TIMEOUT);
        let core = Runtime::from_current_tokio(RuntimeOptions::default())?;
        let mut worker = Worker::new(&core, self.temporal.client.clone(), options.build())?;
        let shut_down = worker.shutdown_handle();
        let mut running = std::pin::pin!(worker.run());
        tokio::select! {
            ended = &mut running => return Ok(ended?),
            () = self.temporal.announce_presence() => {}
            () = raised(&stop) => shut_down(),
        }
        Ok(running.await?)
    }
}
