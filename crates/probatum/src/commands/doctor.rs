//! `probatum doctor`. It contacts no provider, and runs the checks only when it is asked to.

use std::process::ExitCode;

use probatum_config::{CheckSource, Config, Flags};
use probatum_core::{
    Backend, CheckOrigin, Enforcement, Grants, Network, Permissions, RecordedGrants, Secrets,
    WriteTracking,
};
use probatum_exec::Sandbox;
use probatum_model::{Trial, try_model};
use probatum_render::text::{self, BAD, GOOD, WARY, name_of, paint};
use probatum_runtime::{Failure, Project, TriedCheck, grants, preflight};
use serde::Serialize;
use serde_json::json;

use super::reports;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Health {
    Ok,
    Warning,
    /// A run would be refused, or could run no command.
    Error,
}

#[derive(Serialize)]
struct TopicDiagnosis {
    topic: &'static str,
    health: Health,
    summary: String,
    notes: Vec<String>,
}

impl TopicDiagnosis {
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

pub(super) fn doctor(
    project: &Project,
    flags: &Flags,
    [runs_checks, is_live]: [bool; 2],
    json: bool,
) -> Result<ExitCode, Failure> {
    project.forget_probe();
    let sandbox = project.probe_sandbox();
    let config = project.loader().and_then(|loader| Ok(loader.load(flags)?));
    let mut findings = vec![TopicDiagnosis::of("project", describe_project(project))];
    match config {
        Ok(config) => {
            findings.extend([
                TopicDiagnosis::of("config", Ok(describe_config(&config))),
                describe_provider(project, &config)
                    .unwrap_or_else(|it| TopicDiagnosis::of("provider", Err(it))),
                TopicDiagnosis::of("checks", describe_checks(project, &config)),
                describe_sandbox(&sandbox, &config),
                describe_undo(&sandbox),
            ]);
            if let Err(failure) = preflight::require_enforced_rules(&sandbox, &config.permissions) {
                findings.push(TopicDiagnosis::of("rules", Err(failure)));
            }
            if grants::resolve(project, &config) != Grants::default()
                || config.grants != Grants::default()
            {
                let grants = describe_grants(project, &sandbox, &config);
                findings.push(TopicDiagnosis::of("grants", grants));
            }
            findings.extend(offer_hosts(project, &sandbox, &config));
            if is_live
                && findings.iter().all(|it| it.topic != "provider" || it.health == Health::Ok)
            {
                findings.push(TopicDiagnosis::of("live", describe_live(project, &config)));
            }
            if runs_checks && !preflight::checks(project, &config).is_empty() {
                match project.try_checks(&config, crate::signals::abort()?) {
                    Ok(tried) => findings.extend(tried.iter().map(describe_tried)),
                    Err(failure) => findings.push(TopicDiagnosis::of("tried", Err(failure))),
                }
            }
        }
        Err(failure) => {
            if findings[0].summary != failure.to_string() {
                findings.push(TopicDiagnosis::of("config", Err(failure)));
            }
            findings.push(describe_sandbox(&sandbox, &Config::default()));
        }
    }

    let is_ready = findings.iter().all(|finding| finding.health != Health::Error);
    let report = json!({ "ready": is_ready, "findings": findings, "sandbox": sandbox.isolation() });
    let lines = || findings.iter().flat_map(TopicDiagnosis::lines).collect::<Vec<_>>().join("\n");
    reports::exit_code(reports::print(json, &report, lines), is_ready)
}

fn describe_project(project: &Project) -> Result<(Health, String), Failure> {
    project.require_workable_project()?;
    let state = project.store()?.directory();
    Ok((Health::Ok, format!("{}, recorded in {}", project.root.display(), state.display())))
}

fn describe_config(config: &Config) -> (Health, String) {
    let files: Vec<_> = config.files.iter().map(|file| file.display().to_string()).collect();
    let source = if files.is_empty() { "no file".to_owned() } else { files.join(", then ") };
    let (mode, network) = (name_of(config.permissions.mode), name_of(config.permissions.network));
    (Health::Ok, format!("{source}; mode {mode}, network {network}"))
}

fn describe_provider(project: &Project, config: &Config) -> Result<TopicDiagnosis, Failure> {
    preflight::require_safe_token_command(project, config)?;
    let model = preflight::agents(&project.environment, config)?.default.model;
    let info = model.info();
    let mut summary = format!("{}/{}", info.provider, info.model);
    summary.extend(info.simulated.then_some(" (simulated)"));
    summary.extend(info.endpoint.iter().map(|endpoint| format!(" at {endpoint}")));
    summary.extend(info.key_variable.iter().map(|name| format!(", with the key in {name}")));
    let unpriced = "; its price is unknown (provider.price sets it)";
    summary.extend((!model.is_priced()).then_some(unpriced));
    Ok(TopicDiagnosis {
        notes: info.notes.clone(),
        ..TopicDiagnosis::of("provider", Ok((Health::Ok, summary)))
    })
}

fn describe_live(project: &Project, config: &Config) -> Result<(Health, String), Failure> {
    const SMALLEST_USEFUL_WINDOW: u64 = 16_000;
    let (model, cancel) =
        (preflight::agents(&project.environment, config)?.default.model, crate::signals::abort()?);
    if model.info().simulated {
        return Ok((
            Health::Warning,
            "a script was named, so there is no provider to ask".to_owned(),
        ));
    }
    let Trial { reply, has_called_tool } = try_model(&*model, &cancel).map_err(Failure::usage)?;
    let window = model.served_window(&cancel).unwrap_or(model.info().context_window);
    let (health, finding) = match () {
        () if !has_called_tool => (
            Health::Error,
            "answered, but made no tool call; choose a model that can, and turn on its server's parsing of them",
        ),
        () if window < SMALLEST_USEFUL_WINDOW => {
            (Health::Warning, "made a tool call, but needs a larger context for real work")
        }
        () if reply.usage.is_none() => (
            Health::Warning,
            "made a tool call, but reports no usage, so no limit on tokens or cost can be kept",
        ),
        () => (Health::Ok, "answered with a tool call"),
    };
    Ok((health, format!("the model {finding}. Its window is {window} tokens")))
}

fn describe_checks(project: &Project, config: &Config) -> Result<(Health, String), Failure> {
    let checks = preflight::checks(project, config);
    preflight::require_programs(project, &checks)?;
    preflight::require_installed(project, &checks, &config.permissions)?;
    if config.permissions.read_only {
        return Ok((Health::Ok, "none, since the run is read-only".to_owned()));
    }
    if checks.is_empty() {
        let why = match config.checks {
            CheckSource::Detect => "no test command was detected",
            CheckSource::Declared(_) => "the config names none",
            CheckSource::Waived => "waived",
        };
        let advice = "name one with --check, or under `checks`";
        return Ok((Health::Warning, format!("{why}, so no run can be proven; {advice}")));
    }
    let described = checks.into_iter().map(|check| {
        let origin = if check.origin == CheckOrigin::Detected { " (detected)" } else { "" };
        super::init::describe(&check) + origin
    });
    Ok((Health::Ok, described.collect::<Vec<_>>().join(", ")))
}

fn describe_grants(
    project: &Project,
    sandbox: &Sandbox,
    config: &Config,
) -> Result<(Health, String), Failure> {
    let agent = &config.team.default;
    let model = preflight::model(&project.environment, probatum_model::connect, config, agent);
    let key_variable = model.ok().and_then(|model| model.info().key_variable.clone());
    grants::require(project, config, key_variable.as_slice(), sandbox)?;
    let terms = RecordedGrants::of(&grants::resolve(project, config), &Secrets::default());
    Ok((Health::Ok, terms.phrases().join(", ")))
}

fn describe_tried(TriedCheck { terms, result, output }: &TriedCheck) -> TopicDiagnosis {
    const MOST_LINES: usize = 10;
    let Some(result) = result else {
        return TopicDiagnosis::of(
            "tried",
            Ok((Health::Error, format!("`{}` did not run", terms.command))),
        );
    };
    let tests = result.tests.as_ref().map_or("no test was named".to_owned(), ToString::to_string);
    let (health, said) = match &result.cannot_start {
        Some(cause) => {
            (Health::Error, format!("cannot start, which is a fault of the set-up: {cause}"))
        }
        None if result.ok => {
            (Health::Ok, format!("passes ({tests}) in {}", text::duration(result.duration_ms)))
        }
        None => (Health::Warning, format!("starts, and fails on the files as they are ({tests})")),
    };
    let lines = Vec::from_iter(output.lines().filter(|_| !result.ok).map(str::to_owned));
    TopicDiagnosis {
        notes: lines[lines.len().saturating_sub(MOST_LINES)..].to_vec(),
        ..TopicDiagnosis::of(
            "tried",
            Ok((health, format!("{}: `{}` {said}", terms.name, terms.command))),
        )
    }
}

fn offer_hosts(project: &Project, sandbox: &Sandbox, config: &Config) -> Option<TopicDiagnosis> {
    let Permissions { network, hosts: allowed, .. } = &config.permissions;
    (*network == Network::Ask && sandbox.can_limit_hosts()).then_some(())?;
    let mut hosts = project.package_hosts(&preflight::checks(project, config), sandbox);
    hosts.retain(|host| !allowed.iter().any(|allowed| allowed.includes(host)));
    let flags = Vec::from_iter(hosts.iter().map(|host| format!("--allow-host {host}"))).join(" ");
    let summary = format!(
        "to let a run fetch packages without asking, pass {flags}, or list them under permissions.hosts"
    );
    (!hosts.is_empty()).then(|| TopicDiagnosis::of("hosts", Ok((Health::Ok, summary))))
}

fn describe_undo(sandbox: &Sandbox) -> TopicDiagnosis {
    if sandbox.isolation().writes == Some(WriteTracking::Intercepted) {
        let summary = "each write of a command is seen, and what it replaces is kept first";
        return TopicDiagnosis::of("undo", Ok((Health::Ok, summary.to_owned())));
    }
    let summary = "writes cannot be intercepted here, so ignored files and git's are kept before each command";
    let notes = [
        "a file that you save while a command runs counts as that command's",
        "installed packages, and ignored files beyond 2 GiB, are safe from removal but not from a write in place",
    ];
    TopicDiagnosis {
        notes: notes.map(str::to_owned).into(),
        ..TopicDiagnosis::of("undo", Ok((Health::Warning, summary.to_owned())))
    }
}

fn describe_sandbox(sandbox: &Sandbox, config: &Config) -> TopicDiagnosis {
    let isolation = sandbox.isolation();
    let is_whole =
        isolation.protections.values().all(|enforcement| *enforcement == Enforcement::Enforced);
    let health = if is_whole { Health::Ok } else { Health::Warning };
    let unconfined = "none works here, and the config lets commands run unconfined";
    let found = preflight::require_commands(sandbox, config).map(|()| match isolation.backend {
        Backend::None => (Health::Warning, unconfined.to_owned()),
        backend => (health, format!("{backend}, as probed just now:")),
    });
    let protections = isolation.protections.iter().filter(|_| isolation.backend != Backend::None);
    let notes = protections.map(|(protection, enforcement)| {
        format!("{:9} {}", name_of(enforcement), protection.describe())
    });
    TopicDiagnosis {
        notes: notes.chain(sandbox.notes().iter().cloned()).collect(),
        ..TopicDiagnosis::of("sandbox", found)
    }
}
