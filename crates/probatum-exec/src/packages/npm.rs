//! npm's cache and settings for a project.

mod cache;

use std::io;
use std::path::{Path, PathBuf};

use probatum_core::is_secret_name;

use super::seed::CacheSeeder;
use super::{AccessBuilder, manifests};
use crate::HostEnvironment;
use crate::git::{key_values, read_settings};
use crate::host::{holds_login, without_url_logins};

const TOOL: &str = "npm";
/// The files that list the packages that a project needs.
const LISTS: [&str; 3] = [manifests::NPM, "package-lock.json", "npm-shrinkwrap.json"];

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
    if builder.is_offline() {
        builder.set("npm_config_offline", "true");
    }
    builder.set("npm_config_logs_dir", builder.spec.confinement.temp.join(".npm-logs"));

    let users = users_cache(builder.host, &settings);
    if let Some(users) = users.as_ref().filter(|users| builder.is_open(users)) {
        builder.set("npm_config_cache", users);
        return Ok(());
    }
    let ours = builder.writable(TOOL)?;
    builder.set("npm_config_cache", &ours);
    let users = users.filter(|_| builder.uses(TOOL, manifests::NPM, &[TOOL, "npx"]));
    users.map_or(Ok(()), |users| seed(builder, &users, &ours))
}

fn users_cache(host: &HostEnvironment, settings: &str) -> Option<PathBuf> {
    let set = || pairs(settings).filter(|&(key, _)| key == "cache").map(|(_, value)| value).last();
    let named = Path::new(variable(host, "npm_config_cache").or_else(set).unwrap_or("~/.npm"));
    match named.strip_prefix("~") {
        Ok(below) => Some(host.home.as_ref()?.join(below)),
        Err(_) => Some(named.to_owned()),
    }
}

fn seed(builder: &mut AccessBuilder<'_>, users: &Path, ours: &Path) -> io::Result<()> {
    let link = builder.borrow(TOOL, users)?;
    let mut lists: Vec<_> =
        LISTS.iter().flat_map(|name| builder.manifests.named(name, &builder.spec.cwd)).collect();
    lists.sort();
    lists.dedup();
    // Everything that npm caches passes through this directory.
    let watched = [&lists[..], &[users.join("_cacache/tmp")]].concat();
    builder.seed_on_change(TOOL, &watched, || cache::seed(&CacheSeeder::new(ours, link)?, &lists));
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
