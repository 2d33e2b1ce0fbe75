//! Loads the config, with the questions that only a terminal can put.

use probatum_config::{Config, ConfigError, Flags};
use probatum_runtime::{Failure, Project};

use crate::ui::ask;

/// Loads the config, and puts its two open questions to the person at the terminal, if there is one.
pub(crate) fn config(project: &Project, flags: &Flags) -> Result<Config, Failure> {
    let (loader, config) = (project.loader()?, trusted_config(project, flags)?);
    let offered = project.environment.providers_with_keys();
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
pub(crate) fn trusted_config(project: &Project, flags: &Flags) -> Result<Config, Failure> {
    let loader = project.loader()?;
    match loader.load(flags) {
        Err(ConfigError::Untrusted(file)) if ask::is_anyone_there() && ask::trust(&file) => {
            loader.trust(&file)?;
            Ok(loader.load(flags)?)
        }
        other => Ok(other?),
    }
}
