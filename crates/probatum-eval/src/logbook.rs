//! What an unfinished evaluation has done so far, a line for each thing.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, BufReader, Seek, Write};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use probatum_os::OpenOptionsExt;
use serde::{Deserialize, Serialize};

use crate::meter::Bill;
use crate::{Attempt, EvalError};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Line {
    /// A process began, with its copies in this directory.
    Began {
        copies: PathBuf,
    },
    Billed(Bill),
    Finished {
        scenario: usize,
        attempt: Box<Attempt>,
    },
}

pub(crate) struct Logbook {
    path: PathBuf,
    file: Mutex<File>,
}

impl Logbook {
    /// Gives `recall` each line. One that a kill has torn is passed over, so its attempt is made again.
    pub(crate) fn open(path: &Path, mut recall: impl FnMut(Line)) -> Result<Self, EvalError> {
        fs::create_dir_all(path.with_file_name(""))?;
        let mut file = File::options().read(true).growing().create(true).open(path)?;
        file.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => EvalError::Running,
            TryLockError::Error(error) => error.into(),
        })?;
        for line in BufReader::new(&file).split(b'\n') {
            serde_json::from_slice(&line?).into_iter().for_each(&mut recall);
        }
        file.write_all(b"\n")?;
        Ok(Self { path: path.to_owned(), file: Mutex::new(file) })
    }

    pub(crate) fn append(&self, line: &Line) -> io::Result<()> {
        self.file.lock().write_all((serde_json::to_string(line)? + "\n").as_bytes())
    }

    pub(crate) fn clear(&self) -> io::Result<()> {
        let mut file = self.file.lock();
        file.set_len(0)?;
        file.rewind()
    }

    pub(crate) fn discard(&self) -> io::Result<()> {
        fs::remove_file(&self.path)
    }
}
