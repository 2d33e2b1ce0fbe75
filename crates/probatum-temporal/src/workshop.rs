//! A worker's side of an order: it fetches what an attempt needs, makes it, and fills its slot.

use std::collections::BTreeMap;
use std::io::{self, Cursor};
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use probatum_core::{Cancel, Digest};
use probatum_eval::{Attempt, Bill, Fixture, Lab, Meter, Scratch, Slot, Status, Story, Trial};

use crate::books::{Books, Entry};
use crate::depot::Depot;
use crate::order::{FIXTURE, Order, PackedFixture};
use crate::patience::Patience;
use crate::workflows::{Ending, Ticket};
use crate::{ClusterError, Happening, Result, Site, archive};

/// An attempt that takes its worker down each time must not take them all.
const MOST_LOSSES: u32 = 3;
/// Beyond these, an order that no attempt is using makes room for a new one.
const ORDERS_KEPT: usize = 4;

pub(crate) struct Workshop {
    pub name: String,
    pub site: Arc<dyn Site>,
    depot: Depot,
    temp_root: PathBuf,
    /// The one that was used last is at the end.
    benches: Mutex<Vec<(Digest, Arc<Bench>)>>,
}

/// An order, with its files on this machine.
struct Bench {
    order: Order,
    books: Books,
    lab: Box<dyn Lab + Send>,
    /// By archive, where it is unpacked. Each is fetched by the first attempt that needs it.
    unpacked: BTreeMap<Digest, Mutex<Option<PathBuf>>>,
    scratch: Scratch,
}

impl Workshop {
    pub(crate) fn new(name: String, site: Box<dyn Site>, depot: Depot, temp_root: PathBuf) -> Self {
        Self { name, site: site.into(), depot, temp_root, benches: Mutex::default() }
    }

    /// `None` where `halt` cut the attempt short.
    pub(crate) fn work(
        &self,
        ticket: Ticket,
        losses: u32,
        halt: &Cancel,
    ) -> Result<Option<Ending>> {
        let patience = Patience { site: Arc::clone(&self.site), halt: halt.clone() };
        let bench = patience.insist(|| self.bench(ticket.order, halt))?;
        let Order { brief, fixtures, todo, .. } = &bench.order;
        let find = |&slot: &Slot| {
            Some((slot, brief.scenarios.get(slot.scenario)?, fixtures.get(slot.scenario)?))
        };
        let (slot, scenario, fixture) =
            todo.get(ticket.position).and_then(find).ok_or_else(|| {
                ClusterError::Refused(format!("the order has no attempt {}", ticket.position))
            })?;
        // Its worker may have been lost between filling the slot and saying so.
        if patience.insist(|| bench.books.is_filled(slot))? {
            return Ok(Some(Ending::Done));
        }
        let attempt = if losses >= MOST_LOSSES {
            Attempt::lost(slot.repetition, format!("its worker was lost {losses} times"))
        } else {
            let trouble = Arc::new(Mutex::new(None));
            let meter = Arc::clone(&bench).meter(patience.clone(), Arc::clone(&trouble));
            let cancel = Cancel::default();
            let _links = [halt.forward_to(&cancel), meter.exhausted().forward_to(&cancel)];
            let trial = Trial {
                scenario,
                fixture: &patience.insist(|| bench.fixture(fixture, &self.depot, halt))?,
                repetition: slot.repetition,
                lab: &*bench.lab,
                meter: &meter,
                cancel: &cancel,
            };
            match (trial.make(bench.scratch.path())?, trouble.lock().take()) {
                (Some(attempt), _) => attempt,
                (None, Some(trouble)) => return Err(trouble),
                (None, None) => {
                    self.site.tell(Happening::CutShort(scenario));
                    return Ok(meter.exhausted().raised().map(|_| Ending::CostLimit));
                }
            }
        };
        let entry = self.entry(attempt, &*bench.lab, &patience)?;
        patience.insist(|| bench.books.fill(slot, &entry))?;
        self.site.tell(Happening::Made(scenario, &entry.attempt));
        Ok(Some(Ending::Done))
    }

    /// A grade stands, even if its run makes no proof or no story.
    fn entry(&self, attempt: Attempt, lab: &dyn Lab, patience: &Patience) -> Result<Entry> {
        let proof = attempt.run_id.and_then(|run| {
            self.site.prove(run).inspect_err(|cause| self.site.tell(Happening::Trouble(cause))).ok()
        });
        let failed = attempt.run_id.filter(|_| attempt.status != Status::Pass);
        let story = failed.and_then(|run| Story::of(lab.store(), lab.secrets(), run).ok());
        let proof = proof
            .map(|proof| patience.insist(|| self.depot.put(Cursor::new(&proof))))
            .transpose()?;
        Ok(Entry {
            attempt: Attempt { worker: Some(self.name.clone()), proof, ..attempt },
            story: story
                .map(|story| patience.insist(|| self.depot.put_json(&story)))
                .transpose()?,
        })
    }

    fn bench(&self, order: Digest, halt: &Cancel) -> Result<Arc<Bench>> {
        let mut benches = self.benches.lock();
        let bench = match benches.iter().position(|(known, _)| *known == order) {
            Some(position) => benches.remove(position).1,
            None => Arc::new(self.set_up(order, halt)?),
        };
        let idle = benches.iter().position(|(_, bench)| Arc::strong_count(bench) == 1);
        if let Some(oldest) = idle.filter(|_| benches.len() >= ORDERS_KEPT) {
            benches.remove(oldest);
        }
        benches.push((order, Arc::clone(&bench)));
        Ok(bench)
    }

    fn set_up(&self, order: Digest, halt: &Cancel) -> Result<Bench> {
        let mut order: Order = self.depot.get_json(order)?;
        let scratch = Scratch::new(&self.temp_root)?;
        let parcels = scratch.path().join("parcels");
        std::fs::create_dir(&parcels)?;
        for parcel in &order.parcels {
            let archive = self.depot.get_file(*parcel, scratch.path(), halt)?;
            archive::unpack(archive, &parcels.join(parcel.to_string()))?;
        }
        order.brief.settle_in(&parcels)?;
        Ok(Bench {
            lab: self.site.lab(&order.brief, &parcels).map_err(ClusterError::Refused)?,
            books: Books::of(&order.evaluation, &self.depot)?,
            unpacked: order.fixtures.iter().map(|it| (it.archive, Mutex::default())).collect(),
            order,
            scratch,
        })
    }
}

impl Bench {
    fn fixture(&self, packed: &PackedFixture, depot: &Depot, halt: &Cancel) -> Result<Fixture> {
        let mut unpacked = self.unpacked[&packed.archive].lock();
        if unpacked.is_none() {
            let place = tempfile::tempdir_in(self.scratch.path())?;
            archive::unpack(
                depot.get_file(packed.archive, self.scratch.path(), halt)?,
                place.path(),
            )?;
            // A link in its place would have the worker's own files copied.
            if !place.path().join(FIXTURE).symlink_metadata()?.is_dir() {
                return Err(ClusterError::Refused("a fixture is no directory".to_owned()));
            }
            *unpacked = Some(place.keep().join(FIXTURE));
        }
        let directory = unpacked.clone().unwrap_or_default();
        Ok(Fixture { directory, tree: packed.tree, dirty: packed.dirty.clone() })
    }

    /// A store that fails also exhausts a meter with a limit. `trouble` then tells the two apart.
    fn meter(
        self: Arc<Self>,
        patience: Patience,
        trouble: Arc<Mutex<Option<ClusterError>>>,
    ) -> Arc<Meter> {
        let limit = self.order.max_cost_usd;
        Meter::new(limit, move |bill| {
            let sum = |()| if limit.is_some() { self.books.spent() } else { Ok(Bill::default()) };
            self.books.owe(bill);
            patience.insist(|| self.books.state_debt().and_then(sum)).map_err(|error| {
                *trouble.lock() = Some(error);
                io::ErrorKind::Other.into()
            })
        })
    }
}
