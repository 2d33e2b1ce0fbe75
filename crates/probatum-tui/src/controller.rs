//! Does what the person asks, through what the commands use. The run is held for one job at a time, so `approve`,
//! `undo` and `export` work on it from another terminal in between.

mod checkpoints;
mod earlier_runs;
mod run_standing;

use std::sync::Arc;
use std::sync::mpsc::Receiver;

use probatum_config::{Config, Flags};
use probatum_core::{Cancel, Limits, Mode, Reason, RunId, RunState};
use probatum_render::text::{self, BAD, name_of, paint};
use probatum_runtime::{
    Agents, Catalogue, Failure, Message, OpenRun, Project, Report, Work, preflight,
};
use probatum_store::Store;

use super::frontend::ChatFrontend;
use super::mentions::MentionableFiles;
use super::renderer::ChatRenderer;
use super::slash_commands::CommandOnRun;
use super::status::ChatStatus;
use super::{ChatWork, QueuedMessages, UiEvent, UiSender};

pub(crate) struct ChatController {
    project: Project,
    store: Arc<Store>,
    config: Config,
    /// Those of the command line, and what `/model` and `/permission` have made of them.
    flags: Flags,
    /// A new run is to work on a copy.
    in_worktree: bool,
    /// How much more a spent budget is given.
    allowance: Limits,
    /// They outlast a message, as do the servers behind them.
    tools: Catalogue,
    status: ChatStatus,
    ui: UiSender,
    pub queued: QueuedMessages,
    /// Of the job at hand.
    cancel: Cancel,
    is_cut_short: bool,
}

impl ChatController {
    pub(crate) fn open(
        project: Project,
        config: Config,
        flags: Flags,
        in_worktree: bool,
        ui: &UiSender,
    ) -> Result<Self, Failure> {
        let mut controller = Self {
            store: Arc::clone(project.store()?),
            project,
            config: Config::default(),
            flags,
            in_worktree,
            allowance: config.limits,
            tools: Catalogue::default(),
            status: ChatStatus::default(),
            ui: ui.clone(),
            queued: QueuedMessages::default(),
            cancel: Cancel::default(),
            is_cut_short: false,
        };
        controller.adopt(config)?;
        Ok(controller)
    }

    pub(crate) fn serve(mut self, jobs: &Receiver<(ChatWork, Cancel)>) {
        for (job, cancel) in jobs {
            (self.cancel, self.is_cut_short) = (cancel, false);
            if let Err(failure) = self.perform(job) {
                let cause = text::block(&failure.to_string());
                self.ui.text(format!("{} {cause}", paint(BAD, "✗")));
                self.is_cut_short = true;
            }
            self.ui.send(UiEvent::Status(self.status.clone()));
            self.ui.send(UiEvent::Done { is_cut_short: self.is_cut_short });
        }
    }

    fn perform(&mut self, job: ChatWork) -> Result<(), Failure> {
        let command = match job {
            ChatWork::Send(message) => return self.converse(Some(message)),
            ChatWork::Command(command) => command,
        };
        match command {
            CommandOnRun::Status => self.show_status(),
            CommandOnRun::Diff(since) => self.diff(since),
            CommandOnRun::Checkpoints => self.list_checkpoints(),
            CommandOnRun::Restore { target, skip_conflicts } => {
                self.restore(&target, skip_conflicts)
            }
            CommandOnRun::Check => self.check(),
            CommandOnRun::Model(model) => self.amend(model, None),
            CommandOnRun::Permission(mode) => self.amend(None, mode),
            CommandOnRun::Compact => self.compact(),
            CommandOnRun::Resume(Some(name)) => self.take_up(&name),
            CommandOnRun::Resume(None) => self.go_on(),
        }
    }

    /// Works under `config` from now on, unless that is bound to fail.
    fn adopt(&mut self, config: Config) -> Result<(), Failure> {
        let agents = preflight::agents(&self.project.environment, &config)?;
        let mut run = self.project.new_run(config.clone(), Work::Model(None));
        // A worktree's servers start once it is made.
        run.tools = self.in_worktree.then(Catalogue::default);
        let (terms, tools) = run.check(&self.frontend())?;
        self.ui
            .send(UiEvent::Files(MentionableFiles::under(&terms.policy, &terms.secrets)?.into()));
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
            run: self.status.run,
        };
        self.config = config;
        self.ui.send(UiEvent::Status(self.status.clone()));
    }

    /// As the flags of a resume do.
    fn amend(&mut self, model: Option<String>, mode: Option<Mode>) -> Result<(), Failure> {
        let flags = Flags { model, mode, ..Flags::default() };
        let config = self.project.loader()?.amend(self.config.clone(), &flags)?;
        let agents = preflight::agents(&self.project.environment, &config)?;
        self.flags.mode = mode.or(self.flags.mode);
        if flags.model.is_some() {
            self.flags.model = flags.model;
            self.flags.base_url = config.provider.as_ref().and_then(|it| it.base_url.clone());
        }
        self.settle_on(config, &agents);
        let (model, mode) = (&self.status.model, self.status.mode);
        let meaning = run_standing::describe_mode(mode);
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

    fn frontend(&self) -> ChatFrontend {
        let renderer = ChatRenderer::new(&self.ui, &self.store, self.status.clone(), true);
        let (ui, queued) = (self.ui.clone(), Arc::clone(&self.queued));
        ChatFrontend { ui, queued, cancel: self.cancel.clone(), renderer }
    }

    /// Holds the run, or a new one for a first message, while `work` is done with it.
    fn with_run<T>(
        &mut self,
        message: Option<Message>,
        work: impl FnOnce(&OpenRun) -> Result<T, Failure>,
    ) -> Result<(T, Arc<ChatFrontend>), Failure> {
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
        let enters_worktree = is_new && self.in_worktree;
        (builder.in_worktree, builder.tools) =
            (enters_worktree, (!enters_worktree).then(|| self.tools.clone()));
        let frontend = Arc::new(self.frontend());
        let run = builder.open(frontend.clone(), self.cancel.clone())?;
        if enters_worktree {
            (self.config, self.tools, self.in_worktree) =
                (run.config.clone(), run.tools().clone(), false);
            let files = MentionableFiles::under(run.view().policy(), run.view().secrets())?;
            self.ui.send(UiEvent::Files(files.into()));
        }
        let worked = work(&run);
        self.status = frontend.renderer.status();
        Ok((worked?, frontend))
    }

    fn converse(&mut self, message: Option<Message>) -> Result<(), Failure> {
        let ((), frontend) =
            self.with_run(message, |run| run.reconcile().and_then(|()| run.drive()))?;
        let (renderer, state) = (&frontend.renderer, self.state()?);
        let report = Report::of(&self.project.environment, self.run_id()?, &state, &*self.store)?;
        renderer.answer(&report);
        self.is_cut_short = report.reason != Some(Reason::Completed);
        // An answer that changed nothing speaks for itself, and the status line has its verdict.
        if self.is_cut_short || renderer.is_eventful() || !report.detail.as_str().is_empty() {
            self.ui.text(run_standing::of(&report, renderer.is_eventful()));
        }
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
