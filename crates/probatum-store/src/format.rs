//! The database's format: which versions this build may open, and how it brings an older one up to date.

use std::path::Path;

use probatum_core::EVENT_VERSION;
use rusqlite::Connection;

use crate::StoreError;

/// Formats 1 and 2 were never released.
const OLDEST_FORMAT: i64 = 3;
const NEWEST_FORMAT: i64 = MIGRATIONS[MIGRATIONS.len() - 1].0;

/// Each format, with the SQL that leads to it. A released entry never changes: a new format is a new entry.
const MIGRATIONS: &[(i64, &str)] = &[
    (
        OLDEST_FORMAT,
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
             hash         BLOB NOT NULL UNIQUE,
             compressed   BLOB NOT NULL,
             names_hashes INTEGER NOT NULL DEFAULT 1
         ) STRICT;
         CREATE INDEX content_that_names_hashes ON content (hash) WHERE names_hashes;
         CREATE INDEX events_by_version ON events (iif(json_valid(record), record ->> 'v', NULL));
         CREATE TABLE stamps (
             project BLOB PRIMARY KEY,
             named   BLOB NOT NULL,
             stamps  BLOB NOT NULL
         ) STRICT;",
    ),
    // No table changes, but a wide directory's listing is now in pages, which an older build cannot read.
    (4, ""),
];

/// Its expression is that of `events_by_version`, so it reads one entry of that index.
const NEWEST_EVENT_VERSION: &str =
    "SELECT max(iif(json_valid(record), record ->> 'v', NULL)) FROM events";

/// Returns the format's version, which is 0 for an empty database, or refuses an unknown one. Only reads.
pub(crate) fn inspect(connection: &Connection, path: &Path) -> Result<i64, StoreError> {
    let number = |query| {
        let found = connection.query_row(query, [], |row| row.get::<_, Option<i64>>(0));
        found.map(Option::unwrap_or_default).map_err(|error| StoreError::of_database(path, error))
    };
    let (found, known) = (number("PRAGMA user_version")?, NEWEST_FORMAT);
    if found > known {
        return Err(StoreError::TooNew { path: path.to_owned(), what: "format", found, known });
    }
    if found != 0 && found < OLDEST_FORMAT {
        return Err(StoreError::TooOld { path: path.to_owned(), found });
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
pub(crate) fn upgrade(connection: &mut Connection, from: i64) -> rusqlite::Result<()> {
    if from == 0 {
        connection.execute_batch("PRAGMA auto_vacuum = INCREMENTAL")?;
    }
    connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")?;
    if from == NEWEST_FORMAT {
        return Ok(());
    }
    let transaction = connection.transaction()?;
    for (_, sql) in MIGRATIONS.iter().filter(|(format, _)| *format > from) {
        transaction.execute_batch(sql)?;
    }
    transaction.pragma_update(None, "user_version", NEWEST_FORMAT)?;
    transaction.commit()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_released_formats_open() {
        let (mut connection, path) = (Connection::open_in_memory().unwrap(), Path::new("ledger"));
        for from in [0, 3] {
            assert_eq!(inspect(&connection, path).unwrap(), from);
            upgrade(&mut connection, from).unwrap();
            assert_eq!(inspect(&connection, path).unwrap(), NEWEST_FORMAT);
            connection.pragma_update(None, "user_version", 3).unwrap();
        }
        for format in [1, 2] {
            connection.pragma_update(None, "user_version", format).unwrap();
            assert!(matches!(inspect(&connection, path), Err(StoreError::TooOld { .. })));
        }
    }
}
