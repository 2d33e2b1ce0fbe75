//! The project as it was when writes began to escape the logs. What changed before then is attributed by the logs.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use probatum_writelog::{Record, Stamp, nanos};

use super::LoggedWrites;
use crate::Workspace;

/// The tick of a file system that keeps its times in whole seconds.
const COARSE_TICK: Duration = Duration::from_secs(2);
/// The permissions that a directory's owner needs to list it.
const LISTABLE: u32 = 0o500;

/// The list of all files that a log makes when writes begin to escape it.
pub(super) struct FileListing {
    since: i64,
    files: HashMap<PathBuf, Stamp>,
    /// Which of the log's records it consists of.
    records: Range<usize>,
}

impl FileListing {
    pub(super) fn among(records: &[Record]) -> Option<Self> {
        let (end, since) = records.iter().enumerate().find_map(|(place, record)| match record {
            Record::Unseen { since } => Some((place, *since)),
            _ => None,
        })?;
        let files = records[..end].iter().rev().map_while(|record| match record {
            Record::Before { path, at, found, .. } if *at >= since => {
                Some((path.into(), (*found)?))
            }
            _ => None,
        });
        let files = Vec::from_iter(files);
        Some(Self { since, records: end - files.len()..end, files: HashMap::from_iter(files) })
    }

    /// A listing that is older than the last scan says nothing of who changed a path since that scan.
    fn follows(&self, last_scan: SystemTime) -> bool {
        self.since > nanos(last_scan)
    }

    /// Whether `record` is an `After` to ignore, since the writer may change that path again unseen. An earlier `After`
    /// of a listed path stands, because the listing's `Before` starts the path's next interval.
    pub(super) fn voids(&self, record: &Record, last_scan: SystemTime) -> bool {
        let Record::After { path, at, .. } = record else { return false };
        !(self.follows(last_scan) && *at < self.since && self.files.contains_key(Path::new(path)))
    }

    fn could_list(&self, path: &Path) -> bool {
        let mut directories = path.ancestors().skip(1).filter_map(|above| self.files.get(above));
        directories.all(|directory| directory.mode & LISTABLE == LISTABLE)
    }
}

pub(super) struct UnseenStart {
    earliest: FileListing,
    /// The paths that a writer was seen to touch, before or after that listing.
    touched: HashSet<PathBuf>,
}

impl UnseenStart {
    /// `None` unless writes began to escape after `last_scan`. The `open` paths were being written at that scan.
    pub(super) fn of<'a>(
        logs: &[Vec<Record>],
        open: impl Iterator<Item = &'a Path>,
        last_scan: SystemTime,
    ) -> Option<Self> {
        let listings = Vec::from_iter(logs.iter().map(|records| FileListing::among(records)));
        let listed = listings.iter().map(|it| it.as_ref().map_or(0..0, |it| it.records.clone()));
        let listed = Vec::from_iter(listed);
        let earliest = listings.into_iter().flatten().min_by_key(|it| it.since);
        let earliest = earliest.filter(|it| it.follows(last_scan))?;
        let mut touched = HashSet::from_iter(open.map(Path::to_owned));
        for (records, listed) in logs.iter().zip(listed) {
            let seen = records[..listed.start].iter().chain(&records[listed.end..]);
            touched.extend(seen.filter_map(|record| match record {
                Record::Before { path, .. } => Some(path.into()),
                _ => None,
            }));
        }
        Some(Self { earliest, touched })
    }
}

impl LoggedWrites {
    /// Whether `path` is still as it was when writes began to escape the logs, and no writer was seen to touch it. If
    /// it differs from the last scan, someone else changed it.
    pub fn predates_unseen_writes(&self, workspace: &Workspace, path: &Path) -> bool {
        let Some(UnseenStart { earliest, touched }) = &self.unseen_start else { return false };
        let listed = earliest.files.get(path);
        let is_coarse = listed.is_some_and(|it| it.modified % 1_000_000_000 == 0);
        let since = UNIX_EPOCH + Duration::from_nanos(earliest.since.unsigned_abs());
        !touched.contains(path)
            && self.scope.rebuilt_directory(path).is_none()
            && earliest.could_list(path)
            && self.scope.stamper()(path).is_ok_and(|now| now.as_ref() == listed)
            && !workspace
                .has_changed_since(path, if is_coarse { since - COARSE_TICK } else { since })
    }
}
