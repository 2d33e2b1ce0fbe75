//! Wires one run to whoever attends it, and drives it to its end.

use std::process::ExitCode;
use std::sync::Arc;

use probatum_agent::Stream;
use probatum_config::Config;
use probatum_core::{Cancel, Mode, Outcome, Waiver};
use probatum_exec::Sandbox;
use probatum_gate::{Approver, Catalogue, Gate, Journal, Observer, Run, RunError, Terms};
use probatum_store::Store;
use probatum_tools::{Program, Wrapped};

use crate::failure::Failure;
use crate::machine::Machine;
use crate::report::Report;
use crate::terms::{self, Task};
use crate::ui::Screen;
use crate::ui::approval::TerminalApprover;
use crate::{extensions, grants, setup, signals};

/// Who sees a run, answers its questions, and can interrupt it.
pub(crate) struct Audience {
    pub observer: Arc<dyn Observer>,
    pub approver: Box<dyn Approver>,
    pub cancel: Cancel,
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

    /// Adds the functions that the config has from `program`.
    pub(crate) fn calling(
        self,
        config: &Config,
        program: &Arc<dyn Program>,
    ) -> Result<Self, Failure> {
        Ok(Self { tools: extensions::add_functions(self.tools, config, program)?, ..self })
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

    /// Refuses a grant that cannot be given, a rule that cannot be enforced, and checks that have no sandbox to run in.
    pub(crate) fn require_sandbox(
        &self,
        machine: &Machine,
        config: &Config,
    ) -> Result<(), Failure> {
        grants::require(machine, config, &self.terms.withheld, &self.sandbox)?;
        setup::require_enforced_rules(&self.sandbox, &config.permissions)?;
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

    pub(crate) fn open(self, journal: Journal, cancel: Cancel) -> Result<Run, Failure> {
        Ok(Run::open(journal, self.terms, self.sandbox, cancel)?)
    }

    /// For a run that a server holds, and that no signal ends.
    pub(crate) fn host(
        mut self,
        journal: Journal,
        adjust: impl FnOnce(&mut Terms),
    ) -> Result<Run, Failure> {
        adjust(&mut self.terms);
        self.open(journal, Cancel::default())
    }

    /// Drives the run at this terminal.
    pub(crate) fn drive(
        self,
        journal: Journal,
        json: bool,
        driver: impl FnOnce(&Gate, Stream<'_>) -> Result<(), RunError>,
    ) -> Result<ExitCode, Failure> {
        let (screen, cancel) =
            (Arc::new(Screen::live(Arc::clone(journal.store()), json)), signals::abort()?);
        let approver =
            Box::new(TerminalApprover { screen: Arc::clone(&screen), cancel: cancel.clone() });
        let driver = |gate: &Gate| {
            let driven = driver(gate, &|streamed| screen.stream(streamed));
            screen.quieten();
            driven
        };
        let audience = Audience { observer: screen.clone(), approver, cancel };
        let outcome =
            self.drive_for(audience, journal, driver, |report| screen.conclude(report))?;
        Ok(outcome.exit_code().into())
    }

    pub(crate) fn drive_for(
        mut self,
        Audience { observer, approver, cancel }: Audience,
        journal: Journal,
        driver: impl FnOnce(&Gate) -> Result<(), RunError>,
        conclude: impl FnOnce(&Report<'_>),
    ) -> Result<Outcome, Failure> {
        let tools = std::mem::take(&mut self.tools);
        let gate = Gate::new(self.open(journal.observed_by(observer), cancel)?, tools, approver);
        let driven = driver(&gate);

        let run = gate.run();
        let report = Report::of(run.id(), &run.read(Clone::clone), run.content());
        if let Err(error) = driven {
            // The record could not take this ending, but whoever reads the output still gets one.
            if let Ok(report) = report {
                conclude(&report.failed_with(run.secrets().sanitise(&error.to_string())));
            }
            return Err(error.into());
        }
        let report = report?;
        conclude(&report);
        Ok(report.outcome.unwrap_or(Outcome::Failed))
    }
}
