//! Removes old runs, and the content that no other run needs.
//!
//! A run goes in one transaction. Its directories and its content go afterwards, because nothing names them any more,
//! so the next collection completes one that was killed.

mod caches;
mod files;
mod plan;
mod reachable;
mod sweep;

use std::path::PathBuf;
use std::time::Duration;

pub use plan::KeepReason;
use probatum_core::{RunId, RunState};

use crate::database::RUNS;
use crate::{Lock, Store, StoreError};

/// A run goes if either limit calls for it.
#[derive(Clone, Copy)]
pub struct Retention<'a> {
    /// Counted from a run's latest event.
    pub max_age: Option<Duration>,
    pub max_bytes: Option<u64>,
    /// Whether a run's worktree has changes that were never applied, which the store cannot see.
    pub is_unapplied: &'a dyn Fn(RunId, &RunState) -> bool,
}

impl Retention<'_> {
    fn room_beside(self, history: u64) -> u64 {
        self.max_bytes.map_or(u64::MAX, |most| most.saturating_sub(history))
    }
}

#[derive(Debug)]
pub struct GcResult {
    /// Oldest first.
    pub removed: Vec<RunId>,
    /// The runs that a limit would have taken.
    pub held: Vec<(RunId, KeepReason)>,
    /// How many projects' package caches go.
    pub caches_removed: usize,
    pub bytes_before: u64,
    pub bytes_after: u64,
}

impl Store {
    /// What [`Self::collect`] would do. The size afterwards is an estimate.
    pub fn plan_collection(&self, retention: Retention<'_>) -> Result<GcResult, StoreError> {
        let _alone = self.begin_collection()?;
        let plan = self.plan(retention)?;
        let removed: Vec<_> = plan.to_remove.iter().map(|run| run.id).collect();
        let caches = self.plan_caches(&removed, retention.room_beside(plan.bytes_after))?;
        Ok(GcResult {
            removed,
            held: plan.held,
            caches_removed: caches.to_remove.len(),
            bytes_before: self.size()? + self.cache_bytes(),
            bytes_after: plan.bytes_after + caches.bytes_after,
        })
    }

    /// `elsewhere` names the directories that a run may have outside the store.
    pub fn collect(
        &self,
        retention: Retention<'_>,
        elsewhere: impl Fn(RunId) -> Vec<PathBuf>,
    ) -> Result<GcResult, StoreError> {
        let _alone = self.begin_collection()?;
        let (bytes_before, mut removed) = (self.size()? + self.cache_bytes(), Vec::new());
        // A plan only estimates how rows fill pages. Each further round follows one that removed a run.
        loop {
            let (plan, removed_earlier) = (self.plan(retention)?, removed.len());
            for run in &plan.to_remove {
                removed.extend(self.remove_run(run.id, run.seq)?.then_some(run.id));
            }
            let cleared = self.remove_stray_directories(&elsewhere);
            self.sweep()?;
            self.shrink()?;
            cleared?;
            let history = self.size()?;
            let fits = retention.max_bytes.is_none_or(|most| history <= most);
            if fits || removed.len() == removed_earlier {
                let caches_removed = self.collect_caches(retention.room_beside(history))?;
                let (held, bytes_after) = (plan.held, history + self.cache_bytes());
                return Ok(GcResult { removed, held, caches_removed, bytes_before, bytes_after });
            }
        }
    }

    /// Waits for any other collection, and refuses a database in which damage could hide what a run needs.
    fn begin_collection(&self) -> Result<Lock, StoreError> {
        let alone = self.lock("gc.lock")?;
        let faults = self.select("PRAGMA quick_check(1)", [], |row| row.get::<_, String>(0))?;
        let Some(fault) = faults.into_iter().find(|fault| fault != "ok") else { return Ok(alone) };
        Err(StoreError::Damaged { path: self.ledger(), cause: fault.replace('\n', " ") })
    }

    /// The bytes of the database and of the runs' directories.
    fn size(&self) -> Result<u64, StoreError> {
        let run_files = files::bytes_below(&self.directory().join(RUNS));
        Ok(self.bytes_of("PRAGMA page_count")? + run_files)
    }
}
