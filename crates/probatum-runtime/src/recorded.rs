//! Takes hold of a recorded run, and finds its project and its config again.

use std::io;
use std::sync::Arc;

use probatum_config::{Config, Flags};
use probatum_core::{Cancel, ContentStore, DriverKind, MASK, RecordedTerms, RunId, RunState};

use crate::failure::Failure;
use crate::project::Project;
use crate::work::WorkTerms;
use crate::{Message, OpenRun, RunBuilder, RunRecorder, StreamRouting, Unattended, Work};

pub(crate) fn config_of(
    terms: &RecordedTerms,
    content: &dyn ContentStore,
) -> Result<Config, Failure> {
    Ok(serde_json::from_slice(&content.get(terms.config.sha256)?).map_err(io::Error::from)?)
}

/// A run that this process owns, and has yet to open.
pub struct RecordedRun {
    pub(crate) recorder: RunRecorder,
    /// The run's own, wherever the command was given.
    pub project: Project,
    pub config: Config,
    pub(crate) task: WorkTerms,
}

impl Project {
    /// Fails if another process owns the run.
    pub fn recorded_run(&self, run: RunId) -> Result<RecordedRun, Failure> {
        self.recorded_in(self.recorder(run)?)
    }

    /// For a caller that owns the run's journal already.
    pub fn recorded_in(&self, recorder: RunRecorder) -> Result<RecordedRun, Failure> {
        let (store, run) = (self.store()?, recorder.id());
        let terms = recorder.read(|state| state.terms.clone()).ok_or_else(|| {
            Failure::usage(format!(
                "run {run} ended before it had begun, and changed nothing; start a new one"
            ))
        })?;
        let directory = store.project_of(run)?;
        let project = Self::still_at(&self.environment, &directory).ok_or_else(|| {
            Failure::usage(format!(
                "run {run} worked in {}, which has been moved or deleted; put it back there first",
                directory.display()
            ))
        })?;
        project.require_workable_project()?;
        let mut config = config_of(&terms, &**store)?;
        config.permissions.mode =
            recorder.read(|state| state.changed_mode).unwrap_or(config.permissions.mode);
        let project = match &config.worktree {
            None => project,
            Some(worktree) => project.in_worktree(worktree).ok_or_else(|| {
                Failure::usage(format!(
                    "the worktree of run {run}, {}, has been removed; `probatum diff {run}` still shows what the run changed",
                    worktree.copy.display()
                ))
            })?,
        };
        let task = WorkTerms {
            prompt: store.get_text(terms.prompt)?,
            images: Vec::new(),
            driver: terms.driver,
            key_variables: Vec::new(),
        };
        Ok(RecordedRun { recorder, project, config, task })
    }
}

impl RecordedRun {
    pub fn id(&self) -> RunId {
        self.recorder.id()
    }

    pub fn read<T>(&self, look: impl FnOnce(&RunState) -> T) -> T {
        self.recorder.read(look)
    }

    /// Under its recorded terms, for work that needs no model.
    pub fn open(self, cancel: Cancel) -> Result<OpenRun, Failure> {
        self.with_work(Work::Nothing).open(Arc::new(Unattended), cancel)
    }

    /// Goes on with the run's own work, under `flags`. `streams` are for a wrapped command, which is refused without.
    pub fn resume(
        mut self,
        message: Option<Message>,
        flags: &Flags,
        streams: Option<StreamRouting>,
    ) -> Result<RunBuilder, Failure> {
        let (run, refuse) = (self.id(), |why: String| Err(Failure::Usage(why)));
        let is_finished = self.read(|state| {
            state.ending.as_ref().is_some_and(|it| it.reason.finishes_the_task() && !it.is_reviewed)
        });
        let work = match (self.task.driver.kind, streams) {
            (DriverKind::Host, _) => {
                return refuse(format!(
                    "run {run} is an MCP session, whose history its host has; ask a chat to call work_on_project with the session_id {run}"
                ));
            }
            (DriverKind::Command, None) => {
                return refuse(format!(
                    "run {run} wrapped a command; `probatum resume {run}` takes it up"
                ));
            }
            (DriverKind::Command, _) if message.is_some() => {
                return refuse(format!(
                    "run {run} wrapped a command, so there is no model to take a message; without one, resume judges the files again"
                ));
            }
            (DriverKind::Command, Some(streams)) => {
                let argv =
                    shlex::split(&self.task.prompt).filter(|_| !self.task.prompt.contains(MASK));
                if argv.is_none() && self.read(probatum_agent::wrap::is_yet_to_run) {
                    return refuse(format!(
                        "the command of run {run} held a secret, which was not kept; wrap it again"
                    ));
                }
                Work::Command { argv: argv.unwrap_or_default(), streams }
            }
            (DriverKind::Check | DriverKind::Hook, _) if message.is_some() => {
                return refuse(format!(
                    "run {run} has no model to take a message; without one, resume judges the files again"
                ));
            }
            (DriverKind::Check | DriverKind::Hook, _) => Work::Verdict,
            (DriverKind::Model, _) if is_finished && message.is_none() => {
                return refuse(format!(
                    "run {run} has finished; to give it more to do, add a message: probatum resume {run} \"...\""
                ));
            }
            (DriverKind::Model, _) => Work::Model(message),
        };
        self.config = self.project.loader()?.amend(self.config, flags)?;
        Ok(self.with_work(work))
    }
}
