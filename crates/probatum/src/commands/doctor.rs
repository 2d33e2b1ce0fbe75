//! `probatum doctor`. It contacts no provider and runs no check.

use std::process::ExitCode;

use probatum_config::{CheckSource, Config, Flags};
use probatum_core::{
    Backend, CheckOrigin, Command, Enforcement, GrantTerms, Grants, Secrets, WriteCover,
};
use probatum_exec::Sandbox;
use serde::Serialize;
use serde_json::json;

use super::reports;
use crate::failure::Failure;
use crate::machine::Machine;
use crate::ui::text::{self, BAD, GOOD, WARY, name_of, paint};
use crate::{grants, setup};

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Health {
    Ok,
    Warning,
    /// A run would be refused, or could run no command.
    Error,
}

#[derive(Serialize)]
struct Finding {
    topic: &'static str,
    health: Health,
    summary: String,
    notes: Vec<String>,
}

impl Finding {
    fn of(topic: &'static str, found: Result<(Health, String), Failure>) -> Self {
        let (health, summary) =
            found.unwrap_or_else(|failure| (Health::Error, failure.to_string()));
        Self { topic, health, summary, notes: Vec::new() }
    }

    fn lines(&self) -> impl Iterator<Item = String> {
        let mark = match self.health {
            Health::Ok => paint(GOOD, "✓"),
            Health::Warning => paint(WARY, "!"),
            Health::Error => paint(BAD, "✗"),
        };
        let head = format!("{mark} {:9} {}", self.topic, text::line(&self.summary));
        [head].into_iter().chain(self.notes.iter().map(|it| format!("{:12}{}", "", text::line(it))))
    }
}

pub(super) fn doctor(machine: &Machine, flags: &Flags, json: bool) -> Result<ExitCode, Failure> {
    machine.forget_probe();
    let sandbox = machine.probe_sandbox()?;
    let config = machine.loader().and_then(|loader| Ok(loader.load(flags)?));
    let state = machine.require_workable_project().and_then(|()| machine.store());
    let mut findings = vec![Finding::of(
        "project",
        state.map(|store| {
            (
                Health::Ok,
                format!(
                    "{}, recorded in {}",
                    machine.project.display(),
                    store.directory().display()
                ),
            )
        }),
    )];
    match config {
        Ok(config) => {
            findings.extend([
                Finding::of("config", Ok(describe_config(&config))),
                Finding::of("provider", describe_provider(&config)),
                Finding::of("checks", describe_checks(machine, &config)),
                describe_sandbox(&sandbox, &config),
                describe_undo(&sandbox),
            ]);
            if let Err(failure) = setup::require_enforced_rules(&sandbox, &config.permissions) {
                findings.push(Finding::of("rules", Err(failure)));
            }
            if config.grants != Grants::default() {
                findings.push(Finding::of("grants", describe_grants(machine, &sandbox, &config)));
            }
        }
        Err(failure) => {
            findings.extend(
                (findings[0].summary != failure.to_string())
                    .then(|| Finding::of("config", Err(failure))),
            );
            findings.push(describe_sandbox(&sandbox, &Config::default()));
        }
    }

    let is_ready = findings.iter().all(|finding| finding.health != Health::Error);
    let report = json!({ "ready": is_ready, "findings": findings, "sandbox": sandbox.isolation() });
    let lines = || findings.iter().flat_map(Finding::lines).collect::<Vec<_>>().join("\n");
    reports::exit_code(reports::print(json, &report, lines), is_ready)
}

fn describe_config(config: &Config) -> (Health, String) {
    let files: Vec<_> = config.files.iter().map(|file| file.display().to_string()).collect();
    let source = if files.is_empty() { "no file".to_owned() } else { files.join(", then ") };
    (
        Health::Ok,
        format!(
            "{source}; mode {}, network {}",
            name_of(config.permissions.mode),
            name_of(config.permissions.network)
        ),
    )
}

fn describe_provider(config: &Config) -> Result<(Health, String), Failure> {
    let model = crate::crew::hire(config)?.default.model;
    let info = model.info();
    let mut summary = format!("{}/{}", info.provider, info.model);
    summary.extend(info.simulated.then_some(" (simulated)"));
    summary.extend(info.endpoint.iter().map(|endpoint| format!(" at {endpoint}")));
    summary
        .extend(info.key_variable.iter().map(|variable| format!(", with the key in {variable}")));
    summary
        .extend((!model.is_priced()).then_some("; its price is unknown (provider.price sets it)"));
    Ok((Health::Ok, summary))
}

fn describe_checks(machine: &Machine, config: &Config) -> Result<(Health, String), Failure> {
    let checks = setup::checks(machine, config);
    setup::require_programs(machine, &checks)?;
    if config.permissions.read_only {
        return Ok((Health::Ok, "none, since the run is read-only".to_owned()));
    }
    if checks.is_empty() {
        let why = match config.checks {
            CheckSource::Detect => "no test command was detected",
            CheckSource::Declared(_) => "the config names none",
            CheckSource::Waived => "waived",
        };
        return Ok((
            Health::Warning,
            format!("{why}, so no run can be proven; name one with --check, or under `checks`"),
        ));
    }
    let described = checks.into_iter().map(|check| {
        let origin = if check.origin == CheckOrigin::Detected { " (detected)" } else { "" };
        format!("`{}`{origin}", Command::Argv(check.command))
    });
    Ok((Health::Ok, described.collect::<Vec<_>>().join(", ")))
}

fn describe_grants(
    machine: &Machine,
    sandbox: &Sandbox,
    config: &Config,
) -> Result<(Health, String), Failure> {
    let key_variable = setup::model(config, &config.team.default)
        .ok()
        .and_then(|model| model.info().key_variable.clone());
    grants::require(machine, config, key_variable.as_slice(), sandbox)?;
    let terms = GrantTerms::of(&grants::resolve(machine, &config.grants), &Secrets::default());
    Ok((Health::Ok, terms.phrases().join(", ")))
}

fn describe_undo(sandbox: &Sandbox) -> Finding {
    if sandbox.isolation().writes == Some(WriteCover::Intercepted) {
        let summary = "each write of a command is seen, and what it replaces is kept first";
        return Finding::of("undo", Ok((Health::Ok, summary.to_owned())));
    }
    let summary = "writes cannot be intercepted here, so ignored files and git's are kept before each command";
    let notes = [
        "a file that you save while a command runs counts as that command's",
        "installed packages, and ignored files beyond 2 GiB, are safe from removal but not from a write in place",
    ];
    Finding {
        notes: notes.map(str::to_owned).into(),
        ..Finding::of("undo", Ok((Health::Warning, summary.to_owned())))
    }
}

fn describe_sandbox(sandbox: &Sandbox, config: &Config) -> Finding {
    let isolation = sandbox.isolation();
    let is_whole =
        isolation.protections.values().all(|enforcement| *enforcement == Enforcement::Enforced);
    let found = setup::require_commands(sandbox, config).map(|()| match isolation.backend {
        Backend::None => (
            Health::Warning,
            "none works here, and the config lets commands run unconfined".to_owned(),
        ),
        backend => (
            if is_whole { Health::Ok } else { Health::Warning },
            format!("{backend}, as probed just now:"),
        ),
    });
    let protections = isolation.protections.iter().filter(|_| isolation.backend != Backend::None);
    let notes = protections.map(|(protection, enforcement)| {
        format!("{:9} {}", name_of(enforcement), protection.describe())
    });
    Finding {
        notes: notes.chain(sandbox.notes().iter().cloned()).collect(),
        ..Finding::of("sandbox", found)
    }
}
