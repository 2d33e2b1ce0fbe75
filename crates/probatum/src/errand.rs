//! A model's work on a new or a recorded run, from the point where nothing can be refused any more.

use std::process::ExitCode;
use std::sync::Arc;

use probatum_agent::{Crew, Stream};
use probatum_config::{Config, Flags};
use probatum_core::{Image, Outcome};
use probatum_gate::{Gate, Journal, RunError};
use probatum_tools::Program;

use crate::failure::Failure;
use crate::machine::Machine;
use crate::recorded::Recorded;
use crate::report::Report;
use crate::session::{Audience, Session};
use crate::terms::Task;
use crate::{crew, worktree};

pub(crate) const LONGEST_PROMPT: usize = 1 << 20;

pub(crate) struct Errand {
    session: Session,
    journal: Journal,
    config: Config,
    work: Work,
}

struct Work {
    crew: Crew,
    opening: Opening,
}

enum Opening {
    Start,
    Resume { message: Option<String> },
}

pub(crate) fn require_prompt(prompt: String) -> Result<String, Failure> {
    if prompt.trim().is_empty() {
        return Err(Failure::usage(
            "the prompt is empty; say what to do, as in: probatum run \"fix the failing test\"",
        ));
    }
    require_length(prompt.len()).map(|()| prompt)
}

pub(crate) fn require_length(prompt_bytes: usize) -> Result<(), Failure> {
    if prompt_bytes > LONGEST_PROMPT {
        return Err(Failure::usage(
            "the prompt is over 1 MiB; put the material in a file in the project, and name that",
        ));
    }
    Ok(())
}

impl Errand {
    pub(crate) fn start(
        machine: &Machine,
        mut config: Config,
        crew: Crew,
        task: Task,
        in_worktree: bool,
        warn: &dyn Fn(&str),
    ) -> Result<Self, Failure> {
        let store = Arc::new(machine.store()?);
        let mut session = Session::prepare(machine, &config, task.clone(), &store)?;
        session.require_checks(machine, &config)?;
        // A server has to start in the directory that the run works in.
        if !in_worktree {
            session = session.extended(machine, &config, warn)?;
        }
        let run = store.create_run(&machine.project)?;
        let journal = Journal::open(store, run)?;
        if in_worktree {
            let there;
            (there, config) = worktree::enter(machine, &config, &journal)?;
            session = Session::prepare(&there, &config, task, journal.store())?
                .extended(&there, &config, warn)?;
        }
        Ok(Self { session, journal, config, work: Work { crew, opening: Opening::Start } })
    }

    pub(crate) fn resume(
        Recorded { journal, machine, config, task }: Recorded,
        message: Option<String>,
        images: Vec<Image>,
        flags: &Flags,
        warn: &dyn Fn(&str),
    ) -> Result<Self, Failure> {
        let run = journal.id();
        if task.driver.hosted {
            return Err(Failure::usage(format!(
                "run {run} is an MCP session, whose history its host has; ask a chat to call work_on_project with the session_id {run}"
            )));
        }
        if task.driver.result_only {
            return Err(Failure::usage(format!(
                "run {run} wrapped a command; `probatum resume {run}` takes it up"
            )));
        }
        let is_finished = journal.read(|state| {
            state
                .ending
                .as_ref()
                .is_some_and(|ending| ending.reason.finishes_the_task() && !ending.is_reviewed)
        });
        if is_finished && message.is_none() {
            return Err(Failure::usage(format!(
                "run {run} has finished; to give it more to do, add a message: probatum resume {run} \"...\""
            )));
        }
        let config = machine.loader()?.amend(config, flags)?;
        let crew = crew::hire(&config)?;
        let task = Task::for_model(task.prompt, images, &*crew.default.model);
        let session = Session::prepare(&machine, &config, task, journal.store())?;
        session.require_sandbox(&machine, &config)?;
        let session = session.extended(&machine, &config, warn)?;
        Ok(Self {
            session,
            journal,
            config,
            work: Work { crew, opening: Opening::Resume { message } },
        })
    }

    pub(crate) fn at_terminal(self, json: bool) -> Result<ExitCode, Failure> {
        self.session.drive(self.journal, json, |gate, stream| self.work.through(gate, stream))
    }

    pub(crate) fn for_program(
        self,
        program: &Arc<dyn Program>,
        audience: Audience,
        stream: Stream<'_>,
        conclude: impl FnOnce(&Report<'_>),
    ) -> Result<Outcome, Failure> {
        let session = self.session.calling(&self.config, program)?;
        session.drive_for(audience, self.journal, |gate| self.work.through(gate, stream), conclude)
    }
}

impl Work {
    fn through(self, gate: &Gate, stream: Stream<'_>) -> Result<(), RunError> {
        let crew = crew::equip(self.crew, gate.catalogue());
        match self.opening {
            Opening::Start => probatum_agent::start(gate, &crew, stream),
            Opening::Resume { message } => {
                probatum_agent::resume(gate, &crew, message.as_deref(), stream)
            }
        }
    }
}
