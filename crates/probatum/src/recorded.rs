//! Takes hold of a recorded run, and finds its project and its config again.

use std::io;
use std::sync::Arc;

use probatum_config::Config;
use probatum_core::{Cancel, Charter, Content};
use probatum_gate::{Journal, Run};

use crate::failure::Failure;
use crate::machine::Machine;
use crate::session::Session;
use crate::terms::Task;

pub(crate) fn own(here: &Machine, name: &str) -> Result<Journal, Failure> {
    let store = Arc::new(here.store()?);
    let run = store.find_run(name, &here.project)?;
    Ok(Journal::open(store, run)?)
}

/// A session's question can be answered while one of its calls is at work.
pub(crate) fn for_answering(here: &Machine, name: &str) -> Result<Journal, Failure> {
    let store = Arc::new(here.store()?);
    let run = store.find_run(name, &here.project)?;
    let visit = Journal::visit(Arc::clone(&store), run)?;
    let is_asking =
        visit.read(|state| state.is_hosted() && state.calls.awaiting_approval().next().is_some());
    Ok(if is_asking { visit } else { Journal::open(store, run)? })
}

pub(crate) fn config_of(charter: &Charter, content: &dyn Content) -> Result<Config, Failure> {
    Ok(serde_json::from_slice(&content.get(charter.config.sha256)?).map_err(io::Error::from)?)
}

pub(crate) struct Recorded {
    pub journal: Journal,
    /// At the run's project, wherever the command was given.
    pub machine: Machine,
    pub config: Config,
    pub task: Task,
}

impl Recorded {
    pub(crate) fn open(here: &Machine, name: &str) -> Result<Self, Failure> {
        let journal = own(here, name)?;
        let (store, run) = (journal.store(), journal.id());
        let charter = journal.read(|state| state.charter.clone()).ok_or_else(|| {
            Failure::usage(format!(
                "run {run} ended before it had begun, and changed nothing; start a new one"
            ))
        })?;
        let project = store.project_of(run)?;
        let machine = Machine::at(&project).ok().filter(|machine| machine.project == project).ok_or_else(|| {
            Failure::usage(format!("run {run} worked in {}, which has been moved or deleted; put it back there first", project.display()))
        })?;
        machine.require_workable_project()?;
        let config = config_of(&charter, &**store)?;
        let machine = match &config.worktree {
            None => machine,
            Some(worktree) => machine.in_worktree(worktree).ok_or_else(|| {
                Failure::usage(format!(
                    "the worktree of run {run}, {}, has been removed; `probatum diff {run}` still shows what the run changed",
                    worktree.copy.display()
                ))
            })?,
        };
        let task = Task {
            prompt: store.get_text(charter.prompt)?,
            images: Vec::new(),
            driver: charter.driver,
            key_variable: None,
        };
        Ok(Self { journal, machine, config, task })
    }

    /// Under its recorded terms, for work that needs no model.
    pub(crate) fn into_run(self, cancel: Cancel) -> Result<Run, Failure> {
        let Self { journal, machine, config, task } = self;
        Session::prepare(&machine, &config, task, journal.store())?.open(journal, cancel)
    }
}
