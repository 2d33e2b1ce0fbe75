//! Snapshots a project. Tools are never trusted to report what they changed.

mod blend;
mod changes;
mod coverage;
mod graft;
mod listing;
mod replica;
mod scan;

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

pub use blend::blend;
pub use changes::{Change, changes, changes_by_anyone, changes_by_others};
pub(crate) use changes::{Net, net};
use coverage::Coverage;
pub use graft::graft;
pub(crate) use listing::Name;
pub use listing::{Entry, Kind};
use probatum_core::{Body, Cancel, Content, RunState, Snapshot};
pub use replica::replicate;
use scan::{Folder, Walk};

use crate::{Workspace, os};

/// How far a scan trusts file times, and whose the new files are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scan {
    /// Hashes only the files whose stamps have changed.
    Quick,
    /// Also hashes every file that changed during the run: a write through a mapping can leave a stamp as it was.
    Thorough,
    /// As `Thorough`, with nothing but a check having run since the last scan, up to this moment or now.
    AfterCheck { until: Option<SystemTime> },
}

/// Follows one project's tree through one run.
pub struct Tracker {
    coverage: Coverage,
    began: SystemTime,
    walked: SystemTime,
    backdated: BTreeSet<PathBuf>,
    left_out: Vec<PathBuf>,
    repositories: Vec<PathBuf>,
    first: Option<Folder>,
    latest: Option<Folder>,
}

impl Tracker {
    /// Fixes the ignore rules as they are now. `user_ignores` is git's global excludes file.
    pub fn new(workspace: &Workspace, user_ignores: Option<&Path>) -> Self {
        Self::with(Coverage::survey(workspace.root(), user_ignores))
    }

    /// Goes by the rules that [`Self::store_coverage`] kept, here or on another machine.
    pub fn under(workspace: &Workspace, rules: &[u8]) -> io::Result<Self> {
        Coverage::parse(workspace.root(), rules).map(Self::with)
    }

    fn with(coverage: Coverage) -> Self {
        Self {
            began: SystemTime::now(),
            walked: SystemTime::now(),
            backdated: BTreeSet::new(),
            left_out: Vec::new(),
            repositories: Vec::new(),
            coverage,
            first: None,
            latest: None,
        }
    }

    /// Goes on from a run's last snapshot, under the rules that it fixed. `None` if it has none.
    pub fn recall(
        workspace: &Workspace,
        state: &RunState,
        content: &dyn Content,
    ) -> io::Result<Option<Self>> {
        let Some(coverage) = state.timeline.coverage else { return Ok(None) };
        let load = |snapshot: Option<Snapshot>| {
            snapshot.map(|snapshot| Folder::load(snapshot, content)).transpose()
        };
        let time = |ms: i64| SystemTime::UNIX_EPOCH + Duration::from_millis(ms.unsigned_abs());
        Ok(Some(Self {
            coverage: Coverage::load(workspace.root(), coverage, content)?,
            began: time(state.started_ms),
            walked: time(state.latest_ms),
            backdated: BTreeSet::new(),
            left_out: Vec::new(),
            repositories: Vec::new(),
            first: load(state.timeline.first)?,
            latest: load(state.timeline.latest)?,
        }))
    }

    /// Hashes the project and keeps whatever content is new. Once `cancel` is raised, a file that is too large to
    /// keep is not read either.
    pub fn scan(
        &mut self,
        workspace: &Workspace,
        content: &dyn Content,
        scan: Scan,
        cancel: &Cancel,
    ) -> io::Result<Snapshot> {
        let mut walk = Walk {
            coverage: &mut self.coverage,
            content,
            first: self.first.as_ref(),
            scan,
            now: SystemTime::now(),
            began: self.began,
            previous_walk: self.walked,
            left_out: Vec::new(),
            repositories: Vec::new(),
            backdated: &mut self.backdated,
            cancel,
        };
        let root = walk.root(&workspace.dir, self.latest.as_ref())?;
        (self.walked, self.left_out) = (walk.now, walk.left_out);
        self.repositories = walk.repositories;
        self.first.get_or_insert_with(|| root.clone());
        Ok(self.latest.insert(root).snapshot())
    }

    /// Makes sure that a file which a tool is about to write is covered. Returns whether it was not.
    pub fn cover(&mut self, path: &Path) -> bool {
        !self.coverage.covers(path) && self.coverage.pin(path)
    }

    /// Covers `path` and all below it for good, even if a check makes it. Returns whether that is news.
    pub fn pin(&mut self, path: &Path) -> bool {
        self.coverage.pin(path)
    }

    /// Leaves a file out for as long as it is as the last scan found it, unless it is pinned.
    pub fn pass_over(&mut self, path: &Path) {
        if let Some(entry) = self.entry(path) {
            self.coverage.credit_check(path, entry.sha256);
        }
    }

    /// The files that a check made, and that the last scan found with other content.
    pub fn remade(&self) -> Vec<PathBuf> {
        let made = self.coverage.paths_made_by_checks();
        made.filter(|path| self.entry(path).is_some()).map(Path::to_owned).collect()
    }

    /// Keeps the rules that say which files the tree covers.
    pub fn store_coverage(&self, content: &dyn Content) -> io::Result<Body> {
        content.put(&serde_json::to_vec(&self.coverage)?)
    }

    /// Some of the topmost paths that were passed over, at the start or by the last scan: ignored files, caches, and
    /// what only a check made.
    pub fn left_out(&self) -> BTreeSet<PathBuf> {
        self.coverage.left_out.iter().map(|name| &name.0).chain(&self.left_out).cloned().collect()
    }

    /// Where the last scan came upon what may be a git repository. It names none in an ignored directory.
    pub fn repositories(&self) -> &[PathBuf] {
        &self.repositories
    }

    /// What the last scan found at `path`.
    pub fn entry(&self, path: &Path) -> Option<Entry> {
        self.latest.as_ref()?.entry(path)
    }

    /// The files that the last scan found, as far as they are `wanted`.
    pub fn files(&self, wanted: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
        let mut found = Vec::new();
        if let Some(root) = &self.latest {
            root.visit_files(Path::new(""), &mut |path| {
                found.extend(wanted(&path).then_some(path))
            });
        }
        found
    }

    /// Gives the present time to each file that was replaced by one with an older time. Cargo and make go by
    /// times, and would take what they built from the other content for fresh.
    pub fn touch_backdated(&mut self, workspace: &Workspace) {
        for path in std::mem::take(&mut self.backdated) {
            // It may be gone, or a link.
            os::touch(&workspace.dir, &path).ok();
        }
    }
}
