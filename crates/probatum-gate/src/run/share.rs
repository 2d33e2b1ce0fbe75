//! Decides which of the changes that a walk found are the run's.

use std::collections::BTreeMap;
use std::io;
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use probatum_core::{Author, Content, Digest, Snapshot};
use probatum_exec::JobStatus;
use probatum_workspace::{Entry, Scan, Workspace, blend};

use super::jobs::OpenJob;

pub(super) struct Share {
    author: Author,
    period: Period,
    /// What the runtime itself was writing when it died, and the hash that each path was to get.
    written: BTreeMap<PathBuf, Option<Digest>>,
}

/// In how much of the time since the last walk something of the run's was at work.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Period {
    Never,
    Until(SystemTime),
    Throughout,
}

impl Share {
    pub(super) fn all(author: Author) -> Self {
        Self { author, period: Period::Throughout, written: BTreeMap::new() }
    }

    pub(super) fn until(end: SystemTime) -> Self {
        Self { period: Period::Until(end), ..Self::all(Author::Run) }
    }

    /// A job can end days before a resume looks, and what changed after its end is not its doing.
    pub(super) fn of_jobs(jobs: &[OpenJob]) -> Self {
        let period = |open: &OpenJob| match open.status {
            JobStatus::Running => Period::Throughout,
            // A check seldom changes a covered file, and nobody reviews a lost one.
            JobStatus::Lost if open.terms.call.is_none() => Period::Never,
            // A job with no directory never began.
            JobStatus::Ended(_) | JobStatus::Lost => {
                open.job.ended_at().map_or(Period::Never, Period::Until)
            }
        };
        let only_checks = jobs.iter().all(|job| job.terms.call.is_none());
        Self {
            period: jobs.iter().map(period).max().unwrap_or(Period::Never),
            ..Self::all(if only_checks { Author::Check } else { Author::Run })
        }
    }

    pub(super) fn with_written<'a>(
        self,
        author: Author,
        written: impl Iterator<Item = (&'a Path, Option<Digest>)>,
    ) -> Self {
        Self {
            author,
            written: written.map(|(path, content)| (path.to_owned(), content)).collect(),
            ..self
        }
    }

    /// The scan that leaves out what only a check made, where there was one.
    pub(super) fn scan(&self, wanted: Scan) -> Scan {
        match (self.author, self.period) {
            (Author::Check, Period::Until(end)) => Scan::AfterCheck { until: Some(end) },
            _ => wanted,
        }
    }

    /// The run's part of the way from `last` to `now`, and then everyone else's.
    pub(super) fn split(
        &self,
        last: Snapshot,
        now: Snapshot,
        workspace: &Workspace,
        content: &dyn Content,
    ) -> io::Result<Vec<(Snapshot, Author)>> {
        Ok(match self.period {
            Period::Throughout => vec![(now, self.author)],
            Period::Never if self.written.is_empty() => vec![(now, Author::Others)],
            period => {
                let is_own = |path: &Path, entry: Option<Entry>| {
                    self.wrote(path, entry)
                        || self.wrote_through_another_name(path, entry, workspace)
                        || matches!(period, Period::Until(end) if !workspace.has_changed_since(path, end))
                };
                vec![(blend(last, now, content, &is_own)?, self.author), (now, Author::Others)]
            }
        })
    }

    fn wrote_through_another_name(
        &self,
        path: &Path,
        entry: Option<Entry>,
        workspace: &Workspace,
    ) -> bool {
        entry.is_some_and(|entry| {
            self.written.iter().any(|(written, content)| {
                *content == Some(entry.sha256) && workspace.is_one_file(written, path)
            })
        })
    }

    fn wrote(&self, path: &Path, entry: Option<Entry>) -> bool {
        let mut from_here =
            self.written.range::<Path, _>((Bound::Included(path), Bound::Unbounded));
        from_here.next().is_some_and(|(written, content)| match entry {
            Some(entry) if entry.is_directory() => written.starts_with(path),
            _ => written == path && *content == entry.map(|entry| entry.sha256),
        })
    }
}
