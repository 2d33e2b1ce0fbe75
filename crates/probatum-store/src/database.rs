//! Opens the private state directory and its database.

use std::path::{Path, PathBuf};
use std::sync::Weak;
use std::time::Duration;
use std::{fs, io};

use parking_lot::Mutex;
use probatum_core::RunId;
use probatum_os::OpenOptionsExt;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, Params, Row, TransactionBehavior};

use crate::content::PendingContent;
use crate::pins::ContentPins;
use crate::{SecretKey, StoreError, format};

pub(crate) const LEDGER: &str = "ledger.db";
pub(crate) const RUNS: &str = "runs";
/// How long a write waits for another process's.
const BUSY_TIMEOUT: Duration = Duration::from_secs(30);
/// SQLite's default, which no format changes.
pub(crate) const PAGE_BYTES: u64 = 4096;

pub struct Store {
    directory: PathBuf,
    inner: Mutex<Database>,
    /// Alive while this process owns a run.
    pub(crate) pins: Mutex<Weak<ContentPins>>,
    pub(crate) given_key: Option<SecretKey>,
}

pub(crate) struct Database {
    pub connection: Connection,
    pub unwritten: PendingContent,
}

impl Store {
    /// Makes `directory` if need be, for its owner alone, and returns its real path.
    pub fn prepare(directory: &Path) -> Result<PathBuf, StoreError> {
        make_private(directory).map_err(|error| StoreError::of_directory(directory, error))
    }

    /// Writes nothing to a ledger that it refuses.
    pub fn open(directory: &Path) -> Result<Self, StoreError> {
        let directory = Self::prepare(directory)?;
        let unusable = |error| StoreError::of_directory(&directory, error);
        // SQLite does not wait for a lock while it switches a new database to WAL, so openers take turns.
        let turn = private_file(&directory.join("ledger.lock")).map_err(unusable)?;
        turn.lock().map_err(unusable)?;

        let path = directory.join(LEDGER);
        let has_log = directory.join(format!("{LEDGER}-wal")).exists();
        match path.metadata().map(|file| file.len()) {
            Err(_) => drop(private_file(&path).map_err(unusable)?),
            // SQLite would take an emptied file for a new one, and fill a torn last page with zeros.
            Ok(bytes)
                if bytes == 0 && directory.join(RUNS).exists()
                    || bytes % PAGE_BYTES != 0 && !has_log =>
            {
                let cause = format!("no whole database is {bytes} bytes long");
                return Err(StoreError::Damaged { path, cause });
            }
            Ok(_) => {}
        }
        Ok(Self::over(connect(&path, has_log)?, directory))
    }

    pub(crate) fn over(mut connection: Connection, directory: PathBuf) -> Self {
        // Every transaction writes, and SQLite waits for the write lock only at the start of one.
        connection.set_transaction_behavior(TransactionBehavior::Immediate);
        let inner = Mutex::new(Database { connection, unwritten: PendingContent::default() });
        Self { directory, inner, pins: Mutex::default(), given_key: None }
    }

    pub fn directory(&self) -> &Path {
        &self.directory
    }

    /// Where a run keeps what is not in the database: its jobs' logs and exit statuses.
    pub fn run_directory(&self, run: RunId) -> PathBuf {
        self.directory.join(RUNS).join(run.to_string())
    }

    pub(crate) fn ledger(&self) -> PathBuf {
        self.directory.join(LEDGER)
    }

    /// The one way to the database, so that each of its errors is explained.
    pub(crate) fn with<T>(
        &self,
        work: impl FnOnce(&mut Database) -> rusqlite::Result<T>,
    ) -> Result<T, StoreError> {
        work(&mut self.inner.lock()).map_err(|error| StoreError::of_database(&self.ledger(), error))
    }

    pub(crate) fn select<T>(
        &self,
        query: &str,
        values: impl Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>, StoreError> {
        self.with(|inner| {
            inner.connection.prepare_cached(query)?.query_map(values, read)?.collect()
        })
    }

    pub(crate) fn unusable(&self, error: io::Error) -> StoreError {
        StoreError::of_directory(&self.directory, error)
    }
}

fn connect(path: &Path, has_log: bool) -> Result<Connection, StoreError> {
    let failed = |error| StoreError::of_database(path, error);
    let mut connection = Connection::open(path).map_err(failed)?;
    connection.busy_timeout(BUSY_TIMEOUT).map_err(failed)?;
    // Else a statement is planned anew for each value that it is given.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true).map_err(failed)?;
    // Closing would move a log that a crash left behind into the database, even one that is being refused.
    let spare_log =
        |spare| connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, spare);
    spare_log(has_log).map_err(failed)?;
    let version = format::inspect(&connection, path)?;
    spare_log(false).map_err(failed)?;
    format::upgrade(&mut connection, version).map_err(failed)?;
    Ok(connection)
}

fn make_private(directory: &Path) -> io::Result<PathBuf> {
    const STICKY: u32 = 0o1000;
    fs::create_dir_all(directory)?;
    if probatum_os::mode(&fs::metadata(directory)?) & STICKY != 0 {
        return Err(io::Error::other("it is shared with other users"));
    }
    probatum_os::set_mode(directory, 0o700)?;
    directory.canonicalize()
}

pub(crate) fn private_file(path: &Path) -> io::Result<fs::File> {
    fs::File::options().private().create(true).growing().open(path)
}
