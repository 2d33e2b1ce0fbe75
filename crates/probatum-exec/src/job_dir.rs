//! A job's directory, which holds all of its state.
//!
//! | Name | What it is |
//! |---|---|
//! | `control` | Shows whether the job runs. A named pipe, or on Windows a locked file |
//! | `stdin` | The input of an interactive job |
//! | `stdout.N`, `stderr.N` | The logs, from byte `N` |
//! | `room` | Space on the disk for `exit`, which it becomes |
//! | `exit` | How the job ended |

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use probatum_os::OpenOptionsExt;

use crate::Exit;

const RESERVED_EXIT: &str = "room";

/// How often the supervisor touches the directory, whose time then tells when a lost job died.
pub(crate) const HEARTBEAT: Duration = Duration::from_millis(500);

#[derive(Debug, Clone)]
pub(crate) struct JobDir(pub(crate) PathBuf);

impl JobDir {
    /// Reserves space for the exit record. The file lies beside the job's directory for now, since that directory's
    /// existence means that the job began.
    pub(crate) fn reserve(path: &Path) -> io::Result<()> {
        let room = path.with_extension(RESERVED_EXIT);
        let _ = fs::remove_file(&room);
        create_private(&room)?.write_all(&[b' '; 128])
    }

    /// Makes the directory, which may exist if it is empty.
    pub(crate) fn create(path: &Path) -> io::Result<Self> {
        probatum_os::create_private_dir(path)?;
        if fs::read_dir(path)?.next().is_some() {
            return Err(io::ErrorKind::DirectoryNotEmpty.into());
        }
        let dir = Self(path.canonicalize()?);
        let _ = fs::rename(path.with_extension(RESERVED_EXIT), dir.0.join(RESERVED_EXIT));
        Ok(dir)
    }

    /// Where [`Self::create`] will make it, with every link resolved.
    #[cfg(unix)]
    pub(crate) fn real_path(path: &Path) -> io::Result<PathBuf> {
        let parent = path.parent().unwrap_or(path);
        let real = parent.canonicalize().or_else(|_| {
            probatum_os::create_private_dir(parent).and_then(|()| parent.canonicalize())
        });
        Ok(real?.join(path.file_name().unwrap_or_default()))
    }

    pub(crate) fn control(&self) -> PathBuf {
        self.0.join("control")
    }

    pub(crate) fn stdin(&self) -> PathBuf {
        self.0.join("stdin")
    }

    pub(crate) fn exit(&self) -> PathBuf {
        self.0.join("exit")
    }

    pub(crate) fn read_exit(&self) -> Option<Exit> {
        serde_json::from_slice(&fs::read(self.exit()).ok()?).ok()
    }

    pub(crate) fn write_exit(&self, exit: Exit) -> io::Result<File> {
        let (room, json) = (self.0.join(RESERVED_EXIT), serde_json::to_vec(&exit)?);
        let mut file =
            File::options().write(true).create(true).truncate(false).private().open(&room)?;
        probatum_fault::point("supervisor.recording");
        file.write_all(&json)?;
        file.set_len(json.len() as u64)?;
        fs::rename(room, self.exit()).map(|()| file)
    }
}

pub(crate) fn create_private(path: &Path) -> io::Result<File> {
    File::options().write(true).create_new(true).private().open(path)
}
