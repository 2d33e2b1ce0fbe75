//! What can go wrong with the store, in words that name the cause, the file and the remedy.

use std::io;
use std::path::{Path, PathBuf};

use probatum_core::RunId;
use rusqlite::ErrorCode;

use crate::PublicKey;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot use the state directory {}: {source}; PROBATUM_HOME names another", path.display())]
    Directory { path: PathBuf, source: io::Error },
    #[error("the ledger {} cannot be read or written: {source}; check that its disk is writable and not full", path.display())]
    Database { path: PathBuf, source: rusqlite::Error },
    #[error("the ledger {} is damaged ({cause}); restore its directory from a backup, or move that aside to start with no history", path.display())]
    Damaged { path: PathBuf, cause: String },
    #[error("the disk that holds {} is full; make room, then give the command again, or `probatum resume` a run that it stopped", path.display())]
    Full { path: PathBuf },
    #[error("the ledger {} was written by a newer version of Probatum ({what} version {found}; this one knows {known}); upgrade, or set PROBATUM_HOME to another directory", path.display())]
    TooNew { path: PathBuf, what: &'static str, found: i64, known: i64 },
    #[error("the ledger {} has format version {found}, which no release of Probatum reads; move its directory aside, or set PROBATUM_HOME to another", path.display())]
    TooOld { path: PathBuf, found: i64 },
    #[error("cannot remove {}: {source}; remove it yourself", path.display())]
    Unremovable { path: PathBuf, source: io::Error },
    #[error("the record of run {run} was altered or damaged at event {seq}")]
    BrokenChain { run: RunId, seq: u64 },
    #[error(
        "the record of run {0} does not fit its seal: it was rewritten or cut short after the run ended"
    )]
    BrokenSeal(RunId),
    #[error(
        "run {run} was sealed by another key, {signer}; if that is yours, set PROBATUM_SIGNING_KEY to its secret half"
    )]
    ForeignSeal { run: RunId, signer: PublicKey },
    #[error("run {0} has not ended, so it is not sealed; wait for it, or `probatum resume {0}`")]
    Unfinished(RunId),
    #[error("session {0} is open, so it is not sealed; ask its chat to call `finish`")]
    OpenSession(RunId),
    #[error("the signing key {} is damaged; restore it from a backup, or remove it to have a new one made", .0.display())]
    DamagedKey(PathBuf),
    #[error("no run matches `{0}`; `probatum runs` lists them")]
    UnknownRun(String),
    #[error("`{0}` matches several runs; type more of the id")]
    AmbiguousRun(String),
    #[error("run {0} is in use by another process; wait for that to end, or stop it")]
    InUse(RunId),
    #[error("this project has no runs yet; `probatum runs --all` lists every project's")]
    NoRuns,
    #[error("the system gives no random bytes: {0}")]
    Random(getrandom::Error),
}

impl StoreError {
    pub(crate) fn of_directory(path: &Path, source: io::Error) -> Self {
        let path = path.to_owned();
        match source.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Self::Full { path },
            _ => Self::Directory { path, source },
        }
    }

    pub(crate) fn of_database(path: &Path, source: rusqlite::Error) -> Self {
        use rusqlite::Error::{FromSqlConversionFailure, InvalidColumnType, Utf8Error};
        let path = path.to_owned();
        // Opening grows the WAL's index, and SQLite reports no room for that as a kind of I/O error.
        let cannot_grow =
            source.sqlite_extended_error_code() == Some(rusqlite::ffi::SQLITE_IOERR_SHMSIZE);
        match (source.sqlite_error_code(), &source) {
            (code, _) if cannot_grow || code == Some(ErrorCode::DiskFull) => Self::Full { path },
            (Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase), _)
            | (_, FromSqlConversionFailure(..) | InvalidColumnType(..) | Utf8Error(..)) => {
                Self::Damaged { path, cause: source.to_string() }
            }
            _ => Self::Database { path, source },
        }
    }
}
