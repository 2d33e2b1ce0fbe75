//! Does what the person asks, through what the commands use. The run is held for one job at a time, so `approve`,
//! `undo` and `export` work on it from another terminal in between.

mod checkpoints;
mod earlier_runs;
mod run_standing;

use std::sync::Arc;

use probatum_config::{Config, Flags};
use probatum_core::{Author, Cancel, Event, Limits, Reason, RunId, RunState};
use probatum_render::approval::quoted;
use probatum_render::text::{self, BAD, name_of, paint};
use probatum_runtime::{
    Agents, Catalogue, Failure, GivenServer, Message, OpenRun, Project, Report, Work, preflight,
};
use probatum_store::Store;

use crate::mentions::MentionableFiles;
use crate::slash_commands::CommandOnRun;
use crate::{
    ChatFrontend, ChatScreen, ChatStatus, ChatUpdate, JobContext, Switches, describe_mode,
};

/// How the first message reads where a chat begins with `!command`.
const TYPED_COMMAND: &str = "I ran a command myself:";

pub enum ChatWork {
    Send(Message),
    Shell(String),
    Command(CommandOnRun),
}

#[derive(Default)]
pub struct ChatOptions {
    /// Those of the command line, and what `/model` and `/permission` have made of them.
    pub flags: Flags,
    /// A new run is to work on a copy.
    pub in_worktree: bool,
    /// The id that a new run is to have.
    pub id: Option<RunId>,
    pub servers: Vec<GivenServer>,
}

pub struct ChatController {
    project: Project,
    store: Arc<Store>,
    config: Config,
    options: ChatOptions,
    /// How much more a spent budget is given.
    allowance: Limits,
    /// They outlast a message, as do the servers behind them.
    tools: Catalogue,
    status: ChatStatus,
    pub switches: Switches,
    ui: Arc<dyn ChatScreen>,
    /// Of the job at hand.
    cancel: Cancel,
    /// Why the model's work on it has ended.
    ending: Option<Reason>,
    /// It has changed a file, or run a check.
    is_eventful: bool,
}

impl ChatController {
    /// What is bound to fail does so here, as it would in `run`.
    pub fn open(
        project: Project,
        config: Config,
        options: ChatOptions,
        ui: Arc<dyn ChatScreen>,
    ) -> Result<Self, Failure> {
        let mut controller = Self::unready(project.clone(), options, ui)?;
        controller.adopt(&project, config)?;
        Ok(controller)
    }

    fn unready(
        project: Project,
        options: ChatOptions,
        ui: Arc<dyn ChatScreen>,
    ) -> Result<Self, Failure> {
        Ok(Self {
            store: Arc::clone(project.store()?),
            project,
            config: Config::default(),
            options,
            allowance: Limits::default(),
            tools: Catalogue::default(),
            status: ChatStatus::default(),
            switches: Switches::default(),
            ui,
            cancel: Cancel::default(),
            ending: None,
            is_eventful: false,
        })
    }

    /// Does one job, and shows how it went. Returns why it was cut short, if it was.
    pub fn work(&mut self, job: ChatWork, cancel: Cancel) -> Option<Reason> {
        (self.cancel, self.ending) = (cancel, None);
        if self.switches.mode() != self.config.permissions.mode {
            let mode = self.switches.mode();
            (self.config.permissions.mode, self.status.mode) = (mode, mode);
            self.options.flags.mode = Some(mode);
        }
        if let Err(failure) = self.perform(job) {
            self.ui.text(format!("{} {}", paint(BAD, "✗"), text::block(&failure.to_string())));
            self.ending = Some(Reason::RuntimeError);
        }
        self.ui.show(ChatUpdate::Status(self.status.clone()));
        self.ending.filter(|reason| *reason != Reason::Completed)
    }

    fn perform(&mut self, job: ChatWork) -> Result<(), Failure> {
        let command = match job {
            ChatWork::Send(message) => return self.converse(Some(message)),
            ChatWork::Shell(command) => return self.run_typed_command(&command),
            ChatWork::Command(command) => command,
        };
        match command {
            CommandOnRun::Status => self.show_status(),
            CommandOnRun::Diff(since) => self.diff(since),
            CommandOnRun::Checkpoints => self.list_checkpoints(),
            CommandOnRun::Restore { target, skip_conflicts } => {
                self.restore(&target, skip_conflicts)
            }
            CommandOnRun::Rewind { target, skip_conflicts } => self.rewind(&target, skip_conflicts),
            CommandOnRun::Check => self.check(),
            CommandOnRun::Apply { with_conflicts } => self.apply(with_conflicts),
            CommandOnRun::Model(model) => self.change_model(model),
            CommandOnRun::Grants(revoked) => {
                let answers = self.project.lasting_answers(revoked.as_slice());
                answers.map(|answers| self.ui.text(answers.in_words()))
            }
            CommandOnRun::Compact => self.compact(),
            CommandOnRun::Resume(Some(name)) => {
                self.take_up(self.project.find_run(&name)?, earlier_runs::MOST_RETOLD)
            }
            CommandOnRun::Resume(None) => self.go_on(),
        }
    }

    /// Works under `config` from now on, unless that is bound to fail.
    fn adopt(&mut self, project: &Project, config: Config) -> Result<(), Failure> {
        let mut agents = preflight::agents(&project.environment, &config)?;
        let mut run = project.new_run(config.clone(), Work::Model(None));
        // A worktree's servers start once it is made.
        run.tools = self.options.in_worktree.then(Catalogue::default);
        run.servers.clone_from(&self.options.servers);
        let (terms, tools) = run.check(&*self.frontend(true))?;
        preflight::add_usual_skills(project, &terms.policy, &mut agents);
        let skills = agents.default.settings.skills.clone();
        let files = MentionableFiles::under(&terms.policy, &terms.secrets, skills)?;
        self.ui.show(ChatUpdate::Files(files.into()));
        (self.tools, self.allowance) = (tools, config.limits);
        self.settle_on(config, &agents);
        Ok(())
    }

    fn settle_on(&mut self, config: Config, agents: &Agents) {
        let model = agents.default.model.info();
        self.status = ChatStatus {
            model: format!("{}/{}", model.provider, model.model),
            is_simulated: model.simulated,
            window: model.context_window,
            mode: config.permissions.mode,
            is_read_only: config.permissions.read_only,
            ..self.status
        };
        self.switches.set_mode(config.permissions.mode);
        self.config = config;
        self.ui.show(ChatUpdate::Status(self.status.clone()));
    }

    /// As the flags of a resume do.
    fn change_model(&mut self, model: Option<String>) -> Result<(), Failure> {
        let flags = Flags { model, ..Flags::default() };
        let config = self.project.loader()?.amend(self.config.clone(), &flags)?;
        let agents = preflight::agents(&self.project.environment, &config)?;
        if flags.model.is_some() {
            self.options.flags.model = flags.model;
            self.options.flags.base_url =
                config.provider.as_ref().and_then(|it| it.base_url.clone());
        }
        self.settle_on(config, &agents);
        let (model, mode) = (&self.status.model, self.status.mode);
        let meaning = describe_mode(mode);
        self.ui.note(&format!("{model}, in mode {}: {meaning}", name_of(mode)));
        Ok(())
    }

    fn run_id(&self) -> Result<RunId, Failure> {
        let run = self.status.run.map(|run| run.id);
        run.ok_or_else(|| Failure::usage("there is no run yet; send a message, or /resume one"))
    }

    fn state(&self) -> Result<RunState, Failure> {
        Ok(self.store.state(self.run_id()?)?)
    }

    fn report(&self, state: &RunState) -> Result<Report<'_>, Failure> {
        Ok(Report::of(&self.project.environment, self.run_id()?, state, &*self.store)?)
    }

    fn frontend(&self, is_live: bool) -> Arc<dyn ChatFrontend> {
        self.ui.frontend(JobContext {
            project: self.project.clone(),
            store: Arc::clone(&self.store),
            status: self.status.clone(),
            switches: self.switches.clone(),
            cancel: self.cancel.clone(),
            is_live,
        })
    }

    /// Holds the run, or a new one for a first message, while `work` is done with it.
    fn with_run<T>(
        &mut self,
        message: Option<Message>,
        work: impl FnOnce(&OpenRun) -> Result<T, Failure>,
    ) -> Result<(T, Arc<dyn ChatFrontend>), Failure> {
        let is_new = self.status.run.is_none() && message.is_some();
        let mut builder = if is_new {
            self.project.new_run(self.config.clone(), Work::Model(message))
        } else {
            let mut recorded = self.project.recorded_run(self.run_id()?)?;
            self.config.checks =
                std::mem::replace(&mut recorded.config, self.config.clone()).checks;
            recorded.config.checks = self.config.checks.clone();
            recorded.with_work(Work::Model(message))
        };
        builder.adjust = Box::new(|terms| terms.in_chat = true);
        let enters_worktree = is_new && self.options.in_worktree;
        (builder.in_worktree, builder.tools) =
            (enters_worktree, (!enters_worktree).then(|| self.tools.clone()));
        (builder.id, builder.servers) =
            (self.options.id.filter(|_| is_new), self.options.servers.clone());
        let frontend = self.frontend(true);
        let run = builder.open(frontend.clone(), self.cancel.clone())?;
        let (view, seen) = (run.view(), run.view().read(|state| state.seq));
        if enters_worktree {
            (self.config, self.tools) = (run.config.clone(), run.tools().clone());
            self.options.in_worktree = false;
            let files =
                MentionableFiles::under(view.policy(), view.secrets(), run.skills().to_vec())?;
            self.ui.show(ChatUpdate::Files(files.into()));
        }
        let worked = work(&run);
        let state = view.read(RunState::clone);
        self.is_eventful = false;
        view.replay(seen, |record| {
            self.status.follow(record.run_id, &record.event, &state);
            self.is_eventful |= matches!(
                record.event,
                Event::TreeObserved { author: Author::Run, .. } | Event::CheckFinished(_)
            );
            Ok(())
        })?;
        Ok((worked?, frontend))
    }

    fn converse(&mut self, message: Option<Message>) -> Result<(), Failure> {
        let ((), frontend) =
            self.with_run(message, |run| run.reconcile().and_then(|()| run.drive()))?;
        let state = self.state()?;
        let report = Report::of(&self.project.environment, self.run_id()?, &state, &*self.store)?;
        frontend.final_answer(&report);
        self.ending = report.reason.or(Some(Reason::RuntimeError));
        let is_cut_short = report.reason != Some(Reason::Completed);
        // An answer that changed nothing speaks for itself, and the status line has its verdict.
        if is_cut_short || self.is_eventful || !report.detail.as_str().is_empty() {
            self.ui.text(run_standing::of(&report, self.is_eventful));
        }
        Ok(())
    }

    fn run_typed_command(&mut self, command: &str) -> Result<(), Failure> {
        let text = format!("{TYPED_COMMAND} {command}");
        let first = self.status.run.is_none().then(|| Message { text, images: Vec::new() });
        let (result, _) = self.with_run(first, |run| run.run_typed_command(command))?;
        let result = serde_json::json!(result);
        let streams = ["stdout", "stderr"].map(|name| result[name].as_str().unwrap_or_default());
        let lines = Vec::from_iter(streams.into_iter().flat_map(quoted));
        if !lines.is_empty() {
            self.ui.text(lines.join("\n"));
        }
        Ok(())
    }

    fn apply(&mut self, with_conflicts: bool) -> Result<(), Failure> {
        let (account, _) = self.with_run(None, |run| {
            Ok(probatum_render::apply::of(run.view(), &run.apply(with_conflicts)?, "/apply"))
        })?;
        self.ui.text(account);
        Ok(())
    }

    fn go_on(&mut self) -> Result<(), Failure> {
        if self.status.run.is_none() {
            return self.list_runs();
        }
        let state = self.state()?;
        match state.ending {
            Some(ending) if ending.reason.finishes_the_task() && !ending.is_reviewed => {
                self.ui.note("this run has finished; a message gives it more to do");
                return self.list_runs();
            }
            Some(ending) => {
                let limits = &mut self.config.limits;
                run_standing::renew(limits, &self.allowance, &state.spent, ending.reason);
            }
            None => {}
        }
        self.converse(None)
    }

    /// Runs the checks, and ends the run again. Only a verdict that had ended it is reached anew.
    fn check(&mut self) -> Result<(), Failure> {
        let state = self.state()?;
        if state.checks.is_empty() {
            return Err(Failure::usage(
                "this run has no checks; `probatum chat --check` names one",
            ));
        }
        let Some(ending) = state.ending.filter(|_| state.calls.open.is_empty()) else {
            return Err(Failure::usage("the run stopped in the middle of a call; /resume first"));
        };
        self.with_run(None, |run| run.run_checks(&ending))?;
        self.ui.text(run_standing::of(&self.report(&self.state()?)?, true));
        Ok(())
    }

    fn compact(&mut self) -> Result<(), Failure> {
        let (is_shorter, _) = self.with_run(None, |run| Ok(run.compact()?))?;
        if !is_shorter {
            self.ui.note("the history is as short as a summary would be");
        }
        Ok(())
    }

    fn show_status(&self) -> Result<(), Failure> {
        let state = self.status.run.map(|_| self.state()).transpose()?;
        let terms = run_standing::terms(&self.status, &self.project, &self.config, state.as_ref());
        self.ui.text(terms);
        if let Some(state) = state {
            self.ui.text(run_standing::of(&self.report(&state)?, true));
        }
        Ok(())
    }
}
