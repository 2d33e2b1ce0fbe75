//! Changes a file between the host's read and its edit, so that the edit is stale.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};

use probatum_core::Cancel;
use probatum_os::{Identity, is_only_name};

use crate::HandOverFile;
use crate::fixture::{open_regular, read_start};
use crate::oracle::FileDefect;

pub(crate) struct ConcurrentWriter {
    path: PathBuf,
    /// Opened before the driver starts, so nothing that is put at the path is ever written to.
    file: File,
    first: Vec<u8>,
    added: Vec<u8>,
}

impl ConcurrentWriter {
    pub(crate) fn new(path: PathBuf, added: &str) -> io::Result<Self> {
        let file = open_regular(&path, File::options().read(true).append(true))?;
        Ok(Self { first: read_start(&file)?, added: added.into(), file, path })
    }

    /// Answers the driver's markers until `stop` is raised. It answers even when it refuses, so that no driver hangs.
    pub(crate) fn attend(&self, markers: &Path, stop: &Cancel) -> Option<FileDefect> {
        if !HandOverFile::FirstRead.wait(markers, stop) {
            return Some(FileDefect::WriterNotCalled);
        }
        let has_written = self.holds(&self.first) && (&self.file).write_all(&self.added).is_ok();
        HandOverFile::ExternalWritten.signal(markers).ok();
        let is_overwritten = HandOverFile::StaleRejected.wait(markers, stop)
            && !self.holds(&[self.first.as_slice(), &self.added].concat());
        HandOverFile::RejectionChecked.signal(markers).ok();
        match has_written {
            true => is_overwritten.then_some(FileDefect::WrittenWhileStale),
            false => Some(FileDefect::WriterRefused),
        }
    }

    /// Whether the open file has these bytes, and the path is still its only name.
    fn holds(&self, bytes: &[u8]) -> bool {
        let look = || -> io::Result<bool> {
            let is_named = Identity::of(&self.file)? == Identity::at(&self.path)?;
            (&self.file).rewind()?;
            Ok(is_named && is_only_name(&self.path) && read_start(&self.file)? == bytes)
        };
        look().unwrap_or(false)
    }
}
