//! Settles what a run would use, and refuses what is bound to fail. `run` and `doctor` ask the same questions.

use probatum_config::{CheckSource, Config, ConfigError, Flags, Loader};
use probatum_core::{AgentSettings, Check, Enforcement, Permissions, Protection, ProviderSettings};
use probatum_exec::{Admission, Sandbox, StartError};
use probatum_model::{Env, KNOWN_PROVIDERS, KnownProvider, Model, SetupError};

use crate::failure::Failure;
use crate::machine::{self, Machine};
use crate::ui::ask;

/// Loads the config, and puts its two open questions to the person at the terminal, if there is one.
pub(crate) fn config(loader: &Loader, flags: &Flags) -> Result<Config, Failure> {
    let config = trusted_config(loader, flags)?;
    let offered = providers_with_keys();
    if config.provider.is_none()
        && ask::is_anyone_there()
        && let Some(chosen) = ask::provider(&offered)
    {
        loader.remember_provider(chosen.id)?;
        return Ok(loader.load(flags)?);
    }
    Ok(config)
}

/// For a run that needs no provider.
pub(crate) fn trusted_config(loader: &Loader, flags: &Flags) -> Result<Config, Failure> {
    match loader.load(flags) {
        Err(ConfigError::Untrusted(file)) if ask::is_anyone_there() && ask::trust(&file) => {
            loader.trust(&file)?;
            Ok(loader.load(flags)?)
        }
        other => Ok(other?),
    }
}

fn providers_with_keys() -> Vec<&'static KnownProvider> {
    let is_set = |name: &&str| machine::variable(name).is_some_and(|key| !key.trim().is_empty());
    KNOWN_PROVIDERS.iter().filter(|known| known.key_variables.iter().any(is_set)).collect()
}

pub(crate) type Connect = fn(&ProviderSettings, Env<'_>) -> Result<Box<dyn Model>, SetupError>;

pub(crate) fn model(config: &Config, agent: &AgentSettings) -> Result<Box<dyn Model>, Failure> {
    model_by(probatum_model::connect, config, agent)
}

pub(crate) fn model_by(
    connect: Connect,
    config: &Config,
    agent: &AgentSettings,
) -> Result<Box<dyn Model>, Failure> {
    let settings = agent.provider(config.provider.as_ref().ok_or_else(no_provider)?);
    let model = connect(&settings, &machine::variable)?;
    if config.limits.max_cost_usd.is_some() && !model.is_priced() {
        return Err(Failure::usage(format!(
            "the price of {} is unknown, so a cost limit cannot be kept; set provider.price, or drop the limit",
            model.info().model
        )));
    }
    Ok(model)
}

fn no_provider() -> Failure {
    let flag = |known: &&KnownProvider| {
        format!("--model {}/{}", known.id, known.default_model.unwrap_or("MODEL"))
    };
    let flags: Vec<_> = providers_with_keys().iter().map(flag).collect();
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

pub(crate) fn checks(machine: &Machine, config: &Config) -> Vec<Check> {
    match &config.checks {
        CheckSource::Detect => probatum_checks::detect(machine.programs()).into_iter().collect(),
        CheckSource::Declared(checks) => {
            let word =
                |word: &String| machine.relocate(word.as_ref()).to_string_lossy().into_owned();
            let relocated = |check: &Check| Check {
                command: check.command.iter().map(word).collect(),
                ..check.clone()
            };
            checks.iter().map(relocated).collect()
        }
        CheckSource::Waived => Vec::new(),
    }
}

pub(crate) fn require_programs(machine: &Machine, checks: &[Check]) -> Result<(), Failure> {
    Ok(checks.iter().try_for_each(|check| machine.programs().require(check))?)
}

/// Whether commands would run unconfined.
pub(crate) fn is_sandbox_waived(sandbox: &Sandbox, config: &Config) -> bool {
    sandbox.admission(&config.permissions) == Admission::Unconfined
}

pub(crate) fn require_commands(sandbox: &Sandbox, config: &Config) -> Result<(), Failure> {
    let is_closed = sandbox.admission(&config.permissions) == Admission::Refused;
    if is_closed { Err(Failure::usage(StartError::NoSandbox)) } else { Ok(()) }
}

/// A deny rule on paths that only the file tools kept would be no rule, since any command could read the file.
pub(crate) fn require_enforced_rules(
    sandbox: &Sandbox,
    permissions: &Permissions,
) -> Result<(), Failure> {
    let protection = sandbox.isolation().protections.get(&Protection::ProtectedProjectFiles);
    let runs_commands = sandbox.admission(permissions) != Admission::Refused;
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
