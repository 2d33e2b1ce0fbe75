//! What a server remembers: who has been granted what, and where sessions and calls have gone. Secrets are stored only
//! as hashes, and projects only as paths.

mod calls;
mod clients;
mod grants;

use std::io;
use std::path::Path;
use std::time::Duration;

use parking_lot::Mutex;
use probatum_os::OpenOptionsExt;
use probatum_runtime::Failure;
use rusqlite::types::Type;
use rusqlite::{Connection, Params, Row};
use rusqlite_migration::{M, Migrations};
use serde::de::DeserializeOwned;

use crate::secret::random;

pub(crate) use clients::Client;
pub use grants::{Grant, GrantHolder};
pub(crate) use grants::{RunnerOffer, SecretKind};

const FILE: &str = "server.db";
/// How long a write waits for another process's.
const BUSY_TIMEOUT: Duration = Duration::from_secs(5);

/// A released migration never changes. A new format is a new entry.
const MIGRATIONS: &[M<'_>] = &[M::up(
    "CREATE TABLE grants (
         id      TEXT PRIMARY KEY,
         name    TEXT NOT NULL,
         holder  TEXT NOT NULL,
         created INTEGER NOT NULL,
         expires INTEGER
     ) STRICT;
     CREATE UNIQUE INDEX runners ON grants (name) WHERE holder ->> 'kind' = 'runner';
     CREATE TABLE secrets (
         hash     BLOB PRIMARY KEY,
         kind     TEXT NOT NULL,
         grant_id TEXT NOT NULL REFERENCES grants (id) ON DELETE CASCADE,
         expires  INTEGER,
         is_spent INTEGER NOT NULL DEFAULT 0
     ) STRICT;
     CREATE INDEX secrets_by_grant ON secrets (grant_id);
     CREATE TABLE clients (id TEXT NOT NULL UNIQUE, metadata TEXT NOT NULL) STRICT;
     CREATE TABLE sessions (id TEXT PRIMARY KEY, project TEXT NOT NULL) STRICT;
     CREATE TABLE calls (
         key          BLOB PRIMARY KEY,
         identity     BLOB NOT NULL,
         session      TEXT NOT NULL,
         made         INTEGER NOT NULL,
         boot         INTEGER NOT NULL,
         is_delivered INTEGER NOT NULL
     ) STRICT;
     CREATE INDEX calls_by_identity ON calls (identity);
     CREATE INDEX calls_by_session ON calls (session);
     CREATE INDEX calls_by_age ON calls (made);",
)];

#[derive(Debug, thiserror::Error)]
pub enum RegistryError {
    #[error("{FILE} in the state directory cannot be used: {0}")]
    Database(#[from] rusqlite::Error),
    #[error("{FILE} in the state directory is damaged, or of a newer version: {0}")]
    Format(Box<rusqlite_migration::Error>),
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The owner's request is invalid.
    #[error("{0}")]
    Refused(String),
}

pub(crate) type Result<T> = std::result::Result<T, RegistryError>;

pub struct Registry {
    connection: Mutex<Connection>,
    /// Tells this process's calls from those of an earlier one.
    boot: i64,
}

impl Registry {
    /// `directory` must be closed to other users.
    pub fn open(directory: &Path) -> Result<Self> {
        let private = |name| {
            std::fs::File::options().create(true).growing().private().open(directory.join(name))
        };
        // SQLite does not wait for a lock while it switches a new database to WAL, so openers take turns.
        let turn = private("server.lock")?;
        turn.lock()?;
        if !directory.join(FILE).exists() {
            private(FILE)?;
        }
        let mut connection = Connection::open(directory.join(FILE))?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        connection.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON",
        )?;
        let migrated = Migrations::from_slice(MIGRATIONS).to_latest(&mut connection);
        migrated.map_err(|error| RegistryError::Format(error.into()))?;
        Ok(Self { connection: connection.into(), boot: i64::from_le_bytes(random()?) })
    }

    /// Returns how many rows it changed.
    fn change(&self, statement: &str, values: impl Params) -> Result<usize> {
        Ok(self.connection.lock().prepare_cached(statement)?.execute(values)?)
    }

    fn select<T>(
        &self,
        query: &str,
        values: impl Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let connection = self.connection.lock();
        let mut statement = connection.prepare_cached(query)?;
        Ok(statement.query_map(values, read)?.collect::<rusqlite::Result<_>>()?)
    }
}

fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

fn json_in<T: DeserializeOwned>(row: &Row<'_>, column: usize) -> rusqlite::Result<T> {
    serde_json::from_str(&row.get::<_, String>(column)?).map_err(|error| {
        rusqlite::Error::FromSqlConversionFailure(column, Type::Text, error.into())
    })
}

impl From<RegistryError> for Failure {
    fn from(error: RegistryError) -> Self {
        match error {
            RegistryError::Refused(cause) => Self::Usage(cause),
            _ => Self::Runtime(error.to_string()),
        }
    }
}
