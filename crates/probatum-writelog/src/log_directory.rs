//! Where a run has its logs and the files that they keep.
//!
//! | Name | What it is |
//! |---|---|
//! | `NAME.log/records` | A log |
//! | `NAME.log/*` | What that log keeps. It goes with the log |
//! | `beforehand/` | What logs keep that cannot see writes. They share it until the run stops |
//! | `kept/` | What the run's record names. It goes with the run |
//! | `objects/` | Links to git's objects, which a later `git gc` could otherwise take from an undo |
//! | `git-roots` | The git directories that lie outside the project |

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use probatum_core::Digest;
use serde::{Deserialize, Serialize};

use crate::{LogScope, Record};

pub(crate) const BEFOREHAND: &str = "beforehand";
const GIT_ROOTS: &str = "git-roots";
const KEPT: &str = "kept";
const LOG_ENDING: &str = ".log";
const RECORDS: &str = "records";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LogDirectory(OsString);

/// All that a [`Recorder`](crate::Recorder) needs, in whichever process.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct WriteLogSpec {
    pub(crate) directory: LogDirectory,
    pub(crate) name: String,
    pub scope: LogScope,
    /// The sandbox refuses every write but, under Landlock, a change of mode or time.
    pub is_frozen: bool,
}

/// A log's own directory, relative to the [`LogDirectory`].
pub(crate) fn folder_of(name: &str) -> String {
    format!("{name}{LOG_ENDING}")
}

impl LogDirectory {
    /// `path` is out of every command's reach. It need not exist.
    pub fn at(path: PathBuf) -> Self {
        Self(path.into())
    }

    pub fn path(&self) -> &Path {
        Path::new(&self.0)
    }

    /// `found`, and the git directories that the run had earlier. A command may since have left one unrecognisable.
    pub fn git_roots<'a>(&self, found: impl Iterator<Item = &'a Path>) -> io::Result<Vec<PathBuf>> {
        let file = self.path().join(GIT_ROOTS);
        let known = fs::read(&file).ok().and_then(|bytes| postcard::from_bytes(&bytes).ok());
        let mut roots: BTreeSet<OsString> = known.unwrap_or_default();
        if found.filter(|root| roots.insert(root.into())).count() > 0 {
            fs::create_dir_all(self.path())?;
            fs::write(file, postcard::to_stdvec(&roots).map_err(io::Error::other)?)?;
        }
        Ok(roots.into_iter().map(PathBuf::from).collect())
    }

    pub(crate) fn records(&self, name: &str) -> PathBuf {
        self.path().join(folder_of(name)).join(RECORDS)
    }

    /// Makes an empty log, in place of any that has this name.
    pub fn create(&self, name: String, scope: LogScope) -> io::Result<WriteLogSpec> {
        fs::create_dir_all(self.path().join(folder_of(&name)))?;
        File::create(self.records(&name))?;
        Ok(WriteLogSpec { directory: self.clone(), name, scope, is_frozen: false })
    }

    pub(crate) fn folders(&self) -> impl Iterator<Item = PathBuf> + use<> {
        fs::read_dir(self.path()).into_iter().flatten().flatten().map(|entry| entry.path())
    }

    pub fn names(&self) -> Vec<String> {
        let name = |folder: PathBuf| {
            Some(folder.file_name()?.to_str()?.strip_suffix(LOG_ENDING)?.to_owned())
        };
        self.folders().filter_map(name).collect()
    }

    /// The whole records from byte `from` on, and where the next will start.
    pub fn read(&self, name: &str, from: u64) -> io::Result<(Vec<Record>, u64)> {
        let mut bytes = Vec::new();
        match File::open(self.records(name)) {
            Ok(mut file) => {
                file.seek(SeekFrom::Start(from))?;
                file.read_to_end(&mut bytes)?;
            }
            // The log's creation or removal was interrupted.
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => return Err(error),
        }
        let (mut records, mut rest) = (Vec::new(), bytes.as_slice());
        while let Ok((record, after)) = postcard::take_from_bytes(rest) {
            records.push(record);
            rest = after;
        }
        Ok((records, from + (bytes.len() - rest.len()) as u64))
    }

    pub fn last_written(&self, name: &str) -> Option<SystemTime> {
        self.records(name).metadata().and_then(|found| found.modified()).ok()
    }

    /// The records go first, so that none can name a file that is gone.
    pub fn remove(&self, name: &str) {
        fs::remove_file(self.records(name)).ok();
        fs::remove_dir_all(self.path().join(folder_of(name))).ok();
    }

    /// Frees what was kept beforehand, unless a log may still need it.
    pub fn tidy(&self) {
        if self.names().is_empty() {
            fs::remove_dir_all(self.path().join(BEFOREHAND)).ok();
        }
    }

    /// Where the files of one of git's directories of objects are linked, relative to this directory.
    pub fn mirror_of(objects: &Path) -> String {
        format!("objects/{:.16}", Digest::of(objects.as_os_str().as_encoded_bytes()))
    }

    /// Makes a file that a log keeps last as long as the run. Returns the name under which it does.
    pub fn retain(&self, kept: &str) -> io::Result<String> {
        let (folder, file) = kept.split_once('/').ok_or(io::ErrorKind::InvalidData)?;
        let from = self.path().join(kept);
        let link = |name: String| {
            let to = self.path().join(&name);
            let linked = fs::hard_link(&from, &to).or_else(|_| {
                fs::create_dir_all(self.path().join(KEPT))?;
                fs::hard_link(&from, &to)
            });
            match linked {
                Err(error) if !is_one_file(&from, &to) => Err(error),
                _ => Ok(name),
            }
        };
        // Its own name is tried first, since by that name a recorder finds a link that an in-place write would alter.
        link(format!("{KEPT}/{file}")).or_else(|_| link(format!("{KEPT}/{folder}-{file}")))
    }
}

pub(crate) fn is_one_file(one: &Path, other: &Path) -> bool {
    let identity = |path| probatum_os::Identity::at(path).ok();
    identity(one).is_some_and(|one| identity(other) == Some(one))
}
