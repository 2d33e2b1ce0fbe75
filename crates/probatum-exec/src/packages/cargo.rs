//! Cargo's home holds programs and settings beside its caches, and commands must not change those.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::{AccessBuilder, ReplacedEntries, set_link};

const LOCKS: [&str; 2] = [".package-cache", ".package-cache-mutate"];
const SETTINGS: [&str; 2] = ["config", "config.toml"];

/// Makes only `caches` and the locks writable. Returns the path that commands have for the home.
pub(super) fn lay_out(
    builder: &mut AccessBuilder<'_>,
    caches: &[&'static str],
    [users, ours]: [&Path; 2],
) -> io::Result<PathBuf> {
    caches.iter().try_for_each(|cache| fs::create_dir_all(ours.join(cache)))?;
    for lock in LOCKS.map(|lock| ours.join(lock)).iter().filter(|lock| !lock.exists()) {
        File::create(lock)?;
    }
    let entries = [caches, &LOCKS].concat();
    // A dependency's path is part of its fingerprint, so under another home all of `target` would be built again.
    if let Some(real) = builder.visible(users).filter(|_| builder.backend.can_mount) {
        builder.access.overlay = Some(ReplacedEntries { users: real, ours: ours.into(), entries });
        return Ok(users.to_owned());
    }
    link_settings(users, ours, &builder.spec.confinement.project)?;
    builder.access.writable.extend(entries.iter().map(|entry| ours.join(entry)));
    builder.access.readable.push(ours.to_owned());
    Ok(ours.to_owned())
}

/// Links the settings, since a copy would duplicate any token in them.
fn link_settings(users: &Path, ours: &Path, project: &Path) -> io::Result<()> {
    // Cargo reads the settings above a project in any case, and would add a second copy's lists to them.
    let real = users.canonicalize().ok();
    let is_read_anyway =
        project.ancestors().any(|dir| dir.join(".cargo").canonicalize().ok() == real);
    for name in SETTINGS {
        let target = Some(users.join(name)).filter(|file| file.exists() && !is_read_anyway);
        set_link(&ours.join(name), target.as_deref())?;
    }
    set_link(&ours.join("bin"), Some(&users.join("bin")))
}
