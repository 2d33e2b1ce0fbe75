//! npm's settings, without their logins.

use std::io;
use std::path::PathBuf;

use probatum_core::is_secret_name;

use super::AccessBuilder;
use crate::HostEnvironment;
use crate::git::{key_values, read_settings};
use crate::host::{holds_login, without_url_logins};

/// The user's own settings. They need not exist.
pub(crate) fn settings_file(host: &HostEnvironment) -> Option<PathBuf> {
    let named = variable(host, "npm_config_userconfig").map(PathBuf::from);
    named.or_else(|| Some(host.home.as_ref()?.join(".npmrc")))
}

/// npm takes a variable in any case.
fn variable<'a>(host: &'a HostEnvironment, name: &str) -> Option<&'a str> {
    let (_, value) = host.env.iter().find(|(key, _)| key.eq_ignore_ascii_case(name))?;
    value.to_str().filter(|value| !value.is_empty())
}

pub(super) fn provide(builder: &mut AccessBuilder<'_>) -> io::Result<()> {
    let settings =
        settings_file(builder.host).and_then(|file| read_settings(&file)).unwrap_or_default();
    if holds_login(&settings) {
        provide_settings(builder, &settings)?;
    }
    // npm would write a login in this address into its cache.
    if let Some(registry) = variable(builder.host, "npm_config_registry") {
        builder.set("npm_config_registry", &*without_url_logins(registry));
    }
    builder.set("npm_config_logs_dir", builder.spec.confinement.temp.join(".npm-logs"));
    Ok(())
}

/// Settings with a login are hidden, and without the rest of them npm would ask the wrong registry.
fn provide_settings(builder: &mut AccessBuilder<'_>, settings: &str) -> io::Result<()> {
    let granted = &builder.spec.confinement.grants.env;
    let is_harmless = |&(key, value): &(&str, &str)| {
        let named = value.strip_prefix("${").and_then(|rest| rest.strip_suffix('}'));
        !key.rsplit(':').next().is_some_and(is_secret_name)
            || granted.iter().any(|name| Some(&**name) == named)
    };
    let lines = pairs(settings).filter(is_harmless);
    let text: String = lines.map(|(key, value)| format!("{key}=\"{value}\"\n")).collect();
    let file = builder.settings_file(&without_url_logins(&text))?;
    builder.access.readable.push(file.clone());
    builder.set("npm_config_userconfig", file);
    Ok(())
}

/// Each setting, without comments: an old token is often kept in one.
fn pairs(settings: &str) -> impl Iterator<Item = (&str, &str)> {
    let pairs = key_values(settings.trim_start_matches('\u{feff}'));
    pairs.filter(|(key, _)| !key.starts_with(['#', ';'])).map(|(key, value)| {
        let quoted = value.strip_prefix(['"', '\'']).and_then(|it| it.split(['"', '\'']).next());
        (key, quoted.or(value.split(['#', ';']).next()).unwrap_or(value).trim())
    })
}
