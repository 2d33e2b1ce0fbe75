//! Undo and redo.

use std::path::PathBuf;

use probatum_core::{Author, CallId, Event, PastCall, Restore, Span};
use probatum_workspace::{LeftAlone, OutsideChanges, Restoration, Scan};

use super::Run;
use super::share::Share;
use super::trial::Foreign;
use super::write_logs::{self, Writer};
use crate::RunError;

#[derive(Debug, Clone, Copy, Default)]
pub struct RestoreMode {
    pub dry_run: bool,
    pub skip_conflicts: bool,
}

pub struct Restored {
    pub restoration: Restoration,
    /// False for a dry run, and where a conflict held everything back.
    pub is_applied: bool,
    pub uncovered: Uncovered,
}

/// What the run may have changed, and nothing has kept.
pub struct Uncovered {
    /// Build output and caches.
    pub rebuilt: Vec<PathBuf>,
    /// Version 0.1.0 ran its commands, in a repository.
    pub git_history: bool,
    /// The remote branches that it pushed to.
    pub pushed: Vec<String>,
    /// The calls that had the network, were external, or wrote outside the project.
    pub external_calls: Vec<(CallId, PastCall)>,
}

impl Run {
    pub fn restore(&self, restore: Restore, mode: RestoreMode) -> Result<Restored, RunError> {
        let _turn = self.take_turn()?.ok_or(RunError::Interrupted)?;
        if mode.dry_run && self.read(|state| state.timeline.trial.is_some()) {
            return Err(RunError::MidTrial(self.id()));
        }
        self.end_trial(Foreign::Keep)?;
        let outcome = |restoration, is_applied| {
            Ok(Restored { restoration, is_applied, uncovered: self.uncovered(restore)? })
        };
        let is_blocked = |plan: &Restoration| plan.has_conflicts() && !mode.skip_conflicts;

        let unfinished = self.read(|state| state.timeline.restoring);
        if !mode.dry_run
            && let Some(completed) = self.complete_restore()?
            && unfinished.is_some_and(|unfinished| unfinished.restore == restore)
        {
            return outcome(completed, true);
        }
        let foreseen = self.foresee(restore)?;
        if mode.dry_run || is_blocked(&foreseen) {
            return outcome(foreseen, false);
        }

        self.stop_jobs();
        self.recover()?;
        if restore != Restore::Redo {
            self.reopen_closed(&self.spans_for(restore, &[])?)?;
        }
        let restoration = self.plan(restore, Vec::new())?;
        if is_blocked(&restoration) {
            return outcome(restoration, false);
        }
        // The record must show that a run which never finished has been given up, even with nothing to take back.
        let gives_up = restore == Restore::Undo { to: None }
            && self.read(|state| {
                !state.timeline.is_undone
                    && state.ending.as_ref().is_none_or(|it| !it.reason.finishes_the_task())
            });
        if restoration.is_empty() && restore != Restore::Redo && !gives_up {
            return outcome(restoration, true);
        }
        self.record_durably(Event::RestoreStarted {
            restore,
            plan: restoration.store(self.archive())?,
            skips_conflicts: restoration.has_conflicts(),
        })?;
        outcome(self.carry_out(restoration)?, true)
    }

    fn reopen_closed(&self, spans: &[Span]) -> Result<(), RunError> {
        let mut log = self.recorder(Writer::Call(write_logs::now()))?;
        let (share, scan) =
            match Restoration::reopen(&self.workspace, spans, self.content(), &mut log)? {
                // All that comes into sight again is as the run left it.
                true => (Share::all(Author::Run), Scan::Thorough),
                false => (Share::default(), Scan::Quick),
            };
        self.observe_share(share, &[], scan).map(drop)
    }

    fn uncovered(&self, restore: Restore) -> Result<Uncovered, RunError> {
        let spans =
            if restore == Restore::Redo { Vec::new() } else { self.spans_for(restore, &[])? };
        let by_run =
            Vec::from_iter(spans.into_iter().filter(|span| span.author != Author::Restore));
        let OutsideChanges { rebuilt, pushed, .. } = OutsideChanges::of(&by_run, self.content())?;
        Ok(self.read(|state| {
            let external = state
                .external_calls
                .iter()
                .filter_map(|id| Some((*id, state.calls.past.get(id)?.clone())));
            Uncovered {
                rebuilt,
                git_history: state.has_unlogged_commands && self.workspace.is_in_git(),
                pushed,
                external_calls: external.collect(),
            }
        }))
    }

    /// Completes an undo or a redo that was cut short, if there is one.
    pub(super) fn complete_restore(&self) -> Result<Option<Restoration>, RunError> {
        let unfinished = self.read(|state| state.timeline.restoring);
        unfinished
            .map(|restoring| self.carry_out(Restoration::load(restoring.plan, self.content())?))
            .transpose()
    }

    fn carry_out(&self, mut restoration: Restoration) -> Result<Restoration, RunError> {
        let mut log = self.recorder(Writer::Restore(write_logs::now()))?;
        restoration
            .apply(&self.workspace, self.archive(), Some(&mut log))
            .map_err(RunError::PartlyRestored)?;
        self.observe_share(self.share_after_crash()?, &[], Scan::Thorough)?;
        self.record_durably(Event::RestoreFinished)?;
        Ok(restoration)
    }

    /// Plans with the files as they are, but records nothing and stops no job.
    fn foresee(&self, restore: Restore) -> Result<Restoration, RunError> {
        self.plan(restore, self.foresee_spans(self.share_after_crash()?)?)
    }

    fn plan(&self, restore: Restore, unrecorded: Vec<Span>) -> Result<Restoration, RunError> {
        let spans = self.spans_for(restore, &unrecorded)?;
        let mut plan = Restoration::plan(&self.workspace, &spans, self.archive())?
            .sparing_repositories(&self.workspace);
        if restore != Restore::Redo && self.read(|state| state.has_unlogged_commands) {
            let gone = self.tracker.lock().left_out_and_gone(&self.workspace);
            plan.left_alone.extend(gone.into_iter().map(|path| (path, LeftAlone::NotKept)));
        }
        Ok(plan)
    }

    /// The part of the timeline that `restore` takes back.
    fn spans_for(&self, restore: Restore, unrecorded: &[Span]) -> Result<Vec<Span>, RunError> {
        self.read(|state| {
            let since = |start: usize| [&state.timeline.spans[start..], unrecorded].concat();
            match restore {
                Restore::Undo { to: None } => Ok(since(0)),
                Restore::Undo { to: Some(call) } => state
                    .calls
                    .past
                    .get(&call)
                    .map(|call| since(call.began_at))
                    .ok_or(RunError::NoSuchCall(self.id(), call)),
                Restore::Redo => {
                    let undo =
                        state.timeline.undos.last().ok_or(RunError::NothingToRedo(self.id()))?;
                    Ok(state.timeline.spans[undo.clone()].to_vec())
                }
            }
        })
    }
}
