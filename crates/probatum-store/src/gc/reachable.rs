//! Finds the content that runs need.
//!
//! Whatever looks like a hash is taken for one, in events and in the content that they lead to. That may keep too
//! much, but a new kind of event or body is safe without a word here.

use std::collections::{HashMap, HashSet};

use probatum_core::{Digest, RunId};

use crate::named_hashes::hashes_in;
use crate::{Store, StoreError};

/// As bytes, and with no check of the chain: a damaged run keeps all that it still names.
const EVENTS: &str =
    "SELECT seq, CAST(record AS BLOB) FROM events WHERE run = ? AND seq > ? ORDER BY seq LIMIT 512";
const SIZE: &str = "SELECT length(compressed) FROM content WHERE hash = ?";
const NAMING: &str = "SELECT compressed FROM content INDEXED BY content_that_names_hashes WHERE hash = ? AND names_hashes";

pub(super) struct ReachableContent<'a> {
    store: &'a Store,
    needed: HashSet<Digest>,
    /// The last event of each run that has been followed.
    followed: HashMap<RunId, i64>,
    /// The bytes of the events and the content that are marked.
    pub bytes: u64,
}

impl<'a> ReachableContent<'a> {
    pub(super) fn new(store: &'a Store) -> Self {
        Self { store, needed: HashSet::new(), followed: HashMap::new(), bytes: 0 }
    }

    pub(super) fn has(&self, digest: &Digest) -> bool {
        self.needed.contains(digest)
    }

    /// Marks what `run` needs, going on from where the last call for it stopped.
    pub(super) fn follow(&mut self, run: RunId) -> Result<(), StoreError> {
        loop {
            let after = self.followed.get(&run).copied().unwrap_or(0);
            let events: Vec<(i64, Vec<u8>)> =
                self.store.select(EVENTS, (run.to_string(), after), |row| row.try_into())?;
            if events.is_empty() {
                return Ok(());
            }
            for (seq, record) in events {
                self.bytes += record.len() as u64;
                self.mark(hashes_in(&record).collect())?;
                self.followed.insert(run, seq);
            }
        }
    }

    fn mark(&mut self, mut named: Vec<Digest>) -> Result<(), StoreError> {
        while let Some(digest) = named.pop() {
            if self.has(&digest) {
                continue;
            }
            // A hash with no content is left unmarked: a live run may yet store it, and what it names.
            let sizes = self.store.select(SIZE, [digest.0], |row| row.get::<_, u32>(0))?;
            let Some(&size) = sizes.first() else { continue };
            self.needed.insert(digest);
            self.bytes += u64::from(size);
            let bodies: Vec<Vec<u8>> = self.store.select(NAMING, [digest.0], |row| row.get(0))?;
            for compressed in bodies {
                // Nobody can reach anything through a body that does not unpack.
                named.extend(hashes_in(&zstd::decode_all(&*compressed).unwrap_or_default()));
            }
        }
        Ok(())
    }
}
