//! The projects' package caches. They can be filled again, so they go before any run does.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use probatum_core::RunId;

use super::files::{bytes_below, remove};
use crate::locks::{TURNS, name_of_project};
use crate::{Store, StoreError};

const PACKAGES: &str = "packages";

pub(super) struct PackageCacheUse {
    name: String,
    bytes: u64,
    /// The runs of the cache's project.
    runs: Vec<RunId>,
}

/// What a collection does with the caches.
pub(super) struct CachePlan {
    pub to_remove: Vec<PackageCacheUse>,
    pub bytes_after: u64,
}

impl Store {
    /// Where the commands of `project` keep the packages that they fetch. It need not exist.
    pub fn package_directory(&self, project: &Path) -> PathBuf {
        self.directory().join(PACKAGES).join(name_of_project(project))
    }

    pub(super) fn cache_bytes(&self) -> u64 {
        bytes_below(&self.directory().join(PACKAGES))
    }

    /// A cache goes with its project's last run. Beyond `room`, so do the largest of those that no held run needs.
    pub(super) fn plan_caches(&self, gone: &[RunId], room: u64) -> Result<CachePlan, StoreError> {
        let mut runs_of: HashMap<String, Vec<RunId>> = HashMap::new();
        for run in self.begun_runs()?.into_iter().filter(|run| !gone.contains(run)) {
            runs_of.entry(name_of_project(&self.project_of(run)?)).or_default().push(run);
        }
        let entries = fs::read_dir(self.directory().join(PACKAGES)).into_iter().flatten().flatten();
        let mut caches = Vec::from_iter(entries.filter_map(|entry| {
            let name = entry.file_name().into_string().ok()?;
            let runs = runs_of.remove(&name).unwrap_or_default();
            Some(PackageCacheUse { bytes: bytes_below(&entry.path()), name, runs })
        }));
        caches.sort_by_key(|cache| (!cache.runs.is_empty(), u64::MAX - cache.bytes));

        let bytes_after = caches.iter().map(|cache| cache.bytes).sum();
        let mut plan = CachePlan { to_remove: Vec::new(), bytes_after };
        for cache in caches {
            let is_due = cache.runs.is_empty() || plan.bytes_after > room && cache.bytes > 0;
            if is_due && !cache.runs.iter().any(|&run| self.is_held(run)) {
                plan.bytes_after -= cache.bytes;
                plan.to_remove.push(cache);
            }
        }
        Ok(plan)
    }

    /// Returns how many caches were removed.
    pub(super) fn collect_caches(&self, room: u64) -> Result<usize, StoreError> {
        let to_remove = self.plan_caches(&[], room)?.to_remove;
        to_remove.iter().map(|cache| self.remove_cache(cache).map(usize::from)).sum()
    }

    /// Returns whether the cache was removed. It stays if a run of its project has started since the plan.
    fn remove_cache(
        &self,
        PackageCacheUse { name, .. }: &PackageCacheUse,
    ) -> Result<bool, StoreError> {
        let path = self.directory().join(PACKAGES).join(name);
        let aside = path.with_extension("removed");
        // A directory that a killed collection had already renamed belongs to no project.
        if path != aside {
            let turn = self.lock_file(&self.directory().join(TURNS), name)?;
            if turn.try_lock().is_err() || self.has_live_run(name)? {
                return Ok(false);
            }
            if aside.exists() {
                remove(aside.clone())?;
            }
            fs::rename(&path, &aside).map_err(|source| StoreError::Unremovable { path, source })?;
        }
        if aside.exists() { remove(aside).map(|()| true) } else { Ok(false) }
    }

    fn has_live_run(&self, project: &str) -> Result<bool, StoreError> {
        for run in self.begun_runs()?.into_iter().filter(|&run| self.is_owned(run)) {
            if name_of_project(&self.project_of(run)?) == project {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
