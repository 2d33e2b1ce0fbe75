//! Undo and redo.

use std::path::PathBuf;

use probatum_core::{Author, CallId, Event, PastCall, Restore, Span};
use probatum_workspace::{Restoration, Scan};

use super::Run;
use super::trial::Foreign;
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

/// What the run may have changed, and no snapshot holds.
pub struct Uncovered {
    /// Some of the paths that the tree leaves out.
    pub left_out: Vec<PathBuf>,
    pub git_history: bool,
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
        let outcome = |restoration, is_applied| Restored {
            restoration,
            is_applied,
            uncovered: self.uncovered(),
        };
        let is_blocked = |plan: &Restoration| plan.has_conflicts() && !mode.skip_conflicts;

        let unfinished = self.read(|state| state.timeline.restoring);
        if !mode.dry_run
            && let Some(completed) = self.complete_restore()?
            && unfinished.is_some_and(|unfinished| unfinished.restore == restore)
        {
            return Ok(outcome(completed, true));
        }
        let foreseen = self.foresee(restore)?;
        if mode.dry_run || is_blocked(&foreseen) {
            return Ok(outcome(foreseen, false));
        }

        self.stop_jobs();
        self.recover()?;
        let since = self.spans_for(restore, &[])?;
        if restore != Restore::Redo && Restoration::reopen(&self.workspace, &since, self.content())?
        {
            self.observe_as(Author::Run, Scan::Thorough)?;
        }
        let restoration = self.plan(restore, Vec::new())?;
        if is_blocked(&restoration) {
            return Ok(outcome(restoration, false));
        }
        // An undo that changes nothing must not stand between a redo and the undo that did.
        if restoration.is_empty() && restore != Restore::Redo {
            return Ok(outcome(restoration, true));
        }
        self.record_durably(Event::RestoreStarted {
            restore,
            plan: restoration.store(self.content())?,
            skips_conflicts: restoration.has_conflicts(),
        })?;
        Ok(outcome(self.carry_out(restoration)?, true))
    }

    fn uncovered(&self) -> Uncovered {
        let left_out = self.tracker.lock().left_out();
        self.read(|state| {
            let external = state
                .external_calls
                .iter()
                .filter_map(|id| Some((*id, state.calls.past.get(id)?.clone())));
            // Only a command can change what the tree leaves out.
            let ran_commands = state.last_job > 0;
            Uncovered {
                left_out: left_out.into_iter().filter(|_| ran_commands).collect(),
                git_history: ran_commands && self.workspace.is_in_git(),
                external_calls: external.collect(),
            }
        })
    }

    /// Completes an undo or a redo that was cut short, if there is one.
    pub(super) fn complete_restore(&self) -> Result<Option<Restoration>, RunError> {
        let unfinished = self.read(|state| state.timeline.restoring);
        unfinished
            .map(|restoring| self.carry_out(Restoration::load(restoring.plan, self.content())?))
            .transpose()
    }

    fn carry_out(&self, mut restoration: Restoration) -> Result<Restoration, RunError> {
        restoration.apply(&self.workspace, self.content()).map_err(RunError::PartlyRestored)?;
        self.observe_share(&self.share_after_crash(&[])?, &[], Scan::Thorough)?;
        self.record_durably(Event::RestoreFinished)?;
        Ok(restoration)
    }

    /// Plans with the files as they are, but records nothing and stops no job.
    fn foresee(&self, restore: Restore) -> Result<Restoration, RunError> {
        let share = self.share_after_crash(&self.open_jobs())?;
        let now = self.tracker.lock().scan(
            &self.workspace,
            self.content(),
            share.scan(Scan::Thorough),
            &self.cancel,
        )?;
        let missed = self.tracker.lock().has_caught_up();
        let mut from = self.read(|state| state.timeline.latest).unwrap_or(now);
        let span = |(to, author)| Span { from: std::mem::replace(&mut from, to), to, author };
        self.plan(restore, self.attribute(&share, now, missed)?.into_iter().map(span).collect())
    }

    fn plan(&self, restore: Restore, unrecorded: Vec<Span>) -> Result<Restoration, RunError> {
        let spans = self.spans_for(restore, &unrecorded)?;
        Ok(Restoration::plan(&self.workspace, &spans, self.content())?
            .sparing_repositories(&self.workspace))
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
