//! Finds out what became of whatever was under way when the run's last process died.

use probatum_core::{
    Author, Body, CallId, Event, Reason, Receipt, Recovery, Sanitised, Stop, UnknownEffect,
};
use probatum_exec::{Ending, Exit, JobStatus, Stream};
use probatum_workspace::{ChangeSet, Restoration, Scan};

use super::Run;
use super::jobs::OpenJob;
use super::share::Share;
use super::trial::Foreign;
use crate::{Call, Output, RunError};

/// How much of each stream is shown with an unknown effect. The rest stays in the job's log.
const EVIDENCE_BYTES: usize = 4 << 10;

impl Call<'_> {
    /// For a call that goes on where the run cannot see it end. It gets no result until a person has reconciled it.
    pub fn leave_unknown(&self) -> Result<Output, RunError> {
        let target = self.run.read(|state| Some(state.calls.past.get(&self.id)?.target.clone()));
        self.run.record_unknown(self.id, target.unwrap_or_default()).map(|()| Output::default())
    }
}

impl Run {
    /// Takes a recorded run up again, and brings its record level with the project.
    pub fn resume(&self, message: Option<&str>) -> Result<(), RunError> {
        self.journal.store.require_sealable(self.id())?;
        let message = message.map(|message| self.keep_masked(message)).transpose()?;
        let _turn = self.take_turn()?.ok_or(RunError::Interrupted)?;
        self.end_trial(Foreign::Keep)?;
        self.complete_restore()?;
        self.record_durably(Event::RunResumed { charter: self.charter()?, message })?;
        // A check's result is worth only as much as the watch that was kept on the files while it ran.
        for check in self.open_jobs().iter().filter(|job| job.terms.call.is_none()) {
            check.job.stop();
        }
        self.recover()?;
        for (call_id, target) in self.calls_without_evidence() {
            self.record_unknown(call_id, target)?;
        }
        Ok(())
    }

    fn record_unknown(&self, call_id: CallId, target: Sanitised) -> Result<(), RunError> {
        let effect = UnknownEffect { target, job_id: None, log: self.keep("")? };
        self.record_durably(Event::EffectUnknown { call_id, effect })
    }

    /// Resumes the run if its last process died in the middle of something that will not settle by itself.
    pub(crate) fn recover_if_cut_short(&self) -> Result<(), RunError> {
        let is_midway = self.read(|state| {
            state.timeline.trial.is_some()
                || state.timeline.restoring.is_some()
                || state.running_jobs.values().any(|job| job.call.is_none())
        });
        if is_midway
            || self.interrupted_edit().is_some()
            || !self.calls_without_evidence().is_empty()
        {
            return self.resume(None);
        }
        // A job that was lost meanwhile must be known before anything else changes.
        self.notice_ended_jobs()
    }

    /// Settles an interrupted edit, and records all that has changed since the last look.
    pub(super) fn recover(&self) -> Result<(), RunError> {
        let settled = self.interrupted_edit().map(|(call_id, stored)| {
            let changes = ChangeSet::load(stored, self.content())?;
            let applied = changes.settle(&self.workspace).map_err(RunError::Unsettled)?;
            Ok::<_, RunError>(Event::EditSettled { call_id, applied })
        });
        let settled = settled.transpose()?;
        let jobs = self.open_jobs();
        if self.read(|state| state.timeline.first.is_none()) {
            self.pin_outputs();
        }
        self.observe_share(self.share_after_crash()?, &jobs, Scan::Thorough)?;
        self.sweep_git()?;
        settled.map_or(Ok(()), |event| self.record_durably(event))
    }

    /// What the run can have changed, and no write log shows.
    pub(super) fn share_after_crash(&self) -> Result<Share, RunError> {
        let is_unlogged = self.read(|state| state.has_unlogged_commands)
            && !self.calls_without_evidence().is_empty();
        let share =
            self.heartbeat_ended().filter(|_| is_unlogged).map(Share::until).unwrap_or_default();
        Ok(match (self.read(|state| state.timeline.restoring), self.interrupted_edit()) {
            (Some(restoring), _) => share.with_written(
                Author::Restore,
                Restoration::load(restoring.plan, self.content())?.results(),
            ),
            (None, Some((_, stored))) => {
                let changes = ChangeSet::load(stored, self.content())?;
                share.with_written(
                    Author::Run,
                    changes.results().map(|(place, content)| (place.path(), content)),
                )
            }
            (None, None) => share,
        })
    }

    pub(super) fn interrupted_edit(&self) -> Option<(CallId, Body)> {
        self.read(|state| {
            state.calls.open.iter().find_map(|(id, call)| match call.receipt {
                Receipt::Started(Recovery::Settle(stored)) => Some((*id, stored)),
                _ => None,
            })
        })
    }

    fn calls_without_evidence(&self) -> Vec<(CallId, Sanitised)> {
        self.read(|state| {
            let calls = &state.calls;
            let open = calls.open.iter().filter(|(id, call)| {
                call.receipt == Receipt::Started(Recovery::Ask) && !calls.unknown.contains_key(id)
            });
            open.filter_map(|(id, _)| Some((*id, calls.past.get(id)?.target.clone()))).collect()
        })
    }

    /// Records how a job ended, if it has.
    pub(super) fn record_end(&self, open: &OpenJob) -> Result<(), RunError> {
        let job_id = open.id;
        match (open.status, open.terms.call) {
            (JobStatus::Running, _) => Ok(()),
            (JobStatus::Ended(Exit { ending: Ending::Exited(code), .. }), _) => {
                self.record(Event::JobFinished { job_id, exit_code: Some(code) })
            }
            (JobStatus::Ended(_), _) | (JobStatus::Lost, None) => {
                self.record(Event::JobFinished { job_id, exit_code: None })
            }
            (JobStatus::Lost, Some(call_id)) => {
                let logs = [Stream::Stdout, Stream::Stderr]
                    .map(|stream| open.job.log(stream).excerpt(0, EVIDENCE_BYTES));
                let log: String = logs.into_iter().flatten().map(|excerpt| excerpt.text).collect();
                let effect = UnknownEffect {
                    target: open.terms.command.clone(),
                    job_id: Some(job_id),
                    log: self.keep(&log)?,
                };
                self.record_durably(Event::EffectUnknown { call_id, effect })
            }
        }
    }

    /// The pause that an unknown effect calls for, or else a plant in git.
    pub fn owed_pause(&self) -> Option<Stop> {
        let Some(call_id) = self.read(|state| state.calls.unknown.keys().next().copied()) else {
            return self.pause_for_plant();
        };
        Some(Stop::new(
            Reason::UnknownEffect,
            format!("{call_id} was cut short, and nothing shows whether it took effect"),
        ))
    }
}
