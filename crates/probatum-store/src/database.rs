//! Opens the private state directory and its database.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use parking_lot::Mutex;
use probatum_core::RunId;
use rusqlite::Connection;
use rusqlite_migration::{M, MigrationDefinitionError, Migrations};

use crate::StoreError;
use crate::content::Unwritten;

/// How long a write waits for another process's.
const PATIENCE: Duration = Duration::from_secs(30);

/// A released migration never changes. A new format is a new entry.
const MIGRATIONS: &[M<'_>] = &[M::up(
    "CREATE TABLE runs (
         number  INTEGER PRIMARY KEY,
         id      TEXT NOT NULL UNIQUE,
         project BLOB NOT NULL
     ) STRICT;
     CREATE INDEX runs_by_project ON runs (project, number);
     CREATE TABLE events (
         run    TEXT NOT NULL REFERENCES runs (id),
         seq    INTEGER NOT NULL,
         record TEXT NOT NULL,
         hash   BLOB NOT NULL,
         UNIQUE (run, seq)
     ) STRICT;
     CREATE TABLE content (
         hash       BLOB NOT NULL UNIQUE,
         compressed BLOB NOT NULL
     ) STRICT;",
)];

pub struct Store {
    directory: PathBuf,
    pub(crate) inner: Mutex<Inner>,
}

pub(crate) struct Inner {
    pub connection: Connection,
    pub unwritten: Unwritten,
}

impl Store {
    /// Makes `directory` if need be, for its owner alone, and returns its real path.
    pub fn prepare(directory: &Path) -> Result<PathBuf, StoreError> {
        make_private(directory)
            .map_err(|source| StoreError::Directory { path: directory.to_owned(), source })
    }

    pub fn open(directory: &Path) -> Result<Self, StoreError> {
        let directory = Self::prepare(directory)?;
        let unusable = |source| StoreError::Directory { path: directory.clone(), source };
        // SQLite does not wait for a lock while it switches a new database to WAL, so openers take turns.
        let turn = private_file(&directory.join("ledger.lock")).map_err(unusable)?;
        turn.lock().map_err(unusable)?;

        let path = directory.join("ledger.db");
        if !path.exists() {
            private_file(&path).map_err(unusable)?;
        }
        let mut connection = Connection::open(path)?;
        connection.busy_timeout(PATIENCE)?;
        connection.execute_batch("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")?;
        Migrations::from_slice(MIGRATIONS).to_latest(&mut connection).map_err(
            |error| match error {
                rusqlite_migration::Error::MigrationDefinition(
                    MigrationDefinitionError::DatabaseTooFarAhead,
                ) => StoreError::TooNew,
                other => StoreError::Migration(other),
            },
        )?;
        Ok(Self {
            directory,
            inner: Mutex::new(Inner { connection, unwritten: Unwritten::default() }),
        })
    }

    pub fn directory(&self) -> &Path {
        &self.directory
    }

    /// Where a run keeps what is not in the database: its jobs' logs and exit statuses.
    pub fn run_directory(&self, run: RunId) -> PathBuf {
        self.directory.join("runs").join(run.to_string())
    }
}

fn make_private(directory: &Path) -> io::Result<PathBuf> {
    fs::create_dir_all(directory)?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        const STICKY: u32 = 0o1000;
        if fs::metadata(directory)?.permissions().mode() & STICKY != 0 {
            return Err(io::Error::other("it is shared with other users"));
        }
        fs::set_permissions(directory, fs::Permissions::from_mode(0o700))?;
    }
    directory.canonicalize()
}

pub(crate) fn private_file(path: &Path) -> io::Result<fs::File> {
    let mut options = fs::File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true).append(true).open(path)
}
