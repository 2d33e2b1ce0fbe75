//! Wires one run to this terminal, and drives it to its end.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::thread;

use probatum_config::{CheckSource, Config, FILE_NAME};
use probatum_core::{Cancel, Driver, Interrupt, Outcome, Policy, Waiver};
use probatum_exec::Sandbox;
use probatum_gate::{Gate, Run, Terms};
use probatum_model::Model;
use probatum_store::Store;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::failure::Failure;
use crate::machine::{self, Machine};
use crate::report::Report;
use crate::setup;
use crate::ui::Screen;
use crate::ui::approval::TerminalApprover;

pub(crate) fn run(
    machine: &Machine,
    config: &Config,
    model: &dyn Model,
    prompt: String,
    json: bool,
) -> Result<ExitCode, Failure> {
    let (store, mut sandbox) = (Arc::new(machine.store()?), machine.probe_sandbox()?);
    let terms = terms(machine, config, model, prompt, &store, &sandbox)?;
    if !terms.checks.is_empty() {
        setup::require_commands(&sandbox, config)?;
    }
    if terms.waivers.contains(&Waiver::NoSandbox) {
        sandbox = sandbox.waive();
    }

    let cancel = abort_on_signals()?;
    let screen = Arc::new(Screen::live(Arc::clone(&store), json));
    let approver = TerminalApprover::new(Arc::clone(&screen), cancel.clone(), &sandbox);
    let run = Run::start(terms, store, sandbox, screen.clone(), cancel)?;
    let gate = Gate::new(run, probatum_tools::catalogue(), Box::new(approver));
    let driven = probatum_agent::drive(&gate, model, &|streamed| screen.stream(streamed));
    screen.quieten();
    driven?;

    let run = gate.run();
    let report = Report::of(run.id(), &run.read(Clone::clone), run.content())?;
    screen.conclude(&report);
    Ok(report.outcome.unwrap_or(Outcome::Failed).exit_code().into())
}

fn terms(
    machine: &Machine,
    config: &Config,
    model: &dyn Model,
    prompt: String,
    store: &Store,
    sandbox: &Sandbox,
) -> Result<Terms, Failure> {
    let info = model.info();
    let withheld = Vec::from_iter(info.key_variable.clone());
    let secrets = machine::secrets(&withheld);
    let mut private = probatum_exec::credential_stores(&machine::host()?);
    private.push(store.directory().to_owned());
    let mut protected = config.files.clone();
    protected.push(machine.project.join(FILE_NAME));
    let waivers = [
        (config.checks == CheckSource::Waived, Waiver::NoCheck),
        (setup::is_sandbox_waived(sandbox, config), Waiver::NoSandbox),
    ];
    Ok(Terms {
        prompt,
        config: serde_json::to_string(config).map_err(Failure::usage)?,
        driver: Driver {
            provider: secrets.sanitise(&info.provider),
            model: secrets.sanitise(&info.model),
            endpoint: info.endpoint.as_deref().map(|endpoint| secrets.sanitise(endpoint)),
            simulated: info.simulated,
        },
        policy: Policy {
            permissions: config.permissions.clone(),
            project: machine.project.clone(),
            private: resolved(private),
            protected: resolved(protected),
        },
        limits: config.limits,
        profile: config.profile,
        checks: setup::checks(machine, config)?,
        outputs: config.outputs.iter().map(|path| path.to_string_lossy().into_owned()).collect(),
        waivers: waivers
            .into_iter()
            .filter_map(|(given, waiver)| given.then_some(waiver))
            .collect(),
        secrets,
        withheld,
        temp_root: machine.temp_root(),
        user_ignores: ignore::gitignore::gitconfig_excludes_path(),
    })
}

/// Policy judges a link's target, so that is what must be listed, beside the name.
fn resolved(mut paths: Vec<PathBuf>) -> Vec<PathBuf> {
    paths.extend(paths.iter().filter_map(|path| path.canonicalize().ok()).collect::<Vec<_>>());
    paths.sort();
    paths.dedup();
    paths
}

/// The first signal ends the run in good order. A second Ctrl-C is from someone who will not wait for that.
fn abort_on_signals() -> Result<Cancel, Failure> {
    let cancel = Cancel::default();
    let (mut signals, raised) = (Signals::new([SIGINT, SIGTERM, SIGHUP])?, cancel.clone());
    thread::spawn(move || {
        for signal in &mut signals {
            if signal == SIGINT && raised.raised().is_some() {
                std::process::exit(Outcome::Aborted.exit_code().into());
            }
            raised.raise(Interrupt::Aborted);
        }
    });
    Ok(cancel)
}
