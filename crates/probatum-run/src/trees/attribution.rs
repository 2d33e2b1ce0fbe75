//! Decides which of the changes that a walk found are the run's.

use std::collections::BTreeMap;
use std::io;
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use probatum_core::{Author, ContentStore, Digest, Snapshot};
use probatum_exec::JobStatus;
use probatum_workspace::{Entry, LoggedWrites, Workspace, partial_snapshot};

use crate::jobs::OpenJob;
use crate::write_logs::LogOwner;

/// By default, just what the write logs show.
#[derive(Default)]
pub(crate) struct Attribution {
    /// Absent until something of the run's is known to have been at work.
    author: Option<Author>,
    /// For how long work with no log at all went on.
    unlogged: UnloggedPeriod,
    /// For how long writes could escape a log.
    escaped: UnloggedPeriod,
    /// What the runtime itself has written, or was writing when it died, and the hash that each path was to get.
    written: BTreeMap<PathBuf, Option<Digest>>,
}

/// In how much of the time since the last walk something of the run's could write with no log to show it.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum UnloggedPeriod {
    #[default]
    Never,
    Until(SystemTime),
    Throughout,
}

impl Attribution {
    pub(crate) fn all(author: Author) -> Self {
        Self { author: Some(author), unlogged: UnloggedPeriod::Throughout, ..Self::default() }
    }

    pub(crate) fn until(end: SystemTime) -> Self {
        Self { unlogged: UnloggedPeriod::Until(end), ..Self::all(Author::Run) }
    }

    pub(crate) fn with_written<'a>(
        self,
        author: Author,
        written: impl Iterator<Item = (&'a Path, Option<Digest>)>,
    ) -> Self {
        let written =
            BTreeMap::from_iter(written.map(|(path, content)| (path.to_owned(), content)));
        let has_worked = author == Author::Restore || !written.is_empty();
        Self { author: has_worked.then_some(author).or(self.author), written, ..self }
    }

    /// Adds what `jobs` and the `writers` of the logs may have done.
    pub(crate) fn with_writers(
        self,
        jobs: &[OpenJob],
        writers: &[LogOwner],
        activity: &LoggedWrites,
    ) -> Self {
        // A job can end days before a resume looks, and what changed after its end is not its doing.
        let lifetime = |open: &OpenJob| match open.status {
            JobStatus::Running => UnloggedPeriod::Throughout,
            // A check seldom changes a covered file, and nobody reviews a lost one.
            JobStatus::Lost if open.terms.call.is_none() => UnloggedPeriod::Never,
            // A job with no directory never began.
            JobStatus::Ended(_) | JobStatus::Lost => {
                open.job.ended_at().map_or(UnloggedPeriod::Never, UnloggedPeriod::Until)
            }
        };
        let without_log =
            jobs.iter().filter(|job| writers.iter().all(|writer| writer.job() != Some(job.id)));
        let escaped = activity
            .unseen()
            .map(|log| log.ended.map_or(UnloggedPeriod::Throughout, UnloggedPeriod::Until));
        let escaped = escaped.max().unwrap_or_default();
        let unlogged = without_log.map(lifetime).fold(self.unlogged, UnloggedPeriod::max);

        let of_jobs = jobs
            .iter()
            .map(|job| if job.terms.call.is_some() { Author::Run } else { Author::Check });
        let authors = Vec::from_iter(of_jobs.chain(writers.iter().map(|writer| writer.author())));
        // Beside a command, a new file may be that command's, and must not be left out as a check's.
        let author = [Author::Restore, Author::Run, Author::Check]
            .into_iter()
            .find(|it| authors.contains(it));
        Self { author: self.author.or(author), unlogged, escaped, ..self }
    }

    pub(crate) fn author(&self) -> Option<Author> {
        self.author
    }

    pub(crate) fn has_unseen_writes(&self) -> bool {
        self.unlogged.max(self.escaped) != UnloggedPeriod::Never
    }

    /// Whether what is at `path` now is the doing of a job, or of other work with a log.
    pub(crate) fn is_by_a_writer(
        &self,
        path: &Path,
        workspace: &Workspace,
        activity: &LoggedWrites,
    ) -> bool {
        let covers = |period| match period {
            UnloggedPeriod::Never => false,
            UnloggedPeriod::Until(end) => !workspace.has_changed_since(path, end),
            UnloggedPeriod::Throughout => true,
        };
        covers(self.unlogged)
            || !activity.predates_unseen_writes(workspace, path)
                && (covers(self.escaped) || activity.has_written(workspace, path))
    }

    /// The snapshot between `last` and `now` that has just the run's changes.
    pub(crate) fn own_part(
        &self,
        [last, now]: [Snapshot; 2],
        workspace: &Workspace,
        activity: &LoggedWrites,
        content: &dyn ContentStore,
    ) -> io::Result<Snapshot> {
        let is_own = |path: &Path, entry: Option<Entry>| {
            self.wrote(path, entry)
                || self.is_by_a_writer(path, workspace, activity)
                || self.wrote_through_another_name(path, entry, workspace)
        };
        match self.author {
            None => Ok(last),
            Some(_) if last == now || self.unlogged == UnloggedPeriod::Throughout => Ok(now),
            Some(_) => partial_snapshot(last, now, content, &is_own),
        }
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
