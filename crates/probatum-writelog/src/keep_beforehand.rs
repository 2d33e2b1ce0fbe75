//! Keeps every file up front, for a writer whose writes cannot be seen.

use std::path::Path;
use std::time::SystemTime;
use std::{fs, io};

use probatum_core::Digest;

use crate::log_directory::BEFOREHAND;
use crate::{FileKind, NotKept, Record, Recorder, Stamp, is_installed, nanos};

/// The smallest files are copied up to this size in all. The others are linked, which keeps them from being removed or
/// replaced, but not from being written in place.
const MOST_COPIED_BYTES: u64 = 2 << 30;
/// File times move in ticks, so a file this fresh can change again and keep its stamp.
const TICK_NANOS: i64 = 50_000_000;

impl Recorder {
    /// Keeps every file that is not `kept_elsewhere`, and marks the log as one that may miss writes. Later calls do
    /// nothing.
    pub fn keep_beforehand(
        &mut self,
        kept_elsewhere: impl Fn(&Path) -> bool,
    ) -> Result<(), NotKept> {
        if self.is_unseen {
            return Ok(());
        }
        let refusal = |cause| NotKept { path: ".".into(), cause };
        fs::create_dir_all(self.terms.directory.path().join(BEFOREHAND)).map_err(refusal)?;
        let since = nanos(SystemTime::now());
        let mut found = Vec::from_iter(self.scope().walk());
        found.sort_by_key(|(_, stamp)| stamp.bytes);
        let (mut records, mut room) = (Vec::new(), MOST_COPIED_BYTES);
        for (path, stamp) in found {
            let mut kept = None;
            if stamp.kind != FileKind::Directory && !kept_elsewhere(&path) {
                let is_copied = stamp.kind == FileKind::Link
                    || stamp.bytes <= room
                        && !is_installed(&path)
                        && !self.scope().is_git_object(&path);
                room = room.saturating_sub(if is_copied { stamp.bytes } else { 0 });
                let not_kept = |cause| NotKept { path: path.clone(), cause };
                kept = self.keep_once(&path, stamp, is_copied).map_err(not_kept)?;
            }
            let at = nanos(SystemTime::now());
            records.push(Record::Before { path: path.into(), at, found: Some(stamp), kept });
        }
        records.push(Record::Unseen { since });
        self.append(&records).map_err(refusal)?;
        self.is_unseen = true;
        Ok(())
    }

    /// Keeps the file unless an earlier log kept the same state. `None` if it is gone, or only another user can read
    /// it.
    fn keep_once(&self, path: &Path, stamp: Stamp, is_copied: bool) -> io::Result<Option<String>> {
        let now = nanos(SystemTime::now());
        let moment = (now - stamp.modified < TICK_NANOS).then_some(now);
        let name =
            format!("{BEFOREHAND}/{:.32}", Digest::of(format!("{:?}", (path, stamp, moment))));
        let real = self.scope().absolute(path);
        let (link, copy) =
            (|| self.kept.link(&real, &name), || self.kept.copy(&real, stamp, &name));
        let kept = match () {
            () if self.kept.has(&name) => Ok(()),
            () if stamp.kind == FileKind::Link => copy(),
            () if is_copied => copy().or_else(|error| match error.kind() {
                io::ErrorKind::PermissionDenied => link().or(Err(error)),
                _ => Err(error),
            }),
            () => link().or_else(|_| copy()),
        };
        match kept.as_ref().map_err(io::Error::kind) {
            Err(io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied) => Ok(None),
            _ => kept.map(|()| Some(name)),
        }
    }
}
