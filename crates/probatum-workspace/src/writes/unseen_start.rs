//! The project as it was when writes began to escape the logs. What changed before then is attributed by the logs.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use probatum_writelog::{Record, Stamp};

use super::LoggedWrites;
use crate::Workspace;

/// The list of all files that a log makes when writes begin to escape it.
pub(super) struct FileListing {
    since: i64,
    files: HashMap<PathBuf, Stamp>,
}

impl FileListing {
    pub(super) fn among(records: &[Record]) -> Option<Self> {
        let (end, since) = records.iter().enumerate().find_map(|(place, record)| match record {
            Record::Unseen { since } => Some((place, *since)),
            _ => None,
        })?;
        let files = records[..end].iter().filter_map(|record| match record {
            Record::Before { path, at, found, .. } if *at >= since => {
                Some((path.into(), (*found)?))
            }
            _ => None,
        });
        Some(Self { since, files: files.collect() })
    }

    /// Whether `record` ends a write that may yet go on unseen. The listing itself opens each listed path again.
    pub(super) fn voids(&self, record: &Record) -> bool {
        matches!(record, Record::After { path, at, .. }
            if *at >= self.since || !self.files.contains_key(Path::new(path)))
    }
}

pub(super) struct UnseenStart {
    earliest: FileListing,
    /// The paths that a writer was seen to touch.
    touched: HashSet<PathBuf>,
}

impl UnseenStart {
    /// `None` if no log has a listing. The `open` paths were being written at the last scan.
    pub(super) fn of<'a>(
        logs: &[Vec<Record>],
        open: impl Iterator<Item = &'a Path>,
    ) -> Option<Self> {
        let listings = Vec::from_iter(logs.iter().map(|records| FileListing::among(records)));
        let starts = Vec::from_iter(listings.iter().map(|it| it.as_ref().map(|it| it.since)));
        let earliest = listings.into_iter().flatten().min_by_key(|it| it.since)?;
        let mut touched = HashSet::from_iter(open.map(Path::to_owned));
        for (records, since) in logs.iter().zip(starts) {
            touched.extend(records.iter().filter_map(|record| match record {
                Record::Before { path, at, .. } if since.is_none_or(|it| *at < it) => {
                    Some(path.into())
                }
                _ => None,
            }));
        }
        Some(Self { earliest, touched })
    }
}

impl LoggedWrites {
    /// Whether someone else made `path` what it is now, after `last_scan` and while every write could still be seen.
    pub fn predates_unseen_writes(
        &self,
        workspace: &Workspace,
        path: &Path,
        last_scan: SystemTime,
    ) -> bool {
        let Some(UnseenStart { earliest, touched }) = &self.unseen_start else { return false };
        let since = UNIX_EPOCH + Duration::from_nanos(earliest.since.unsigned_abs());
        let is_listable = self.scope.rebuilt_directory(path).is_none();
        since > last_scan
            && is_listable
            && !touched.contains(path)
            && self.scope.stamper()(path).is_ok_and(|now| now.as_ref() == earliest.files.get(path))
            && !workspace.has_changed_since(path, since)
    }
}
