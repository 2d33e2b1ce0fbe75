//! Executes attempts on a worker: fetches what one needs, runs it, and stores the result in its slot.

use std::collections::BTreeMap;
use std::io::{self, Cursor};
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use probatum_core::{Cancel, Digest};
use probatum_eval::{
    Attempt, AttemptRunner, Cost, CostMeter, Fixture, PendingAttempt, RunExcerpt, ScratchDirectory,
    Slot, Status,
};

use crate::results::{SlotResult, StoredResults};
use crate::retry::StoreRetry;
use crate::shared_store::SharedStore;
use crate::work_order::{FIXTURE, PackedFixture, WorkOrder};
use crate::workflows::{AttemptCompletion, SlotRef};
use crate::{ClusterError, Result, WorkerEvent, WorkerHost, archive};

/// An attempt is given up after losing this many workers, so that one which crashes its worker cannot crash them all.
const MOST_LOSSES: u32 = 3;
/// How many prepared orders are cached. Beyond that, an idle one is evicted for a new one.
const ORDERS_KEPT: usize = 4;

pub(crate) struct AttemptExecutor {
    pub name: String,
    pub machine: Arc<dyn WorkerHost>,
    shared: SharedStore,
    temp_root: PathBuf,
    /// The cache of prepared orders, with the most recently used last.
    cache: Mutex<Vec<(Digest, Arc<PreparedOrder>)>>,
}

/// A work order, with its files on this machine.
struct PreparedOrder {
    order: WorkOrder,
    results: StoredResults,
    runner: Box<dyn AttemptRunner + Send>,
    /// By archive, where it is unpacked. Each is fetched by the first attempt that needs it.
    unpacked: BTreeMap<Digest, Mutex<Option<PathBuf>>>,
    scratch: ScratchDirectory,
}

impl AttemptExecutor {
    pub(crate) fn new(
        name: String,
        machine: Box<dyn WorkerHost>,
        shared: SharedStore,
        temp_root: PathBuf,
    ) -> Self {
        Self { name, machine: machine.into(), shared, temp_root, cache: Mutex::default() }
    }

    /// `None` where `halt` cut the attempt short.
    pub(crate) fn work(
        &self,
        slot_ref: SlotRef,
        losses: u32,
        halt: &Cancel,
    ) -> Result<Option<AttemptCompletion>> {
        let retry = StoreRetry { machine: Arc::clone(&self.machine), halt: halt.clone() };
        let prepared = retry.run(|| self.prepared(slot_ref.order, halt))?;
        let WorkOrder { brief, fixtures, todo, .. } = &prepared.order;
        let find = |&slot: &Slot| {
            Some((slot, brief.scenarios.get(slot.scenario)?, fixtures.get(slot.scenario)?))
        };
        let position = slot_ref.position;
        let Some((slot, scenario, fixture)) = todo.get(position).and_then(find) else {
            return Err(ClusterError::Refused(format!("the order has no attempt {position}")));
        };
        // An earlier worker may have been lost after it filled the slot and before it told Temporal.
        if retry.run(|| prepared.results.is_filled(slot))? {
            return Ok(Some(AttemptCompletion::Done));
        }
        let attempt = if losses >= MOST_LOSSES {
            Attempt::lost(slot.repetition, format!("its worker was lost {losses} times"))
        } else {
            let store_error = Arc::new(Mutex::new(None));
            let meter = Arc::clone(&prepared).meter(retry.clone(), Arc::clone(&store_error));
            let cancel = Cancel::default();
            let _links = [halt.forward_to(&cancel), meter.exhausted().forward_to(&cancel)];
            let trial = PendingAttempt {
                scenario,
                fixture: &retry.run(|| prepared.fixture(fixture, &self.shared, halt))?,
                repetition: slot.repetition,
                runner: &*prepared.runner,
                meter: &meter,
                cancel: &cancel,
            };
            match (trial.make(prepared.scratch.path())?, store_error.lock().take()) {
                (Some(attempt), _) => attempt,
                (None, Some(store_error)) => return Err(store_error),
                (None, None) => {
                    self.machine.tell(WorkerEvent::CutShort(scenario));
                    return Ok(meter.exhausted().raised().map(|_| AttemptCompletion::CostLimit));
                }
            }
        };
        let entry = self.entry(attempt, &*prepared.runner, &retry)?;
        retry.run(|| prepared.results.fill(slot, &entry))?;
        self.machine.tell(WorkerEvent::Made(scenario, &entry.attempt));
        Ok(Some(AttemptCompletion::Done))
    }

    /// Uploads the run's proof and excerpt. The grade counts even if the run yields neither.
    fn entry(
        &self,
        attempt: Attempt,
        runner: &dyn AttemptRunner,
        retry: &StoreRetry,
    ) -> Result<SlotResult> {
        let warn = |cause: &String| self.machine.tell(WorkerEvent::Trouble(cause));
        let proof = attempt.run_id.and_then(|run| self.machine.prove(run).inspect_err(warn).ok());
        let failed = attempt.run_id.filter(|_| attempt.status != Status::Pass);
        let excerpt =
            failed.and_then(|run| RunExcerpt::of(runner.store(), runner.secrets(), run).ok());
        let proof =
            proof.map(|proof| retry.run(|| self.shared.put(Cursor::new(&proof)))).transpose()?;
        Ok(SlotResult {
            attempt: Attempt { worker: Some(self.name.clone()), proof, ..attempt },
            excerpt: excerpt
                .map(|excerpt| retry.run(|| self.shared.put_json(&excerpt)))
                .transpose()?,
        })
    }

    fn prepared(&self, order: Digest, halt: &Cancel) -> Result<Arc<PreparedOrder>> {
        let mut cache = self.cache.lock();
        let prepared = match cache.iter().position(|(known, _)| *known == order) {
            Some(position) => cache.remove(position).1,
            None => Arc::new(self.set_up(order, halt)?),
        };
        let idle = cache.iter().position(|(_, prepared)| Arc::strong_count(prepared) == 1);
        if let Some(oldest) = idle.filter(|_| cache.len() >= ORDERS_KEPT) {
            cache.remove(oldest);
        }
        cache.push((order, Arc::clone(&prepared)));
        Ok(prepared)
    }

    fn set_up(&self, order: Digest, halt: &Cancel) -> Result<PreparedOrder> {
        let mut order: WorkOrder = self.shared.get_json(order)?;
        let scratch = ScratchDirectory::new(&self.temp_root)?;
        let attachments = scratch.path().join("parcels");
        std::fs::create_dir(&attachments)?;
        for attachment in &order.parcels {
            let archive = self.shared.get_file(*attachment, scratch.path(), halt)?;
            archive::unpack(archive, &attachments.join(attachment.to_string()))?;
        }
        order.brief.resolve_paths(&attachments)?;
        let runner = self.machine.runner(&order.brief, &attachments);
        Ok(PreparedOrder {
            runner: runner.map_err(ClusterError::Refused)?,
            results: StoredResults::of(&order.evaluation, &self.shared)?,
            unpacked: order.fixtures.iter().map(|it| (it.archive, Mutex::default())).collect(),
            order,
            scratch,
        })
    }
}

impl PreparedOrder {
    fn fixture(
        &self,
        packed: &PackedFixture,
        shared: &SharedStore,
        halt: &Cancel,
    ) -> Result<Fixture> {
        let mut unpacked = self.unpacked[&packed.archive].lock();
        if unpacked.is_none() {
            let place = tempfile::tempdir_in(self.scratch.path())?;
            let archive = shared.get_file(packed.archive, self.scratch.path(), halt)?;
            archive::unpack(archive, place.path())?;
            // A link in its place would have the worker's own files copied.
            if !place.path().join(FIXTURE).symlink_metadata()?.is_dir() {
                return Err(ClusterError::Refused("a fixture is no directory".to_owned()));
            }
            *unpacked = Some(place.keep().join(FIXTURE));
        }
        let directory = unpacked.clone().unwrap_or_default();
        Ok(Fixture { directory, tree: packed.tree, dirty: packed.dirty.clone() })
    }

    /// A failing store also exhausts a meter that has a limit. `store_error` tells that from a reached limit.
    fn meter(
        self: Arc<Self>,
        retry: StoreRetry,
        store_error: Arc<Mutex<Option<ClusterError>>>,
    ) -> Arc<CostMeter> {
        let limit = self.order.max_cost_usd;
        CostMeter::new(limit, move |bill| {
            let sum = |()| if limit.is_some() { self.results.spent() } else { Ok(Cost::default()) };
            self.results.add_cost(bill);
            retry.run(|| self.results.publish_cost().and_then(sum)).map_err(|error| {
                *store_error.lock() = Some(error);
                io::ErrorKind::Other.into()
            })
        })
    }
}
