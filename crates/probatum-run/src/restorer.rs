//! Undo and redo.

mod apply;
mod unfinished_swap;

use std::path::PathBuf;

use probatum_core::{Author, CallId, Event, PastCall, Restore, Span};
use probatum_workspace::{ChangesOutsideTree, LeftAlone, RestorePlan, ScanMode};

use super::write_logs::LogOwner;
use crate::recovery::CrashRecovery;
use crate::trees::Attribution;
use crate::write_logs::{WriteLogs, now};
use crate::{Jobs, Ledger, RunError, RunView, Trees};

pub use apply::AppliedWorktree;

#[derive(Debug, Clone, Copy, Default)]
pub struct RestoreMode {
    pub dry_run: bool,
    pub skip_conflicts: bool,
}

pub struct RestoreOutcome {
    pub restoration: RestorePlan,
    /// False for a dry run, and where a conflict held everything back.
    pub is_applied: bool,
    pub uncovered: UnrestorableEffects,
}

/// What the run may have changed, and nothing has kept.
pub struct UnrestorableEffects {
    /// Build output and caches.
    pub rebuilt: Vec<PathBuf>,
    /// Version 0.1.0 ran its commands, in a repository.
    pub git_history: bool,
    /// The remote branches that it pushed to.
    pub pushed: Vec<String>,
    /// The calls that had the network, were external, or wrote outside the project.
    pub external_calls: Vec<(CallId, PastCall)>,
}

#[derive(Clone, Copy)]
pub struct Restorer<'a> {
    pub(crate) run: &'a RunView,
    pub(crate) ledger: Ledger<'a>,
    pub(crate) jobs: Jobs<'a>,
    pub(crate) logs: WriteLogs<'a>,
    pub(crate) trees: Trees<'a>,
    pub(crate) recovery: CrashRecovery<'a>,
}

impl Restorer<'_> {
    pub fn restore(&self, restore: Restore, mode: RestoreMode) -> Result<RestoreOutcome, RunError> {
        if self.run.judges_existing_change() {
            return Err(RunError::OnlyJudged(self.run.id()));
        }
        let _turn = self.trees.lock_project()?.ok_or(RunError::Interrupted)?;
        if mode.dry_run && self.run.read(|state| state.timeline.trial.is_some()) {
            return Err(RunError::MidTrial(self.run.id()));
        }
        self.reverse_unfinished_swap()?;
        let outcome = |restoration, is_applied| {
            Ok(RestoreOutcome { restoration, is_applied, uncovered: self.uncovered(restore)? })
        };
        let is_blocked = |plan: &RestorePlan| plan.has_conflicts() && !mode.skip_conflicts;

        let unfinished = self.run.read(|state| state.timeline.restoring);
        if !mode.dry_run
            && let Some(completed) = self.complete_restore()?
            && unfinished.is_some_and(|unfinished| unfinished.restore == restore)
        {
            return outcome(completed, true);
        }
        let preview = self.preview(restore)?;
        if mode.dry_run || is_blocked(&preview) {
            return outcome(preview, false);
        }

        self.jobs.stop_jobs();
        self.recovery.recover()?;
        if restore != Restore::Redo {
            self.reopen_closed(&self.spans_for(restore, &[])?)?;
        }
        let restoration = self.plan(restore, Vec::new())?;
        if is_blocked(&restoration) {
            return outcome(restoration, false);
        }
        // The record must show that a run which never finished has been given up, even with nothing to take back.
        let gives_up = restore == Restore::Undo { to: None }
            && self.run.read(|state| {
                !state.timeline.is_undone
                    && state.ending.as_ref().is_none_or(|it| !it.reason.finishes_the_task())
            });
        if restoration.is_empty() && restore != Restore::Redo && !gives_up {
            return outcome(restoration, true);
        }
        self.ledger.record_durably(Event::RestoreStarted {
            restore,
            plan: restoration.store(self.logs.archive())?,
            skips_conflicts: restoration.has_conflicts(),
        })?;
        outcome(self.carry_out(restoration)?, true)
    }

    fn reopen_closed(&self, spans: &[Span]) -> Result<(), RunError> {
        let mut log = self.logs.recorder(LogOwner::Call(now()))?;
        let (attribution, scan) =
            match RestorePlan::reopen(&self.run.workspace, spans, self.run.content(), &mut log)? {
                // All that comes into sight again is as the run left it.
                true => (Attribution::all(Author::Run), ScanMode::Thorough),
                false => (Attribution::default(), ScanMode::Quick),
            };
        self.trees.observe_with(attribution, &[], scan).map(drop)
    }

    fn uncovered(&self, restore: Restore) -> Result<UnrestorableEffects, RunError> {
        let spans =
            if restore == Restore::Redo { Vec::new() } else { self.spans_for(restore, &[])? };
        let by_run =
            Vec::from_iter(spans.into_iter().filter(|span| span.author != Author::Restore));
        let ChangesOutsideTree { rebuilt, pushed, .. } =
            ChangesOutsideTree::of(&by_run, self.run.content())?;
        Ok(self.run.read(|state| {
            let external = state
                .external_calls
                .iter()
                .filter_map(|id| Some((*id, state.calls.past.get(id)?.clone())));
            UnrestorableEffects {
                rebuilt,
                git_history: state.has_unlogged_commands && self.run.workspace.is_in_git(),
                pushed,
                external_calls: external.collect(),
            }
        }))
    }

    /// Completes an undo or a redo that was cut short, if there is one.
    pub(crate) fn complete_restore(&self) -> Result<Option<RestorePlan>, RunError> {
        let unfinished = self.run.read(|state| state.timeline.restoring);
        unfinished
            .map(|restoring| self.carry_out(RestorePlan::load(restoring.plan, self.run.content())?))
            .transpose()
    }

    fn carry_out(&self, mut restoration: RestorePlan) -> Result<RestorePlan, RunError> {
        let mut log = self.logs.recorder(LogOwner::Restore(now()))?;
        restoration
            .apply(&self.run.workspace, self.logs.archive(), Some(&mut log))
            .map_err(RunError::PartlyRestored)?;
        self.trees.observe_with(
            self.recovery.attribution_after_crash()?,
            &[],
            ScanMode::Thorough,
        )?;
        self.ledger.record_durably(Event::RestoreFinished)?;
        Ok(restoration)
    }

    /// Plans with the files as they are, but records nothing and stops no job.
    fn preview(&self, restore: Restore) -> Result<RestorePlan, RunError> {
        self.plan(restore, self.trees.preview_spans(self.recovery.attribution_after_crash()?)?)
    }

    fn plan(&self, restore: Restore, unrecorded: Vec<Span>) -> Result<RestorePlan, RunError> {
        let spans = self.spans_for(restore, &unrecorded)?;
        let mut plan = RestorePlan::plan(&self.run.workspace, &spans, self.logs.archive())?
            .sparing_repositories(&self.run.workspace);
        if restore != Restore::Redo && self.run.read(|state| state.has_unlogged_commands) {
            let gone = self.trees.tracker.lock().left_out_and_gone(&self.run.workspace);
            plan.left_alone.extend(gone.into_iter().map(|path| (path, LeftAlone::NotKept)));
        }
        Ok(plan)
    }

    /// The part of the timeline that `restore` takes back.
    fn spans_for(&self, restore: Restore, unrecorded: &[Span]) -> Result<Vec<Span>, RunError> {
        self.run.read(|state| {
            let since = |start: usize| [&state.timeline.spans[start..], unrecorded].concat();
            match restore {
                Restore::Undo { to: None } => Ok(since(0)),
                Restore::Undo { to: Some(call) } => state
                    .calls
                    .past
                    .get(&call)
                    .map(|call| since(call.began_at))
                    .ok_or(RunError::NoSuchCall(self.run.id(), call)),
                Restore::Redo => {
                    let undo = state
                        .timeline
                        .undos
                        .last()
                        .ok_or(RunError::NothingToRedo(self.run.id()))?;
                    Ok(state.timeline.spans[undo.clone()].to_vec())
                }
            }
        })
    }
}
