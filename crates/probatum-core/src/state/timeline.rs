//! The part of a run's state that says how the project's files changed, and whose each change was.

use std::ops::Range;

use crate::{Author, Body, Event, MessageSender, Record, Restore, Snapshot};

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
    pub restoring: Option<UnfinishedRestore>,
    /// The plan of a swap that version 0.1.0 left unfinished.
    pub trial: Option<Body>,
    /// The spans of each undo that has not been redone, oldest first.
    pub undos: Vec<Range<usize>>,
    /// The whole run has been taken back, and nothing has been done since.
    pub is_undone: bool,
    pub log_progress: Option<Body>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Span {
    pub from: Snapshot,
    pub to: Snapshot,
    pub author: Author,
    /// What changed outside the tree. With these, `from` and `to` can be the same.
    pub writes: Option<Body>,
}

/// An undo or a redo that has started and not finished.
#[derive(Debug, Clone, Copy)]
pub struct UnfinishedRestore {
    pub restore: Restore,
    pub plan: Body,
    began_at: usize,
    skips_conflicts: bool,
}

impl Span {
    /// A change to the tree alone.
    pub fn between(from: Snapshot, to: Snapshot, author: Author) -> Self {
        Self { from, to, author, writes: None }
    }

    pub fn is_own(&self) -> bool {
        matches!(self.author, Author::Run | Author::Check | Author::Restore)
    }
}

impl Timeline {
    /// The spans in which a file of the tree changed, whoever changed it.
    pub fn changes(&self) -> impl Iterator<Item = &Span> {
        self.spans.iter().filter(|span| span.author != Author::Coverage && span.from != span.to)
    }

    /// The spans of a worktree that the person's files have yet to get.
    pub fn unapplied(&self) -> &[Span] {
        &self.spans[self.applied_at..]
    }

    pub(super) fn apply(&mut self, record: &Record) {
        match record.event {
            Event::TreeObserved { snapshot: to, author, coverage, outside } => {
                self.first.get_or_insert(to);
                (self.coverage, self.observed_ms) = (Some(coverage), record.time_ms);
                self.log_progress = outside.log_progress.or(self.log_progress);
                let writes = outside.writes;
                let last = self.latest.replace(to);
                if let Some(from) = last.filter(|from| *from != to || writes.is_some()) {
                    self.has_worked |= author == Author::Run && from != to;
                    self.spans.push(Span { from, to, author, writes });
                }
            }
            Event::RunResumed { .. } | Event::CallStarted { .. } => self.is_undone = false,
            Event::MessageSent { speaker: MessageSender::Briefing, .. } => {
                self.briefed_at = self.spans.len()
            }
            Event::ApplyFinished { .. } => self.applied_at = self.spans.len(),
            Event::TrialStarted { plan, .. } => self.trial = Some(plan),
            Event::TrialFinished { .. } => self.trial = None,
            Event::RestoreStarted { restore, plan, skips_conflicts } => {
                self.restoring = Some(UnfinishedRestore {
                    restore,
                    plan,
                    skips_conflicts,
                    began_at: self.spans.len(),
                });
            }
            Event::RestoreFinished => self.finish_restoring(),
            _ => {}
        }
    }

    fn finish_restoring(&mut self) {
        let Some(restoring) = self.restoring.take() else { return };
        let UnfinishedRestore { restore, began_at, skips_conflicts, .. } = restoring;
        self.is_undone = restore == Restore::Undo { to: None };
        match restore {
            // An undo that changed nothing must not stand between a redo and the undo that did.
            Restore::Undo { .. } if began_at == self.spans.len() => {}
            Restore::Undo { .. } => self.undos.push(began_at..self.spans.len()),
            // What a redo had to skip is still there to be brought back.
            Restore::Redo if skips_conflicts => {}
            Restore::Redo => drop(self.undos.pop()),
        }
    }
}
