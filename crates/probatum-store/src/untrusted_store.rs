//! Reads, as evidence, a state directory that another program could write. Nothing in it is trusted.

use std::fs::{self, Metadata};
use std::io::{self, Write};
use std::path::Path;

use probatum_core::{Body, Digest, Record, RunId};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};

use crate::database::{LEDGER, private_file};
use crate::runs::run_id;
use crate::{Store, StoreError, format};

const LABEL: &str = "sample";
const LARGEST_FILE: u64 = 64 << 20;
const LARGEST_COMPRESSED_BODY: u64 = 256 << 10;
const LARGEST_BODY: u64 = 1 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum UnusableStore {
    /// There is no ledger, or no such body.
    Absent,
    /// It does not have the label that it was given.
    Foreign,
    NotPrivate,
    NotRegular,
    TooLarge,
    /// The chain, a seal or a hash does not hold.
    Altered,
    Unreadable,
}

impl From<StoreError> for UnusableStore {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::BrokenChain { .. } | StoreError::BrokenSeal(_) => Self::Altered,
            _ => Self::Unreadable,
        }
    }
}

pub struct UntrustedStore(Store);

impl UntrustedStore {
    /// Makes a private state directory, and binds it to `label`.
    pub fn prepare(directory: &Path, label: &str) -> io::Result<()> {
        let directory = Store::prepare(directory).map_err(io::Error::other)?;
        private_file(&directory.join(LABEL))?.write_all(label.as_bytes())
    }

    /// `directory` has every link resolved, and nothing writes to it any more.
    pub fn open(directory: &Path, label: &str) -> Result<Self, UnusableStore> {
        require_private(directory, Metadata::is_dir)?;
        let file = |name: &str| {
            let path = directory.join(name);
            let is_regular = |file: &Metadata| file.is_file() && probatum_os::is_only_name(&path);
            let bytes = require_private(&path, is_regular)?.len();
            if bytes > LARGEST_FILE { Err(UnusableStore::TooLarge) } else { Ok(()) }
        };
        let found = file(LABEL).ok().and_then(|()| fs::read(directory.join(LABEL)).ok());
        if found.as_deref() != Some(label.as_bytes()) {
            return Err(UnusableStore::Foreign);
        }
        file(LEDGER)?;
        for suffix in ["wal", "shm", "journal"] {
            match file(&format!("{LEDGER}-{suffix}")) {
                Ok(()) | Err(UnusableStore::Absent) => {}
                Err(fault) => return Err(fault),
            }
        }
        let path = directory.join(LEDGER);
        let connection = connect(&path).map_err(|_| UnusableStore::Unreadable)?;
        if format::inspect(&connection, &path)? == 0 {
            return Err(UnusableStore::Absent);
        }
        Ok(Self(Store::over(connection, directory.to_owned())))
    }

    /// Every run that has an event.
    pub fn runs(&self) -> Result<Vec<RunId>, UnusableStore> {
        Ok(self.0.select("SELECT DISTINCT run FROM events", [], run_id)?)
    }

    /// The run's events, once its chain and any seal have held.
    pub fn records(&self, run: RunId) -> Result<Vec<Record>, UnusableStore> {
        let mut records = Vec::new();
        self.0.read_signed(run, |entry, _| records.push(entry.record))?;
        Ok(records)
    }

    /// Unpacks no more than the record says that there is.
    pub fn body(&self, body: Body) -> Result<Vec<u8>, UnusableStore> {
        let query =
            "SELECT iif(length(compressed) <= ?, compressed, NULL) FROM content WHERE hash = ?";
        let values = (LARGEST_COMPRESSED_BODY.cast_signed(), body.sha256.0);
        let stored = self.0.select(query, values, |row| row.get::<_, Option<Vec<u8>>>(0))?.pop();
        let compressed =
            stored.ok_or(UnusableStore::Absent)?.filter(|_| body.bytes <= LARGEST_BODY);
        zstd::bulk::decompress(&compressed.ok_or(UnusableStore::TooLarge)?, body.bytes as usize)
            .ok()
            .filter(|bytes| bytes.len() as u64 == body.bytes && Digest::of(bytes) == body.sha256)
            .ok_or(UnusableStore::Altered)
    }
}

fn require_private(
    path: &Path,
    is_of_its_kind: impl Fn(&Metadata) -> bool,
) -> Result<Metadata, UnusableStore> {
    match path.symlink_metadata() {
        Ok(found) if !is_of_its_kind(&found) => Err(UnusableStore::NotRegular),
        Ok(found) if probatum_os::has_open_mode(&found) => Err(UnusableStore::NotPrivate),
        Ok(found) => Ok(found),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Err(UnusableStore::Absent),
        Err(_) => Err(UnusableStore::Unreadable),
    }
}

fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NOFOLLOW;
    let connection = Connection::open_with_flags(path, flags)?;
    // A view in a table's place could compute for ever.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_VIEW, false)?;
    Ok(connection)
}
