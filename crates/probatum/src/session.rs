//! Wires one run to this terminal, and drives it to its end.

use std::process::ExitCode;
use std::sync::Arc;
use std::thread;

use probatum_agent::{Crew, Stream};
use probatum_config::Config;
use probatum_core::{Cancel, Interrupt, Mode, Outcome, Waiver};
use probatum_exec::Sandbox;
use probatum_gate::{Catalogue, Gate, Journal, Run, RunError, Terms};

use probatum_store::Store;
use probatum_tools::Wrapped;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::failure::Failure;
use crate::machine::Machine;
use crate::report::Report;
use crate::terms::{self, Task};
use crate::ui::Screen;
use crate::ui::approval::TerminalApprover;
use crate::{crew, extensions, grants, setup};

pub(crate) fn start(
    machine: &Machine,
    config: &Config,
    crew: Crew,
    task: Task,
    in_worktree: bool,
    json: bool,
) -> Result<ExitCode, Failure> {
    let store = Arc::new(machine.store()?);
    let mut session = Session::prepare(machine, config, task.clone(), &store)?;
    session.require_checks(machine, config)?;
    // A server has to start in the directory that the run works in.
    if !in_worktree {
        session = session.extended(machine, config, &extensions::on_stderr)?;
    }
    let run = store.create_run(&machine.project)?;
    let journal = Journal::open(store, run)?;
    if in_worktree {
        let (machine, config) = crate::worktree::enter(machine, config, &journal)?;
        session = Session::prepare(&machine, &config, task, journal.store())?.extended(
            &machine,
            &config,
            &extensions::on_stderr,
        )?;
    }
    session.drive(journal, json, |gate, stream| {
        probatum_agent::start(gate, &crew::equip(crew, gate.catalogue()), stream)
    })
}

/// All that a run needs, before anything of it is on record.
pub(crate) struct Session {
    terms: Terms,
    sandbox: Sandbox,
    tools: Catalogue,
}

impl Session {
    pub(crate) fn prepare(
        machine: &Machine,
        config: &Config,
        task: Task,
        store: &Store,
    ) -> Result<Self, Failure> {
        let mut sandbox = machine.probe_sandbox()?;
        let terms = terms::of(machine, config, task, store, &sandbox)?;
        if terms.waivers.contains(&Waiver::NoSandbox) {
            sandbox = sandbox.waive();
        }
        Ok(Self { terms, sandbox, tools: probatum_tools::catalogue() })
    }

    /// Adds the config's own tools, which starts its MCP servers.
    pub(crate) fn extended(
        self,
        machine: &Machine,
        config: &Config,
        warn: &dyn Fn(&str),
    ) -> Result<Self, Failure> {
        Ok(Self { tools: extensions::add(self.tools, machine, config, &self.terms, warn)?, ..self })
    }

    /// Has `command` do the work. Naming it approved it, and the detected check with it.
    pub(crate) fn wrapping(mut self, command: Wrapped, exposes_key: bool) -> Self {
        self.terms.policy.permissions.mode = Mode::Full;
        self.terms.waivers.extend(exposes_key.then_some(Waiver::KeyExposed));
        Self { tools: probatum_tools::wrapping(command), ..self }
    }

    /// Refuses a new run whose checks could not start.
    pub(crate) fn require_checks(&self, machine: &Machine, config: &Config) -> Result<(), Failure> {
        setup::require_programs(machine, &self.terms.checks)?;
        self.require_sandbox(machine, config)
    }

    /// Refuses a grant that cannot be given, and checks that have no sandbox to run in.
    pub(crate) fn require_sandbox(
        &self,
        machine: &Machine,
        config: &Config,
    ) -> Result<(), Failure> {
        grants::require(machine, config, &self.terms.withheld, &self.sandbox)?;
        if self.terms.checks.is_empty() {
            Ok(())
        } else {
            setup::require_commands(&self.sandbox, config)
        }
    }

    /// For a front end that has its own screen and its own way to interrupt.
    pub(crate) fn into_parts(self) -> (Terms, Sandbox, Catalogue) {
        (self.terms, self.sandbox, self.tools)
    }

    pub(crate) fn open(self, journal: Journal) -> Result<Run, Failure> {
        Ok(Run::open(journal, self.terms, self.sandbox, abort_on_signals()?)?)
    }

    /// For a run that a server holds, and that no signal ends.
    pub(crate) fn host(
        mut self,
        journal: Journal,
        adjust: impl FnOnce(&mut Terms),
    ) -> Result<Run, Failure> {
        adjust(&mut self.terms);
        Ok(Run::open(journal, self.terms, self.sandbox, Cancel::default())?)
    }

    pub(crate) fn drive(
        mut self,
        journal: Journal,
        json: bool,
        driver: impl FnOnce(&Gate, Stream<'_>) -> Result<(), RunError>,
    ) -> Result<ExitCode, Failure> {
        let screen = Arc::new(Screen::live(Arc::clone(journal.store()), json));
        let tools = std::mem::take(&mut self.tools);
        let run = self.open(journal.observed_by(screen.clone()))?;
        let approver =
            TerminalApprover { screen: Arc::clone(&screen), cancel: run.cancel().clone() };
        let gate = Gate::new(run, tools, Box::new(approver));
        let driven = driver(&gate, &|streamed| screen.stream(streamed));
        screen.quieten();

        let run = gate.run();
        let report = Report::of(run.id(), &run.read(Clone::clone), run.content());
        if let Err(error) = driven {
            // The record could not take this ending, but whoever reads the output still gets one.
            if let Ok(report) = report {
                screen.conclude(&report.failed_with(run.secrets().sanitise(&error.to_string())));
            }
            return Err(error.into());
        }
        let report = report?;
        screen.conclude(&report);
        Ok(report.outcome.unwrap_or(Outcome::Failed).exit_code().into())
    }
}

/// The first signal ends the run in good order. A second Ctrl-C is from someone who will not wait for that.
pub(crate) fn abort_on_signals() -> Result<Cancel, Failure> {
    on_signals(Interrupt::Aborted)
}

pub(crate) fn on_signals(cause: Interrupt) -> Result<Cancel, Failure> {
    let cancel = Cancel::default();
    let (mut signals, raised) = (Signals::new([SIGINT, SIGTERM, SIGHUP])?, cancel.clone());
    thread::spawn(move || {
        for signal in &mut signals {
            if signal == SIGINT && raised.raised().is_some() {
                std::process::exit(Outcome::Aborted.exit_code().into());
            }
            raised.raise(cause);
        }
    });
    Ok(cancel)
}
