//! The stat cache that one run leaves for the next.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use cap_std::fs::Dir;
use probatum_core::{ContentStore, Digest};

use crate::os::{self, FileStamp};

/// The first byte of the stored form. A cache with any other is ignored.
const FORMAT: u8 = 1;
/// Four times as long as Linux leaves a page dirty.
const WRITEBACK: Duration = Duration::from_secs(120);

/// By the bytes of each path.
#[derive(Default)]
pub(super) struct StatCache<'a>(HashMap<&'a [u8], (FileStamp, [u8; 32])>);

impl<'a> StatCache<'a> {
    pub(super) fn parse(stored: &'a [u8]) -> Self {
        let parsed = postcard::from_bytes::<(u8, Vec<(_, _)>)>(stored)
            .ok()
            .filter(|(format, _)| *format == FORMAT);
        Self(parsed.unwrap_or_default().1.into_iter().collect())
    }

    pub(super) fn content_of(&self, path: &Path, stamp: FileStamp) -> Option<Digest> {
        let (was, content) = self.0.get(path.as_os_str().as_encoded_bytes())?;
        (*was == stamp).then_some(Digest(*content))
    }
}

/// A write through a mapping changes a stamp only if its page was clean. So a stamp is worth keeping only if its
/// file was on disk when it was read, which holds for all that last changed before the time that this returns.
pub(super) fn dependable_before(
    project: &Dir,
    began: SystemTime,
    may_flush: bool,
) -> Option<SystemTime> {
    let is_flushed = may_flush && os::flush_file_system(project).is_ok();
    os::is_on_disk(project).then(|| if is_flushed { began } else { began - WRITEBACK })
}

pub(super) fn keep(
    project: &Path,
    files: &[(PathBuf, FileStamp, Digest)],
    content: &dyn ContentStore,
) -> io::Result<()> {
    let rows = files
        .iter()
        .map(|(path, stamp, digest)| (path.as_os_str().as_encoded_bytes(), (stamp, digest.0)));
    let stored = postcard::to_stdvec(&(FORMAT, Vec::from_iter(rows))).map_err(io::Error::other)?;
    content.keep_stamps(project, &stored, &Vec::from_iter(files.iter().map(|(.., digest)| *digest)))
}
