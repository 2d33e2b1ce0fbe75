//! Decides which runs go.

use jiff::Timestamp;
use probatum_core::{Outcome, Receipt, RunId, RunState};
use serde::Serialize;

use super::Retention;
use super::files::bytes_below;
use super::reachable::ReachableContent;
use crate::runs::run_id;
use crate::{Store, StoreError};

const ROW_BYTES: &str = "SELECT (SELECT coalesce(sum(length(compressed)), 0) FROM content)
                              + (SELECT coalesce(sum(octet_length(record)), 0) FROM events)";

/// A root for each table and index, the schema, and the map by which pages are freed.
const EMPTY_PAGES: &str = "SELECT count(*) + 2 FROM sqlite_schema";

/// No call's job lives longer than a day.
const ABANDONED_AFTER_MS: i64 = 25 * 3_600_000;

/// Why a run stays, whatever its age and size.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum KeepReason {
    InUse,
    Paused,
    /// It was killed, or stopped in the middle of a call.
    Unfinished,
    RunningJobs,
    UnfinishedUndo,
    /// Its worktree has changes that nobody has taken.
    Unapplied,
    /// Its record cannot be read, so any of the other reasons may apply.
    Damaged,
}

impl KeepReason {
    fn of(state: &RunState, now_ms: i64) -> Option<Self> {
        if state.terms.as_ref().is_some_and(|terms| terms.driver.disposable) {
            return None;
        }
        // Only a session's next call records how its jobs ended, and that may never come.
        let is_abandoned = state.is_hosted() && now_ms - state.latest_ms > ABANDONED_AFTER_MS;
        let outcome = state.ending.as_ref().map(|ending| ending.reason.outcome());
        let was_paused_at_rest = outcome == Some(Outcome::Paused) && state.calls.unknown.is_empty();
        // Whoever undoes a run that was cut short has given it up, and the undo has stopped its jobs.
        if state.timeline.is_undone && state.timeline.restoring.is_none() && !was_paused_at_rest {
            return None;
        }
        let has_open_effect =
            state.calls.open.values().any(|call| matches!(call.receipt, Receipt::Started(_)));
        [
            // A host may leave a session at any time, and most never end.
            (outcome.is_none() && !state.is_hosted(), Self::Unfinished),
            (state.timeline.trial.is_some(), Self::Unfinished),
            (outcome == Some(Outcome::Paused), Self::Paused),
            (state.timeline.restoring.is_some(), Self::UnfinishedUndo),
            (!state.running_jobs.is_empty() && !is_abandoned, Self::RunningJobs),
            (has_open_effect && !is_abandoned || !state.calls.unknown.is_empty(), Self::Unfinished),
        ]
        .into_iter()
        .find_map(|(applies, hold)| applies.then_some(hold))
    }
}

/// A run, as it stood when it was judged.
pub(super) struct CandidateRun {
    pub id: RunId,
    pub seq: u64,
    latest_ms: i64,
    hold: Option<KeepReason>,
}

pub(super) struct RemovalPlan {
    /// Oldest first.
    pub to_remove: Vec<CandidateRun>,
    pub held: Vec<(RunId, KeepReason)>,
    pub bytes_after: u64,
}

impl Store {
    /// Keeps the held runs, and then the others from the newest back, for as long as they are within the limits.
    pub(super) fn plan(&self, retention: Retention<'_>) -> Result<RemovalPlan, StoreError> {
        let now_ms = Timestamp::now().as_millisecond();
        let is_old = |run: &CandidateRun| {
            let age_ms = u128::try_from(now_ms - run.latest_ms).unwrap_or(0);
            retention.max_age.is_some_and(|most| age_ms >= most.as_millis())
        };
        let is_too_much = |bytes| retention.max_bytes.is_some_and(|most| bytes > most);
        let (held, mut to_remove): (Vec<_>, Vec<_>) =
            self.survey(retention, now_ms)?.into_iter().partition(|run| run.hold.is_some());

        let mut estimator = SizeEstimator::new(self)?;
        let mut bytes_after =
            held.iter().try_fold(estimator.other_bytes, |_, run| estimator.add(run.id))?;
        while let Some(newest) = to_remove.last().filter(|run| !is_old(run)) {
            let with_it = estimator.add(newest.id)?;
            if is_too_much(with_it) {
                break;
            }
            bytes_after = with_it;
            to_remove.pop();
        }

        let was_due = |run: &&CandidateRun| {
            is_old(run)
                || is_too_much(bytes_after)
                || to_remove.last().is_some_and(|last| last.latest_ms > run.latest_ms)
        };
        let held =
            held.iter().filter(was_due).filter_map(|run| Some((run.id, run.hold?))).collect();
        Ok(RemovalPlan { to_remove, held, bytes_after })
    }

    /// The runs that have an event. One without is about to begin, or holds nothing.
    pub(super) fn begun_runs(&self) -> Result<Vec<RunId>, StoreError> {
        let query = "SELECT id FROM runs WHERE EXISTS (SELECT 1 FROM events WHERE run = id) ORDER BY number";
        self.select(query, [], run_id)
    }

    pub(super) fn is_held(&self, run: RunId) -> bool {
        let now_ms = Timestamp::now().as_millisecond();
        self.is_owned(run)
            || !self.state(run).is_ok_and(|state| KeepReason::of(&state, now_ms).is_none())
    }

    /// Oldest first.
    fn survey(&self, limits: Retention<'_>, now_ms: i64) -> Result<Vec<CandidateRun>, StoreError> {
        let judge = |id| match self.state(id) {
            Ok(state) => {
                let is_unapplied = || (limits.is_unapplied)(id, &state);
                let hold = self.is_owned(id).then_some(KeepReason::InUse);
                let hold = hold.or_else(|| KeepReason::of(&state, now_ms));
                let hold = hold.or_else(|| is_unapplied().then_some(KeepReason::Unapplied));
                Ok(CandidateRun { id, seq: state.seq, latest_ms: state.latest_ms, hold })
            }
            Err(StoreError::BrokenChain { seq, .. }) => {
                Ok(CandidateRun { id, seq, latest_ms: 0, hold: Some(KeepReason::Damaged) })
            }
            Err(error) => Err(error),
        };
        let mut runs = self.begun_runs()?.into_iter().map(judge).collect::<Result<Vec<_>, _>>()?;
        runs.sort_by_key(|run| run.latest_ms);
        Ok(runs)
    }
}

/// Estimates the size of a store that holds just some of the runs.
struct SizeEstimator<'a> {
    store: &'a Store,
    marks: ReachableContent<'a>,
    /// An empty database, and the runs' directories.
    other_bytes: u64,
    /// What a byte of a row costs on disk today, with indexes and slack.
    overhead: f64,
}

impl<'a> SizeEstimator<'a> {
    fn new(store: &'a Store) -> Result<Self, StoreError> {
        let in_use = store.bytes_of(
            "SELECT page_count - freelist_count FROM pragma_page_count, pragma_freelist_count",
        )?;
        let empty = store.bytes_of(EMPTY_PAGES)?;
        let overhead = in_use.saturating_sub(empty) as f64 / store.number(ROW_BYTES)?.max(1) as f64;
        Ok(Self { store, marks: ReachableContent::new(store), other_bytes: empty, overhead })
    }

    /// Returns the size of all the runs added so far.
    fn add(&mut self, run: RunId) -> Result<u64, StoreError> {
        self.marks.follow(run)?;
        self.other_bytes += bytes_below(&self.store.run_directory(run));
        Ok((self.marks.bytes as f64 * self.overhead).round() as u64 + self.other_bytes)
    }
}
