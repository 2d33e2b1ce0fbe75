//! Cargo's home for a project.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::seed::CacheSeeder;
use super::{AccessBuilder, ReplacedEntries, entries, manifests, set_link};

const TOOL: &str = "cargo";
const CACHES: [&str; 2] = ["registry", "git"];
const LOCKS: [&str; 2] = [".package-cache", ".package-cache-mutate"];
const SETTINGS: [&str; 2] = ["config", "config.toml"];
/// Each holds a directory for a registry or a repository, whose time changes when the user fetches or cleans.
const GROUPS: [&str; 5] =
    ["registry/index", "registry/cache", "registry/src", "git/db", "git/checkouts"];

pub(super) fn provide(builder: &mut AccessBuilder<'_>, can_mount: bool) -> io::Result<()> {
    if !builder.uses(TOOL, manifests::CARGO, &[TOOL]) {
        return Ok(());
    }
    if builder.is_offline() {
        builder.set("CARGO_NET_OFFLINE", "true");
    }
    let Some(users) = builder.host.place("CARGO_HOME", ".cargo") else { return Ok(()) };
    if CACHES.iter().any(|cache| builder.is_open(&users.join(cache))) {
        return Ok(());
    }
    let ours = builder.dir.join(TOOL);
    CACHES.iter().try_for_each(|cache| fs::create_dir_all(ours.join(cache)))?;
    for lock in LOCKS.map(|lock| ours.join(lock)).iter().filter(|lock| !lock.exists()) {
        File::create(lock)?;
    }
    seed(builder, &users, &ours)?;

    let entries = [CACHES, LOCKS].concat();
    // A dependency's path is part of its fingerprint, so under another home all of `target` would be built again.
    if let Some(users) = builder.visible(&users).filter(|_| can_mount) {
        builder.access.overlay = Some(ReplacedEntries { users, ours, entries });
        return Ok(());
    }
    link_settings(&users, &ours, &builder.spec.confinement.project)?;
    builder.access.writable.extend(entries.iter().map(|entry| ours.join(entry)));
    builder.access.readable.push(ours.clone());
    builder.set("CARGO_HOME", ours);
    Ok(())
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

fn seed(builder: &mut AccessBuilder<'_>, users: &Path, ours: &Path) -> io::Result<()> {
    let registry = builder.borrow("cargo-registry", &users.join("registry"))?;
    let git = builder.borrow("cargo-git", &users.join("git"))?;
    let watched: Vec<PathBuf> = GROUPS.iter().flat_map(|it| entries(&users.join(it))).collect();
    builder.seed_on_change(TOOL, &watched, || {
        seed_registries(&CacheSeeder::new(&ours.join("registry"), registry)?)?;
        seed_repositories(&CacheSeeder::new(&ours.join("git"), git)?)
    });
    Ok(())
}

fn seed_registries(seed: &CacheSeeder) -> io::Result<()> {
    seed.link_all("cache".as_ref(), Path::is_file)?;
    seed.link_all("src".as_ref(), is_unpacked)?;
    for index in seed.list("index".as_ref()) {
        seed.files(&index).try_for_each(|file| seed.copy(&file))?;
        seed.repository(&index.join(".git"))?;
    }
    Ok(())
}

fn seed_repositories(seed: &CacheSeeder) -> io::Result<()> {
    seed.list("db".as_ref()).try_for_each(|repository| seed.repository(&repository))?;
    seed.link_all("checkouts".as_ref(), is_unpacked)
}

fn is_unpacked(dir: &Path) -> bool {
    dir.join(".cargo-ok").exists()
}
