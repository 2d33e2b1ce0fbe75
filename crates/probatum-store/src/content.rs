//! Bodies and snapshots, compressed and stored once by their hash.

use std::collections::HashMap;
use std::io;

use probatum_core::{Body, Content, Digest};
use rusqlite::{Connection, OptionalExtension, TransactionBehavior};

use crate::Store;
use crate::database::Inner;

/// Content is written with the next event, or once this much has gathered. The bound keeps memory flat and lets
/// other processes write between the batches of a large snapshot.
const BATCH_BYTES: usize = 8 << 20;
const COMPRESSION_LEVEL: i32 = 1;

#[derive(Default)]
pub(crate) struct Unwritten {
    compressed: HashMap<Digest, Vec<u8>>,
    bytes: usize,
}

impl Unwritten {
    pub(crate) fn write(&self, connection: &Connection) -> rusqlite::Result<()> {
        let mut insert = connection
            .prepare_cached("INSERT OR IGNORE INTO content (hash, compressed) VALUES (?, ?)")?;
        self.compressed
            .iter()
            .try_for_each(|(digest, compressed)| insert.execute((digest.0, compressed)).map(drop))
    }
}

impl Inner {
    fn has(&self, digest: Digest) -> rusqlite::Result<bool> {
        Ok(self.unwritten.compressed.contains_key(&digest)
            || self
                .connection
                .prepare_cached("SELECT 1 FROM content WHERE hash = ?")?
                .exists([digest.0])?)
    }

    fn add(&mut self, digest: Digest, compressed: Vec<u8>) -> rusqlite::Result<()> {
        self.unwritten.bytes += compressed.len();
        self.unwritten.compressed.insert(digest, compressed);
        if self.unwritten.bytes >= BATCH_BYTES {
            let transaction =
                self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            self.unwritten.write(&transaction)?;
            transaction.commit()?;
            self.unwritten = Unwritten::default();
        }
        Ok(())
    }

    fn compressed(&self, digest: Digest) -> rusqlite::Result<Option<Vec<u8>>> {
        if let Some(compressed) = self.unwritten.compressed.get(&digest) {
            return Ok(Some(compressed.clone()));
        }
        let mut select =
            self.connection.prepare_cached("SELECT compressed FROM content WHERE hash = ?")?;
        select.query_row([digest.0], |row| row.get(0)).optional()
    }
}

impl Content for Store {
    fn put(&self, bytes: &[u8]) -> io::Result<Body> {
        let body = Body::of(bytes);
        if !self.inner.lock().has(body.sha256).map_err(io::Error::other)? {
            let compressed = zstd::bulk::compress(bytes, COMPRESSION_LEVEL)?;
            self.inner.lock().add(body.sha256, compressed).map_err(io::Error::other)?;
        }
        Ok(body)
    }

    fn get(&self, digest: Digest) -> io::Result<Vec<u8>> {
        let fault =
            |kind, what| io::Error::new(kind, format!("the stored content {digest:.12} is {what}"));
        let compressed = self.inner.lock().compressed(digest).map_err(io::Error::other)?;
        let compressed = compressed.ok_or_else(|| fault(io::ErrorKind::NotFound, "missing"))?;
        let bytes = zstd::decode_all(compressed.as_slice())
            .ok()
            .filter(|bytes| Digest::of(bytes) == digest);
        bytes.ok_or_else(|| fault(io::ErrorKind::InvalidData, "damaged"))
    }
}
