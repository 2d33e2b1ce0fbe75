//! Opens a tool's settings, without their logins.

use std::path::{Path, PathBuf};

use probatum_core::without_logins;

use super::ReadableHome;
use crate::HostEnvironment;
use crate::git::read_settings;
use crate::host::LOGIN_KEYS;

const MOST_GIT_FILES: usize = 64;
/// The keys whose value is a file or a directory that git reads.
const READ_BY_GIT: [&str; 6] = [
    "allowedsignersfile",
    "attributesfile",
    "excludesfile",
    "hookspath",
    "template",
    "templatedir",
];

/// Returns the file's text.
pub(super) fn add(parts: &mut ReadableHome, file: &Path) -> Option<String> {
    let real = parts.follow(file)?;
    let text = read_settings(&real)?;
    let is_login = |line: &&str| LOGIN_KEYS.iter().any(|key| line.contains(key));
    let harmless = String::from_iter(text.split_inclusive('\n').filter(|line| !is_login(line)));
    match without_logins(&harmless) {
        harmless if harmless == text => drop(parts.open(&real)),
        harmless => drop(parts.without_logins.insert(real, harmless)),
    }
    Some(text)
}

/// Opens git's settings, and what they and the configs among `protected` name.
pub(super) fn add_git(parts: &mut ReadableHome, host: &HostEnvironment, protected: &[PathBuf]) {
    let mut pending = host.git_configs();
    for config in protected.iter().filter(|path| path.ends_with("config")) {
        let text = read_settings(config).unwrap_or_default();
        pending.extend(add_named_by(parts, config, &text));
        let objects = config.with_file_name("objects");
        let alternates = read_settings(&objects.join("info/alternates")).unwrap_or_default();
        for borrowed in alternates.lines().map(|line| objects.join(line)) {
            if borrowed.canonicalize().is_ok_and(|real| real.ends_with("objects")) {
                parts.open(&borrowed);
            }
        }
    }
    for _ in 0..MOST_GIT_FILES {
        let Some(config) = pending.pop() else { break };
        let text = add(parts, &config).unwrap_or_default();
        pending.extend(add_named_by(parts, &config, &text));
    }
}

/// Returns the files that `config` includes.
fn add_named_by(parts: &mut ReadableHome, config: &Path, text: &str) -> Vec<PathBuf> {
    let (mut included, mut is_including) = (Vec::new(), false);
    for line in text.lines().map(str::trim) {
        if line.starts_with('[') {
            is_including = line.to_ascii_lowercase().starts_with("[include");
        }
        let setting = line.strip_prefix('[').map_or(Some(line), |it| Some(it.rsplit_once(']')?.1));
        let Some((key, value)) = setting.and_then(|it| it.split_once('=')) else { continue };
        let value = value.split([';', '#']).next().unwrap_or(value).trim().trim_matches('"');
        let key = key.trim().to_ascii_lowercase();
        if key == "path" && is_including {
            included.push(parts.expand(config.parent().unwrap_or(config), value));
        } else if READ_BY_GIT.contains(&&*key) {
            parts.open(&parts.expand(Path::new(""), value));
        }
    }
    included
}
