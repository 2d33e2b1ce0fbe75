//! The part of a run's state that says how the project's files changed, and whose each change was.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::{Author, Body, Event, JobId, Record, Restore, Snapshot, Speaker};

#[derive(Debug, Clone, Default)]
pub struct Timeline {
    pub first: Option<Snapshot>,
    pub latest: Option<Snapshot>,
    /// When `latest` was recorded.
    pub observed_ms: i64,
    pub coverage: Option<Body>,
    /// Each begins where the one before it ends.
    pub spans: Vec<Span>,
    /// One of the run's own calls or jobs has changed the tree.
    pub(crate) has_worked: bool,
    /// How many spans there were when a resumed model was last told what it had missed.
    pub briefed_at: usize,
    /// How many spans there were when a worktree's changes were last applied to the person's files.
    applied_at: usize,
    pub restoring: Option<Restoring>,
    /// The plan of a trial whose files are still in place.
    pub trial: Option<Body>,
    /// The spans of each undo that has not been redone, oldest first.
    pub undos: Vec<Range<usize>>,
    job_times: BTreeMap<JobId, (i64, Option<i64>)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Span {
    pub from: Snapshot,
    pub to: Snapshot,
    pub author: Author,
}

/// An undo or a redo that has started and not finished.
#[derive(Debug, Clone, Copy)]
pub struct Restoring {
    pub restore: Restore,
    pub plan: Body,
    began_at: usize,
    skips_conflicts: bool,
}

impl Span {
    pub fn is_own(&self) -> bool {
        matches!(self.author, Author::Run | Author::Check | Author::Restore)
    }
}

impl Timeline {
    /// The spans in which a file changed, whoever changed it.
    pub fn changes(&self) -> impl Iterator<Item = &Span> {
        self.spans.iter().filter(|span| span.author != Author::Coverage)
    }

    /// The spans of a worktree that the person's files have yet to get.
    pub fn unapplied(&self) -> &[Span] {
        &self.spans[self.applied_at..]
    }

    /// The ended jobs of calls that were on record as running when a file got this time.
    pub fn jobs_at(&self, time_ms: i64) -> Vec<JobId> {
        /// The clock that stamps files lags by up to a tick.
        const LAG_MS: i64 = 10;
        let lived = |(_, (start, end)): &(_, &(i64, Option<i64>))| {
            end.is_some_and(|end| (start.saturating_sub(LAG_MS)..=end).contains(&time_ms))
        };
        self.job_times.iter().filter(lived).map(|(job, _)| *job).collect()
    }

    pub(super) fn apply(&mut self, record: &Record) {
        match record.event {
            Event::JobStarted { job_id, call_id: Some(_), .. } => {
                self.job_times.insert(job_id, (record.time_ms, None));
            }
            Event::JobFinished { job_id, .. } => {
                self.job_times.entry(job_id).and_modify(|(_, end)| *end = Some(record.time_ms));
            }
            Event::TreeObserved { snapshot: to, author, coverage } => {
                self.first.get_or_insert(to);
                (self.coverage, self.observed_ms) = (Some(coverage), record.time_ms);
                if let Some(from) = self.latest.replace(to).filter(|from| *from != to) {
                    self.has_worked |= author == Author::Run;
                    self.spans.push(Span { from, to, author });
                }
            }
            Event::MessageSent { speaker: Speaker::Briefing, .. } => {
                self.briefed_at = self.spans.len()
            }
            Event::ApplyFinished { .. } => self.applied_at = self.spans.len(),
            Event::TrialStarted { plan, .. } => self.trial = Some(plan),
            Event::TrialFinished { .. } => self.trial = None,
            Event::RestoreStarted { restore, plan, skips_conflicts } => {
                self.restoring =
                    Some(Restoring { restore, plan, skips_conflicts, began_at: self.spans.len() });
            }
            Event::RestoreFinished => match self.restoring.take() {
                Some(Restoring { restore: Restore::Undo { .. }, began_at, .. }) => {
                    self.undos.push(began_at..self.spans.len())
                }
                // What a redo had to skip is still there to be brought back.
                Some(Restoring { skips_conflicts: true, .. }) => {}
                _ => drop(self.undos.pop()),
            },
            _ => {}
        }
    }
}
