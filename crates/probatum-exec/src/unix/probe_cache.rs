//! Caches the result of a probe that passed, until something changes that it could depend on.

use std::fs;
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use probatum_core::{Digest, Isolation};

/// A new kernel, or another security module, takes a new boot.
const BOOT: &str = "/proc/sys/kernel/random/boot_id";
const SETTINGS: [&str; 4] = [
    "/proc/self/attr/current",
    "/proc/sys/kernel/apparmor_restrict_unprivileged_userns",
    "/proc/sys/kernel/unprivileged_userns_clone",
    "/proc/sys/user/max_user_namespaces",
];
const NAMESPACES: [&str; 4] = ["user", "mnt", "net", "pid"];
const PRIVILEGE_FIELDS: [&str; 6] = ["Uid", "Gid", "Groups", "Cap", "NoNewPrivs", "Seccomp"];

/// The cache's file, which no command can write.
pub(crate) struct ProbeCache(pub Option<PathBuf>);

impl ProbeCache {
    /// `backend` names what is probed, and `programs` are those that it runs.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    pub(crate) fn get_or_probe<E>(
        &self,
        backend: &str,
        programs: &[&Path],
        probe: impl FnOnce() -> Result<Isolation, E>,
    ) -> Result<Isolation, E> {
        let Some(path) = &self.0 else { return probe() };
        let Some(key) = key(backend, programs) else { return probe() };
        let stored = fs::read(path).ok().and_then(|json| serde_json::from_slice(&json).ok());
        if let Some((_, isolation)) = stored.filter(|(of, _): &(Digest, Isolation)| *of == key) {
            return Ok(isolation);
        }
        let isolation = probe()?;
        let keep = || {
            let mut file = tempfile::NamedTempFile::new_in(path.parent()?).ok()?;
            file.write_all(&serde_json::to_vec(&(key, &isolation)).ok()?).ok()?;
            file.persist(path).ok()
        };
        // If the write fails, the next start is only slower.
        keep();
        Ok(isolation)
    }

    pub(crate) fn forget(&self) {
        self.0.iter().for_each(|path| drop(fs::remove_file(path)));
    }
}

fn key(backend: &str, programs: &[&Path]) -> Option<Digest> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let privileges =
        status.lines().filter(|line| PRIVILEGE_FIELDS.iter().any(|name| line.starts_with(name)));
    let stamp = |program: &&Path| {
        let file = program.metadata().ok()?;
        Some((file.dev(), file.ino(), file.ctime(), file.ctime_nsec()))
    };
    let surroundings = (
        backend,
        fs::read(BOOT).ok()?,
        SETTINGS.map(|path| fs::read(path).ok()),
        NAMESPACES.map(|name| fs::read_link(format!("/proc/self/ns/{name}")).ok()),
        Vec::from_iter(privileges),
        programs.iter().map(stamp).collect::<Option<Vec<_>>>()?,
    );
    Some(Digest::of(format!("{surroundings:?}")))
}
