//! Logs each finished attempt and each cost as a line of JSON, so that an interrupted evaluation can resume.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use probatum_os::OpenOptionsExt;
use serde::{Deserialize, Serialize};

use crate::{Attempt, Attempts, Cost, EvalError, Slot};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum LogEntry {
    Billed(Cost),
    Finished { scenario: usize, attempt: Box<Attempt> },
}

pub(crate) struct ProgressLog {
    path: PathBuf,
    file: Mutex<File>,
    spent: Mutex<Cost>,
}

impl ProgressLog {
    /// Skips a line that a kill left incomplete, so its attempt runs again.
    pub(crate) fn open(path: &Path, starts_anew: bool) -> Result<(Self, Attempts), EvalError> {
        fs::create_dir_all(path.with_file_name(""))?;
        let mut file = File::options().read(true).growing().create(true).open(path)?;
        file.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => EvalError::Running,
            TryLockError::Error(error) => error.into(),
        })?;
        if starts_anew {
            file.set_len(0)?;
        }
        let (mut attempts, mut spent) = (Attempts::new(), Cost::default());
        for line in BufReader::new(&file).split(b'\n') {
            match serde_json::from_slice(&line?) {
                Ok(LogEntry::Billed(bill)) => spent += bill,
                Ok(LogEntry::Finished { scenario, attempt }) => {
                    attempts.insert(Slot { scenario, repetition: attempt.repetition }, *attempt);
                }
                Err(_) => {}
            }
        }
        file.write_all(b"\n")?;
        Ok((Self { path: path.to_owned(), file: file.into(), spent: spent.into() }, attempts))
    }

    pub(crate) fn note(&self, slot: Slot, attempt: &Attempt) -> io::Result<()> {
        let attempt = Box::new(attempt.clone());
        self.append(&LogEntry::Finished { scenario: slot.scenario, attempt })
    }

    /// Logs a cost, and returns the total so far.
    pub(crate) fn bill(&self, bill: Cost) -> io::Result<Cost> {
        if bill != Cost::default() {
            *self.spent.lock() += bill;
            self.append(&LogEntry::Billed(bill))?;
        }
        Ok(self.spent())
    }

    pub(crate) fn spent(&self) -> Cost {
        *self.spent.lock()
    }

    pub(crate) fn discard(&self) -> io::Result<()> {
        fs::remove_file(&self.path)
    }

    fn append(&self, line: &LogEntry) -> io::Result<()> {
        self.file.lock().write_all((serde_json::to_string(line)? + "\n").as_bytes())
    }
}
