//! Settles what a run would use, and refuses what is bound to fail. `run` and `doctor` ask the same questions.

use std::path::{Path, PathBuf};

use probatum_config::{CheckSource, Config};
use probatum_core::{
    AgentSettings, Check, Enforcement, Network, Permissions, Place, Policy, Protection,
    ProviderSettings, Skill, Team,
};
use probatum_exec::{CommandAdmission, Sandbox, StartError};
use probatum_model::{Env, KNOWN_PROVIDERS, KnownProvider, Model, SetupError};

use crate::failure::Failure;
use crate::project::Project;
use crate::{Agents, ConfiguredAgent, Environment};

pub type Connect = fn(&ProviderSettings, Env<'_>) -> Result<Box<dyn Model>, SetupError>;

pub fn model(
    environment: &Environment,
    connect: Connect,
    config: &Config,
    agent: &AgentSettings,
) -> Result<Box<dyn Model>, Failure> {
    let settings =
        agent.provider(config.provider.as_ref().ok_or_else(|| no_provider(environment))?);
    let model = connect(&settings, &|name| environment.variable(name))?;
    if config.limits.max_cost_usd.is_some() && !model.is_priced() {
        return Err(Failure::usage(format!(
            "the price of {} is unknown, so a cost limit cannot be kept; set provider.price, or drop the limit",
            model.info().model
        )));
    }
    Ok(model)
}

const SHELL_PUNCTUATION: [char; 13] =
    [' ', '\t', '\n', '"', '\'', '`', ';', '&', '|', '<', '(', ')', '='];

/// The command has the user's own rights, so the model must be unable to change what it runs.
pub fn require_safe_token_command(project: &Project, config: &Config) -> Result<(), Failure> {
    let providers = config.provider.iter().chain(&config.challenger);
    for words in providers.filter_map(|it| it.token_command.as_ref()) {
        let program = words.first().and_then(|name| project.programs().find(name));
        // A word may be a script for a shell.
        let parts = words.iter().skip(1).flat_map(|word| word.split(SHELL_PUNCTUATION));
        let home = project.environment.host.home.clone().unwrap_or_default();
        let named = words.iter().skip(1).map(String::as_str).chain(parts).map(|part| {
            let in_home = ["~/", "$HOME/", "${HOME}/"].iter().find_map(|it| part.strip_prefix(it));
            in_home.map_or_else(|| Path::new("/").join(part), |below| home.join(below))
        });
        let is_own = |path: &PathBuf| {
            path.starts_with(&project.root)
                || path.canonicalize().is_ok_and(|it| it.starts_with(&project.root))
        };
        if let Some(path) = program.into_iter().chain(named).find(is_own) {
            return Err(Failure::usage(format!(
                "provider.tokenCommand runs outside the sandbox, so it cannot use {}, which the model could change; move that out of the project",
                path.display()
            )));
        }
    }
    Ok(())
}

/// A variable can move a provider, so a resume from another shell could send the run's key and history elsewhere.
pub(crate) fn require_same_host(
    config: &Config,
    model: &probatum_model::ModelInfo,
    recorded: &probatum_core::Driver,
) -> Result<(), Failure> {
    let is_named = config.provider.as_ref().is_some_and(|it| it.base_url.is_some());
    let host = |url: Option<&str>| Some(url?.split('/').nth(2)?.to_owned());
    let before = host(recorded.endpoint.as_ref().map(|it| it.as_str()));
    match before.zip(host(model.endpoint.as_deref())) {
        Some((before, now))
            if before != now && !is_named && recorded.provider.as_str() == model.provider =>
        {
            Err(Failure::usage(format!(
                "this run's requests went to {before}, and your variables would now send them to {now}; set those as they were, or name the address with --base-url"
            )))
        }
        _ => Ok(()),
    }
}

/// The config's agents, with their models.
pub fn agents(environment: &Environment, config: &Config) -> Result<Agents, Failure> {
    let connect = |agent: &AgentSettings| {
        Ok(ConfiguredAgent::new(agent, model(environment, probatum_model::connect, config, agent)?))
    };
    let (team, flow) = (&config.team, config.team.flow.clone());
    let others = team.working().skip(1).map(connect).collect::<Result<_, Failure>>()?;
    let challenger = config.challenge.then(|| {
        let own = Config {
            provider: config.challenger.clone().or(config.provider.clone()),
            ..config.clone()
        };
        let agent = AgentSettings {
            name: ConfiguredAgent::CHALLENGER.to_owned(),
            ..Team::default().default
        };
        Ok::<_, Failure>(ConfiguredAgent::new(
            &agent,
            model(environment, probatum_model::connect, &own, &agent)?,
        ))
    });
    Ok(Agents {
        default: connect(&team.default)?,
        others,
        flow,
        challenger: challenger.transpose()?,
    })
}

fn no_provider(environment: &Environment) -> Failure {
    let flag = |known: &&KnownProvider| {
        format!("--model {}/{}", known.id, known.default_model.unwrap_or("MODEL"))
    };
    let flags: Vec<_> = environment.providers_with_keys().iter().map(flag).collect();
    if !flags.is_empty() {
        return Failure::usage(format!(
            "no provider has been chosen to see your code; pass {}",
            flags.join(" or ")
        ));
    }
    let usual: Vec<_> = KNOWN_PROVIDERS
        .iter()
        .filter(|known| known.default_model.is_some())
        .flat_map(|known| known.key_variables.first().copied())
        .collect();
    Failure::usage(format!(
        "no provider key is set. Set one of {}, or name a local model, as in --model ollama/qwen3. `probatum demo` needs neither",
        usual.join(", ")
    ))
}

pub fn checks(project: &Project, config: &Config) -> Vec<Check> {
    match &config.checks {
        CheckSource::Detect => project.detect_checks(),
        CheckSource::Declared(checks) => {
            let word =
                |word: &String| project.relocate(word.as_ref()).to_string_lossy().into_owned();
            let relocated = |check: &Check| Check {
                command: check.command.iter().map(word).collect(),
                ..check.clone()
            };
            checks.iter().map(relocated).collect()
        }
        CheckSource::Waived => Vec::new(),
    }
}

pub fn require_programs(project: &Project, checks: &[Check]) -> Result<(), Failure> {
    Ok(checks.iter().try_for_each(|check| project.programs().require(check))?)
}

/// For checks whose programs exist. A run that can reach a registry may install what they lack by itself.
pub fn require_installed(
    project: &Project,
    checks: &[Check],
    permissions: &Permissions,
) -> Result<(), Failure> {
    let can_install = permissions.network == Network::Allow || !permissions.hosts.is_empty();
    Ok(checks
        .iter()
        .filter(|_| !can_install)
        .try_for_each(|check| project.programs().require_installed(check))?)
}

/// Gives each agent that has all tools and names no skills those that the project and the user keep for any agent.
/// Returns why some are left out.
pub fn add_usual_skills(project: &Project, policy: &Policy, agents: &mut Agents) -> Vec<String> {
    let levels =
        project.root.ancestors().position(|above| above.join(".git").exists()).unwrap_or(0);
    let directories =
        project.root.ancestors().take(levels + 1).chain(project.environment.host.home.as_deref());
    let (mut skills, notes) = probatum_config::discover_skills(directories);
    skills.retain(|skill| {
        let file = skill.folder.join(Skill::FILE_NAME);
        let inside = file.strip_prefix(&project.root).map(|path| Place::Inside(path.into()));
        !policy.conceals(&inside.unwrap_or(Place::Outside(file.clone())))
            && !project.root.starts_with(&skill.folder)
    });
    for ConfiguredAgent { settings, .. } in agents.others.iter_mut().chain([&mut agents.default]) {
        if settings.tools.is_none() && settings.skills.is_empty() && !settings.names_skills {
            settings.skills.clone_from(&skills);
        }
    }
    notes
}

/// Whether commands would run unconfined.
pub fn is_sandbox_waived(sandbox: &Sandbox, config: &Config) -> bool {
    sandbox.admission(&config.permissions) == CommandAdmission::Unconfined
}

pub fn require_commands(sandbox: &Sandbox, config: &Config) -> Result<(), Failure> {
    let is_closed = sandbox.admission(&config.permissions) == CommandAdmission::Refused;
    if is_closed { Err(Failure::usage(StartError::NoSandbox)) } else { Ok(()) }
}

/// A deny rule on paths that only the file tools kept would be no rule, since any command could read the file.
pub fn require_enforced_rules(sandbox: &Sandbox, permissions: &Permissions) -> Result<(), Failure> {
    let protection = sandbox.isolation().protections.get(&Protection::ProtectedProjectFiles);
    let runs_commands = sandbox.admission(permissions) != CommandAdmission::Refused;
    if !permissions.has_denied_paths()
        || !runs_commands
        || protection == Some(&Enforcement::Enforced)
    {
        return Ok(());
    }
    Err(Failure::usage(
        "permissions.deny names paths, and this machine cannot keep commands from them. Install \
         bubblewrap, or remove those rules; `probatum doctor` says what the sandbox lacks",
    ))
}
