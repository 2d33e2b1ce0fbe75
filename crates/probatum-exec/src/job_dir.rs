//! A job's directory, which holds all of its state.
//!
//! | Name | What it is |
//! |---|---|
//! | `control` | A named pipe. The job runs for as long as it has a reader: the supervisor or the stage |
//! | `stdin` | A named pipe, for an interactive job |
//! | `stdout.N`, `stderr.N` | The logs, from byte `N` |
//! | `room` | Space on the disk for `exit`, which it becomes |
//! | `exit` | How the job ended |

use std::ffi::CString;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::Exit;

/// What a byte on the control pipe asks of the supervisor.
pub(crate) const STOP: u8 = b's';
pub(crate) const CLOSE_INPUT: u8 = b'c';

const ROOM: &str = "room";

/// How often the supervisor touches the directory, whose time then tells when a lost job died.
pub(crate) const HEARTBEAT: Duration = Duration::from_millis(500);

#[derive(Debug, Clone)]
pub(crate) struct JobDir(pub(crate) PathBuf);

impl JobDir {
    /// It lies beside the directory until that is made, since a job with no directory never began.
    pub(crate) fn reserve(path: &Path) -> io::Result<()> {
        let room = path.with_extension(ROOM);
        let _ = fs::remove_file(&room);
        create_private(&room)?.write_all(&[b' '; 128])
    }

    /// Makes the directory, which may exist if it is empty, and opens the supervisor's control pipe.
    pub(crate) fn create(path: &Path, interactive: bool) -> io::Result<(Self, File)> {
        DirBuilder::new().recursive(true).mode(0o700).create(path)?;
        if fs::read_dir(path)?.next().is_some() {
            return Err(io::ErrorKind::DirectoryNotEmpty.into());
        }
        let dir = Self(path.canonicalize()?);
        let _ = fs::rename(path.with_extension(ROOM), dir.0.join(ROOM));
        make_pipe(&dir.control())?;
        if interactive {
            make_pipe(&dir.stdin())?;
        }
        let control = File::options().read(true).write(true).open(dir.control())?;
        Ok((dir, control))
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

    pub(crate) fn is_supervised(&self) -> bool {
        // An error such as too many open files says nothing of the job, so it is not taken for an end.
        !matches!(connect(&self.control()), Ok(None))
    }

    pub(crate) fn request(&self, request: u8) -> io::Result<()> {
        connect(&self.control())?.map_or(Ok(()), |mut control| control.write_all(&[request]))
    }

    pub(crate) fn read_exit(&self) -> Option<Exit> {
        serde_json::from_slice(&fs::read(self.exit()).ok()?).ok()
    }

    pub(crate) fn write_exit(&self, exit: Exit) -> io::Result<File> {
        let (room, json) = (self.0.join(ROOM), serde_json::to_vec(&exit)?);
        let mut file =
            File::options().write(true).create(true).truncate(false).mode(0o600).open(&room)?;
        probatum_fault::point("supervisor.recording");
        file.write_all(&json)?;
        file.set_len(json.len() as u64)?;
        fs::rename(room, self.exit()).map(|()| file)
    }

    /// Leaves only plain files, which can be copied and searched without blocking.
    pub(crate) fn remove_pipes(&self) {
        let _ = fs::remove_file(self.stdin());
        let _ = fs::remove_file(self.control());
    }
}

/// Opens a named pipe for writing without ever blocking. `None` means that nobody reads it.
pub(crate) fn connect(pipe: &Path) -> io::Result<Option<File>> {
    match File::options().write(true).custom_flags(libc::O_NONBLOCK).open(pipe) {
        Ok(file) => Ok(Some(file)),
        Err(error) if matches!(error.raw_os_error(), Some(libc::ENXIO | libc::ENOENT)) => Ok(None),
        Err(error) => Err(error),
    }
}

pub(crate) fn create_private(path: &Path) -> io::Result<File> {
    File::options().write(true).create_new(true).mode(0o600).open(path)
}

#[expect(unsafe_code, reason = "neither std nor rustix makes a named pipe on every Unix")]
fn make_pipe(path: &Path) -> io::Result<()> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    // SAFETY: `path` is a C string that outlives the call.
    match unsafe { libc::mkfifo(path.as_ptr(), 0o600) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
