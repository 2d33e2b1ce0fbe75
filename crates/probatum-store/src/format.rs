//! The database's format: which versions this build may open, and how it brings an older one up to date.

use std::path::Path;

use probatum_core::EVENT_VERSION;
use rusqlite::Connection;
use rusqlite_migration::{M, Migrations};

use crate::StoreError;

/// A released migration never changes. A new format is a new entry.
const MIGRATIONS: &[M<'_>] = &[
    M::up(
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
         CREATE TABLE seals (
             run       TEXT PRIMARY KEY REFERENCES runs (id),
             seq       INTEGER NOT NULL,
             signer    BLOB NOT NULL,
             signature BLOB NOT NULL
         ) STRICT;
         CREATE TABLE content (
             hash       BLOB NOT NULL UNIQUE,
             compressed BLOB NOT NULL
         ) STRICT;",
    ),
    M::up(
        "ALTER TABLE content ADD COLUMN names_hashes INTEGER NOT NULL DEFAULT 1;
         CREATE INDEX content_that_names_hashes ON content (hash) WHERE names_hashes;
         CREATE INDEX events_by_version ON events (iif(json_valid(record), record ->> 'v', NULL));",
    ),
    M::up(
        "CREATE TABLE stamps (
             project BLOB PRIMARY KEY,
             named   BLOB NOT NULL,
             stamps  BLOB NOT NULL
         ) STRICT;",
    ),
    // No table changes, but a wide directory's listing is now in pages, which an older build cannot read.
    M::up(""),
];

/// Its expression is that of `events_by_version`, so it reads one entry of that index.
const NEWEST_EVENT_VERSION: &str =
    "SELECT max(iif(json_valid(record), record ->> 'v', NULL)) FROM events";

/// Returns the format's version, which is 0 for an empty database, or refuses a newer one. Only reads.
pub(crate) fn inspect(connection: &Connection, path: &Path) -> Result<i64, StoreError> {
    let number = |query| {
        let found = connection.query_row(query, [], |row| row.get::<_, Option<i64>>(0));
        found.map(Option::unwrap_or_default).map_err(|error| StoreError::of_database(path, error))
    };
    let (found, known) = (number("PRAGMA user_version")?, MIGRATIONS.len() as i64);
    if found > known {
        return Err(StoreError::TooNew { path: path.to_owned(), what: "format", found, known });
    }
    if found > 0 {
        require_known_event(number(NEWEST_EVENT_VERSION)?, path)?;
    }
    Ok(found)
}

pub(crate) fn require_known_event(found: i64, path: &Path) -> Result<(), StoreError> {
    let known = EVENT_VERSION.into();
    if found > known {
        return Err(StoreError::TooNew { path: path.to_owned(), what: "event", found, known });
    }
    Ok(())
}

/// Applies the migrations after version `from`, all in one transaction.
pub(crate) fn upgrade(
    connection: &mut Connection,
    from: i64,
    path: &Path,
) -> Result<(), StoreError> {
    let failed = |error| StoreError::of_database(path, error);
    if from == 0 {
        connection.execute_batch("PRAGMA auto_vacuum = INCREMENTAL").map_err(failed)?;
    }
    connection
        .execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
        .map_err(failed)?;
    Migrations::from_slice(MIGRATIONS).to_latest(connection).map_err(|error| match error {
        rusqlite_migration::Error::RusqliteError { err, .. } => failed(err),
        other => StoreError::Migration { path: path.to_owned(), source: Box::new(other) },
    })
}
