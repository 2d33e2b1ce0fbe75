//! Does what the person asks, through what the commands use. The run is held for one job at a time, so `approve`,
//! `undo` and `export` work on it from another terminal in between.

mod checkpoints;
mod ending;
mod runs;

use std::sync::Arc;
use std::sync::mpsc::Receiver;

use probatum_agent::{Crew, Stream};
use probatum_config::{Config, Flags};
use probatum_core::{Cancel, Finding, Limits, Mode, Reason, RunId, RunState, Stop};
use probatum_gate::{Catalogue, Gate, Journal, Message, Run, RunError};
use probatum_store::Store;
use serde_json::json;

use super::mentions::Files;
use super::person::Person;
use super::slash::Command;
use super::status::Status;
use super::teller::Teller;
use super::{Job, News, Outbox, Wire};
use crate::crew;
use crate::failure::Failure;
use crate::machine::Machine;
use crate::recorded::Recorded;
use crate::report::{Pending, Report};
use crate::session::Session;
use crate::terms::Task;
use crate::ui::pending;
use crate::ui::text::{self, BAD, FAINT, name_of, paint};

pub(super) struct Desk {
    machine: Machine,
    store: Arc<Store>,
    config: Config,
    /// Those of the command line, and what `/model` and `/permission` have made of them.
    flags: Flags,
    /// How much more a spent budget is given.
    allowance: Limits,
    /// They outlast a message, as do the servers behind them.
    tools: Catalogue,
    status: Status,
    wire: Wire,
    outbox: Outbox,
    /// Of the job at hand.
    cancel: Cancel,
    is_cut_short: bool,
}

impl Desk {
    pub(super) fn open(
        machine: Machine,
        config: Config,
        flags: Flags,
        wire: Wire,
        outbox: Outbox,
    ) -> Result<Self, Failure> {
        let mut desk = Self {
            store: Arc::new(machine.store()?),
            machine,
            config: Config::default(),
            flags,
            allowance: config.limits,
            tools: Catalogue::default(),
            status: Status::default(),
            wire,
            outbox,
            cancel: Cancel::default(),
            is_cut_short: false,
        };
        desk.adopt(config)?;
        Ok(desk)
    }

    pub(super) fn serve(mut self, jobs: &Receiver<(Job, Cancel)>) {
        for (job, cancel) in jobs {
            (self.cancel, self.is_cut_short) = (cancel, false);
            if let Err(failure) = self.perform(job) {
                let cause = text::block(&failure.to_string());
                self.wire.text(format!("{} {cause}", paint(BAD, "✗")));
                self.is_cut_short = true;
            }
            self.wire.send(News::Status(self.status.clone()));
            self.wire.send(News::Done { is_cut_short: self.is_cut_short });
        }
    }

    fn perform(&mut self, job: Job) -> Result<(), Failure> {
        let command = match job {
            Job::Send(message) => return self.converse(Some(message)),
            Job::Command(command) => command,
        };
        match command {
            Command::Status => self.show_status(),
            Command::Diff(since) => self.diff(since),
            Command::Checkpoints => self.list_checkpoints(),
            Command::Restore { target, skip_conflicts } => self.restore(&target, skip_conflicts),
            Command::Check => self.check(),
            Command::Model(model) => self.amend(model, None),
            Command::Permission(mode) => self.amend(None, mode),
            Command::Compact => self.compact(),
            Command::Resume(Some(name)) => self.take_up(&name),
            Command::Resume(None) => self.go_on(),
        }
    }

    /// Works under `config` from now on, unless that is bound to fail.
    fn adopt(&mut self, config: Config) -> Result<(), Failure> {
        let crew = crew::hire(&config)?;
        let task = Task::for_model(String::new(), Vec::new(), &*crew.default.model);
        let session = Session::prepare(&self.machine, &config, task, &self.store)?;
        session.require_checks(&self.machine, &config)?;
        let session = session.extended(&self.machine, &config, &|warning| self.aside(warning))?;
        let (terms, _, tools) = session.into_parts();
        self.wire.send(News::Files(Files::under(&terms)?.into()));
        (self.tools, self.allowance) = (tools, config.limits);
        self.settle_on(config, &crew);
        Ok(())
    }

    fn settle_on(&mut self, config: Config, crew: &Crew) {
        let model = crew.default.model.info();
        self.status = Status {
            model: format!("{}/{}", model.provider, model.model),
            is_simulated: model.simulated,
            window: model.context_window,
            mode: config.permissions.mode,
            is_read_only: config.permissions.read_only,
            run: self.status.run,
        };
        self.config = config;
        self.wire.send(News::Status(self.status.clone()));
    }

    /// As the flags of a resume do.
    fn amend(&mut self, model: Option<String>, mode: Option<Mode>) -> Result<(), Failure> {
        let flags = Flags { model, mode, ..Flags::default() };
        let config = self.machine.loader()?.amend(self.config.clone(), &flags)?;
        let crew = crew::hire(&config)?;
        self.flags.mode = mode.or(self.flags.mode);
        if flags.model.is_some() {
            self.flags.model = flags.model;
            self.flags.base_url = config.provider.as_ref().and_then(|it| it.base_url.clone());
        }
        self.settle_on(config, &crew);
        let (model, mode) = (&self.status.model, self.status.mode);
        self.aside(&format!("{model}, in mode {}: {}", name_of(mode), ending::freedom(mode)));
        Ok(())
    }

    fn aside(&self, aside: &str) {
        self.wire.text(paint(FAINT, format!("· {}", text::line(aside))));
    }

    fn run_id(&self) -> Result<RunId, Failure> {
        let run = self.status.run.map(|run| run.id);
        run.ok_or_else(|| Failure::usage("there is no run yet; send a message, or /resume one"))
    }

    fn state(&self) -> Result<RunState, Failure> {
        Ok(self.store.state(self.run_id()?)?)
    }

    fn person(&self) -> Person {
        let (wire, cancel) = (self.wire.clone(), self.cancel.clone());
        Person { wire, outbox: Arc::clone(&self.outbox), cancel }
    }

    /// Holds the run, or a new one for a first message, while `work` goes through its gate.
    fn with_gate<T>(
        &mut self,
        message: Option<Message>,
        work: impl FnOnce(&Gate, &Crew, Stream<'_>) -> Result<T, Failure>,
    ) -> Result<(T, Arc<Teller>), Failure> {
        let (first, images) = message.map(|it| (it.text, it.images)).unzip();
        let (journal, prompt) = match (self.status.run, first) {
            (None, Some(prompt)) => (None, prompt),
            _ => {
                let recorded = Recorded::open(&self.machine, &self.run_id()?.to_string())?;
                self.config.checks = recorded.config.checks;
                (Some(recorded.journal), recorded.task.prompt)
            }
        };
        let crew = crew::hire(&self.config)?;
        let task = Task::for_model(prompt, images.unwrap_or_default(), &*crew.default.model);
        let session = Session::prepare(&self.machine, &self.config, task, &self.store)?;
        session.require_sandbox(&self.machine, &self.config)?;
        let journal = match journal {
            Some(journal) => journal,
            None => {
                let run = self.store.create_run(&self.machine.project)?;
                Journal::open(Arc::clone(&self.store), run)?
            }
        };

        let teller = Arc::new(Teller::new(&self.wire, journal.store(), self.status.clone(), true));
        let (terms, sandbox, _) = session.into_parts();
        let run =
            Run::open(journal.observed_by(teller.clone()), terms, sandbox, self.cancel.clone())?;
        let gate = Gate::new(run, self.tools.clone(), Box::new(self.person()));
        let crew = crew::equip(crew, gate.catalogue());
        let worked = work(&gate, &crew, &|streamed| teller.stream(streamed));
        self.status = teller.status();
        Ok((worked?, teller))
    }

    fn converse(&mut self, message: Option<Message>) -> Result<(), Failure> {
        let (is_new, person) = (self.status.run.is_none(), self.person());
        let text = message.as_ref().map(|message| message.text.clone());
        let ((), teller) = self.with_gate(message, |gate, crew, stream| {
            if is_new {
                return Ok(probatum_agent::start(gate, crew, stream)?);
            }
            reconcile(gate.run(), &person)?;
            Ok(probatum_agent::resume(gate, crew, text.as_deref(), stream)?)
        })?;
        let report = Report::of(self.run_id()?, &self.state()?, &*self.store)?;
        teller.answer(&report);
        self.is_cut_short = report.reason != Some(Reason::Completed);
        // An answer that changed nothing speaks for itself, and the status line has its verdict.
        if self.is_cut_short || teller.is_eventful() || !report.detail.as_str().is_empty() {
            self.wire.text(ending::of(&report, teller.is_eventful()));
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
                self.aside("this run has finished; a message gives it more to do");
                return self.list_runs();
            }
            Some(ending) => {
                ending::renew(&mut self.config.limits, &self.allowance, &state.spent, ending.reason)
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
        self.with_gate(None, |gate, _, _| {
            let (run, summary) = (gate.run(), gate.run().content().get_text(ending.text)?);
            let was_judged =
                matches!(ending.reason, Reason::Completed | Reason::Refuted | Reason::Unproven);
            if gate.call("run_checks", json!({}), None)?["ok"] == true && was_judged {
                gate.call("finish", json!({ "summary": summary }), None)?;
            }
            let stop = match run.cancel().raised() {
                Some(cause) => cause.into(),
                None if was_judged => Stop::new(Reason::Completed, ""),
                None => Stop::new(ending.reason, &ending.detail),
            };
            if run.read(|state| state.ending.is_none()) {
                run.close(stop, &summary)?;
            }
            Ok(())
        })?;
        let report = Report::of(self.run_id()?, &self.state()?, &*self.store)?;
        self.wire.text(ending::of(&report, true));
        Ok(())
    }

    fn compact(&mut self) -> Result<(), Failure> {
        let (is_shorter, _) =
            self.with_gate(None, |gate, crew, _| Ok(probatum_agent::compact(gate, crew)?))?;
        if !is_shorter {
            self.aside("the history is as short as a summary would be");
        }
        Ok(())
    }

    fn show_status(&self) -> Result<(), Failure> {
        let state = self.status.run.map(|_| self.state()).transpose()?;
        let terms = ending::terms(&self.status, &self.machine, &self.config, state.as_ref());
        self.wire.text(terms);
        if let Some(state) = state {
            self.wire.text(ending::of(&Report::of(self.run_id()?, &state, &*self.store)?, true));
        }
        Ok(())
    }
}

/// Has the person say what became of each call that was cut short. Nothing can run before that.
fn reconcile(run: &Run, person: &Person) -> Result<(), RunError> {
    if run.owed_pause().is_none() {
        return Ok(());
    }
    for waiting in Report::of(run.id(), &run.read(Clone::clone), run.content())?.pending {
        let Pending::UnknownEffect { call_id, .. } = waiting else { continue };
        let finding = match person.confirm(&pending::describe(&waiting), "Did it take effect?") {
            Some(true) => Finding::Committed,
            Some(false) => Finding::NotRun,
            None => return Err(RunError::Interrupted),
        };
        run.journal().reconcile(call_id, finding)?;
    }
    Ok(())
}
