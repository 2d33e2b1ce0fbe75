//! Snapshots a project. Tools are never trusted to report what they changed.

mod changes;
mod coverage;
mod listing;
mod scan;

use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

pub use changes::{Change, changes};
use coverage::Coverage;
pub(crate) use listing::Name;
pub use listing::{Entry, Kind};
use probatum_core::{Body, Content, Snapshot};
use scan::{Folder, Walk};

use crate::Workspace;

/// How far a scan trusts file times, and whose the new files are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scan {
    /// Hashes only the files whose stamps have changed.
    Quick,
    /// Also hashes every file that changed during the run: a write through a mapping can leave a stamp as it was.
    Thorough,
    /// As `Thorough`, with nothing but a check having run since the last scan.
    AfterCheck,
}

/// Follows one project's tree through one run.
pub struct Tracker {
    coverage: Coverage,
    began: SystemTime,
    first: Option<Folder>,
    latest: Option<Folder>,
}

impl Tracker {
    /// Fixes the ignore rules as they are now. `user_ignores` is git's global excludes file.
    pub fn new(workspace: &Workspace, user_ignores: Option<&Path>) -> Self {
        Self {
            began: SystemTime::now(),
            coverage: Coverage::survey(workspace.root(), user_ignores),
            first: None,
            latest: None,
        }
    }

    /// Hashes the project and keeps whatever content is new.
    pub fn scan(
        &mut self,
        workspace: &Workspace,
        content: &dyn Content,
        scan: Scan,
    ) -> io::Result<Snapshot> {
        let mut walk = Walk {
            coverage: &mut self.coverage,
            content,
            first: self.first.as_ref(),
            after_check: scan == Scan::AfterCheck,
            now: SystemTime::now(),
            distrust_since: (scan != Scan::Quick).then_some(self.began),
        };
        let root = walk.root(&workspace.dir, self.latest.as_ref())?;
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

    /// Keeps the rules that say which files the tree covers.
    pub fn store_coverage(&self, content: &dyn Content) -> io::Result<Body> {
        content.put(&serde_json::to_vec(&self.coverage)?)
    }

    /// What the last scan found at `path`.
    pub fn entry(&self, path: &Path) -> Option<Entry> {
        self.latest.as_ref()?.entry(path)
    }

    /// The files with this name that the last scan found.
    pub fn files_named(&self, name: &str) -> Vec<PathBuf> {
        let mut found = Vec::new();
        self.latest.iter().for_each(|root| root.collect_named(name, Path::new(""), &mut found));
        found
    }
}
