//! Bodies and snapshots, compressed and stored once by their hash.

mod unpack;

use std::collections::HashMap;
use std::io;
use std::path::Path;

use probatum_core::{Body, ContentStore, Digest};
use rusqlite::{Connection, OptionalExtension, Row};

use crate::database::Database;
use crate::named_hashes::hashes_in;
use crate::runs::key;
use crate::{Store, StoreError};

/// Content is written with the next event, or once this much has gathered. The bound keeps memory flat and lets
/// other processes write between the batches of a large snapshot.
const BATCH_BYTES: usize = 8 << 20;
const COMPRESSION_LEVEL: i32 = 1;

#[derive(Default)]
pub(crate) struct PendingContent {
    packed: HashMap<Digest, CompressedContent>,
    bytes: usize,
}

struct CompressedContent {
    compressed: Vec<u8>,
    /// Whether the body contains hashes, so that `gc` decompresses only what can lead to other content.
    names_hashes: bool,
}

impl PendingContent {
    pub(crate) fn write(&self, connection: &Connection) -> rusqlite::Result<()> {
        // A row that is there already is damaged, or another process has just stored the same bytes.
        let mut insert = connection.prepare_cached(
            "INSERT INTO content (hash, compressed, names_hashes) VALUES (?1, ?2, ?3)
             ON CONFLICT (hash) DO UPDATE SET compressed = ?2, names_hashes = ?3",
        )?;
        self.packed.iter().try_for_each(|(digest, packed)| {
            insert.execute((digest.0, &packed.compressed, packed.names_hashes)).map(drop)
        })
    }
}

impl Database {
    fn add(&mut self, digest: Digest, packed: CompressedContent) -> rusqlite::Result<()> {
        self.unwritten.bytes += packed.compressed.len();
        self.unwritten.packed.insert(digest, packed);
        if self.unwritten.bytes >= BATCH_BYTES { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> rusqlite::Result<()> {
        let transaction = self.connection.transaction()?;
        self.unwritten.write(&transaction)?;
        transaction.commit()?;
        self.unwritten = PendingContent::default();
        Ok(())
    }

    fn compressed(&self, digest: Digest) -> rusqlite::Result<Option<Vec<u8>>> {
        if let Some(packed) = self.unwritten.packed.get(&digest) {
            return Ok(Some(packed.compressed.clone()));
        }
        let mut select =
            self.connection.prepare_cached("SELECT compressed FROM content WHERE hash = ?")?;
        // A flipped bit can give a value another type. That is damage to one body, and not to the database.
        let read = |row: &Row<'_>| Ok(row.get_ref(0)?.as_blob().map(Vec::from).unwrap_or_default());
        select.query_row([digest.0], read).optional()
    }
}

impl Store {
    /// Whether `bytes` are there undamaged, and will stay for as long as this process owns a run.
    ///
    /// A stored copy is compared each time, since the caller may hold the last sound one.
    fn pin_if_intact(&self, digest: Digest, bytes: &[u8]) -> Result<bool, StoreError> {
        self.pin(digest)?;
        let compressed = self.with(|inner| inner.compressed(digest))?;
        Ok(compressed.is_some_and(|compressed| unpack::equals(&compressed, bytes)))
    }
}

impl ContentStore for Store {
    fn put(&self, bytes: &[u8]) -> io::Result<Body> {
        let body = Body::of(bytes);
        if !self.pin_if_intact(body.sha256, bytes).map_err(io::Error::other)? {
            let packed = CompressedContent {
                compressed: zstd::bulk::compress(bytes, COMPRESSION_LEVEL)?,
                names_hashes: hashes_in(bytes).next().is_some(),
            };
            self.with(|inner| inner.add(body.sha256, packed)).map_err(io::Error::other)?;
        }
        Ok(body)
    }

    fn recall_stamps(&self, project: &Path) -> io::Result<Option<Vec<u8>>> {
        let query = "SELECT named, stamps FROM stamps WHERE project = ?";
        let read =
            || self.select(query, [key(project)], |row| row.try_into()).map(|mut rows| rows.pop());
        self.pin_found(|| read().map_err(io::Error::other))
    }

    fn keep_stamps(&self, project: &Path, stamps: &[u8], named: &[Digest]) -> io::Result<()> {
        let named = Vec::from_iter(named.iter().flat_map(|digest| digest.0));
        let kept = self.with(|inner| {
            inner.flush()?;
            let replace = "REPLACE INTO stamps VALUES (?, ?, ?)";
            inner.connection.execute(replace, (key(project), named, stamps))
        });
        kept.map(drop).map_err(io::Error::other)
    }

    fn get(&self, digest: Digest) -> io::Result<Vec<u8>> {
        let fault =
            |kind, what| io::Error::new(kind, format!("the stored content {digest:.12} is {what}"));
        let compressed = self.with(|inner| inner.compressed(digest)).map_err(io::Error::other)?;
        let compressed = compressed.ok_or_else(|| fault(io::ErrorKind::NotFound, "missing"))?;
        let bytes = unpack::whole(&compressed).ok().filter(|bytes| Digest::of(bytes) == digest);
        bytes.ok_or_else(|| fault(io::ErrorKind::InvalidData, "damaged"))
    }
}
