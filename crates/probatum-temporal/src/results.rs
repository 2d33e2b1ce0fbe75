//! What the shared store records of one evaluation: the attempts that count, and the costs.

use std::collections::{BTreeMap, BTreeSet};
use std::{fmt, thread};

use parking_lot::Mutex;
use probatum_core::Digest;
use probatum_eval::{Attempt, Cost, Slot};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::cluster::random_name;
use crate::shared_store::SharedStore;

const READERS: usize = 32;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct EvaluationId(String);

impl fmt::Display for EvaluationId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Points to the unfinished evaluation with a given identity, so that the same command resumes it from any machine.
pub(crate) struct ResumePointer<'a> {
    shared: &'a SharedStore,
    name: String,
}

impl<'a> ResumePointer<'a> {
    pub(crate) fn of(identity: Digest, shared: &'a SharedStore) -> Self {
        Self { shared, name: format!("open/{identity}") }
    }

    pub(crate) fn find(&self) -> Result<Option<EvaluationId>> {
        Ok(self.shared.read(&self.name)?.map(EvaluationId))
    }

    /// Two submitters that call this at once get the same id.
    pub(crate) fn find_or_begin(&self) -> Result<EvaluationId> {
        let new = random_name()?;
        self.shared.put_if_absent(&self.name, &new)?;
        Ok(self.find()?.unwrap_or(EvaluationId(new)))
    }

    pub(crate) fn forget(&self, evaluation: &EvaluationId) -> Result {
        let is_current = self.find()?.as_ref() == Some(evaluation);
        if is_current { self.shared.remove(&self.name) } else { Ok(()) }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SlotResult {
    pub attempt: Attempt,
    /// The hash of the run's excerpt, for an attempt that did not pass.
    #[serde(rename = "story")]
    pub excerpt: Option<Digest>,
}

pub(crate) struct StoredResults {
    shared: SharedStore,
    attempts: String,
    bills: String,
    /// This process's payer name, and its total cost so far.
    own: (String, Mutex<Cost>),
    /// The name of the store's entry that publishes that total.
    published: Mutex<Option<String>>,
    /// Each payer's total. A listing can miss an entry that is being replaced, so the highest total seen is kept.
    seen: Mutex<BTreeMap<String, Cost>>,
}

impl StoredResults {
    pub(crate) fn of(evaluation: &EvaluationId, shared: &SharedStore) -> Result<Self> {
        Ok(Self {
            shared: shared.clone(),
            attempts: format!("evaluations/{evaluation}/attempts"),
            bills: format!("evaluations/{evaluation}/bills"),
            own: (random_name()?, Mutex::default()),
            published: Mutex::default(),
            seen: Mutex::default(),
        })
    }

    fn name_of(&self, Slot { scenario, repetition }: Slot) -> String {
        format!("{}/{scenario}-{repetition}", self.attempts)
    }

    /// The first entry for a slot stays, even if a worker that was thought lost brings another.
    pub(crate) fn fill(&self, slot: Slot, entry: &SlotResult) -> Result {
        let digest = serde_json::to_string(&self.shared.put_json(entry)?)?;
        self.shared.put_if_absent(&self.name_of(slot), &digest).map(drop)
    }

    pub(crate) fn is_filled(&self, slot: Slot) -> Result<bool> {
        Ok(self.shared.read(&self.name_of(slot))?.is_some())
    }

    pub(crate) fn filled(&self) -> Result<BTreeSet<Slot>> {
        let slot = |name: &String| {
            let (scenario, repetition) = name.split_once('-')?;
            Some(Slot { scenario: scenario.parse().ok()?, repetition: repetition.parse().ok()? })
        };
        Ok(self.shared.list(&self.attempts)?.iter().filter_map(slot).collect())
    }

    pub(crate) fn entries(&self) -> Result<Vec<(Slot, SlotResult)>> {
        let read = |&slot: &Slot| {
            let digest = self.shared.read(&self.name_of(slot))?.unwrap_or_default();
            Ok((slot, self.shared.get_json(serde_json::from_str(&digest)?)?))
        };
        let slots = Vec::from_iter(self.filled()?);
        thread::scope(|scope| {
            let shares = slots.chunks(slots.len().div_ceil(READERS).max(1));
            let readers = Vec::from_iter(shares.map(|share| {
                scope.spawn(move || share.iter().map(read).collect::<Result<Vec<_>>>())
            }));
            let mut entries = Vec::new();
            for reader in readers {
                let share = reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
                entries.extend(share?);
            }
            Ok(entries)
        })
    }

    pub(crate) fn add_cost(&self, bill: Cost) {
        *self.own.1.lock() += bill;
    }

    /// Publishes this process's total as the name of its one entry, so that one listing gives the sum of all payers.
    pub(crate) fn publish_cost(&self) -> Result {
        let (payer, sum) = &self.own;
        // A thread that waits here finds its cost published already, or publishes for all the waiting threads.
        let mut published = self.published.lock();
        let sum @ Cost { usd, tokens } = *sum.lock();
        let name = format!("{}/{payer}_{usd}_{tokens}", self.bills);
        if sum != Cost::default() && published.as_ref() != Some(&name) {
            self.shared.put_if_absent(&name, "")?;
            published.replace(name).iter().try_for_each(|earlier| self.shared.remove(earlier))?;
        }
        Ok(())
    }

    pub(crate) fn spent(&self) -> Result<Cost> {
        let parse = |name: &String| {
            let [payer, usd, tokens] = Vec::from_iter(name.split('_'))[..] else { return None };
            Some((payer.to_owned(), Cost { usd: usd.parse().ok()?, tokens: tokens.parse().ok()? }))
        };
        let (names, mut total) = (self.shared.list(&self.bills)?, Cost::default());
        let mut seen = self.seen.lock();
        for (payer, sum) in names.iter().filter_map(parse) {
            let highest = seen.entry(payer).or_default();
            *highest =
                Cost { usd: highest.usd.max(sum.usd), tokens: highest.tokens.max(sum.tokens) };
        }
        seen.values().for_each(|sum| total += *sum);
        Ok(total)
    }
}
