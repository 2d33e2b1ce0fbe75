//! A signature over the head of a run's chain. It is stored in the commit that ends the run, so no kill can part them.

use probatum_core::{Digest, DriverKind, Event, RunId};
use rusqlite::Connection;

use crate::{Entry, PublicKey, SecretKey, Store, StoreError};

#[derive(PartialEq, Eq)]
struct Seal {
    seq: u64,
    signer: PublicKey,
    signature: Vec<u8>,
}

/// A run as it stood when it last ended.
pub struct SealedRun {
    /// The stored text of each event, up to and including that end.
    pub events: Vec<String>,
    /// The key that sealed it.
    pub key: SecretKey,
    /// How many events have followed, such as an approval or an undo.
    pub later_events: u64,
}

/// No DSSE message begins like this, so neither kind of signature can pass for the other.
fn message(head: &Entry) -> Vec<u8> {
    let (run, seq) = (head.record.run_id, head.record.seq);
    format!("probatum-seal-v1 {run} {seq} {}", Digest::of(&head.json)).into_bytes()
}

pub(crate) fn write(
    connection: &Connection,
    head: &Entry,
    key: &SecretKey,
) -> rusqlite::Result<()> {
    let (run, seq) = (head.record.run_id.to_string(), head.record.seq.cast_signed());
    connection
        .prepare_cached("REPLACE INTO seals (run, seq, signer, signature) VALUES (?, ?, ?, ?)")?
        .execute((run, seq, key.public().0, key.sign(&message(head))))
        .map(drop)
}

impl Store {
    /// Refuses a run that has not ended, and one whose seal does not hold.
    pub fn sealed(&self, run: RunId) -> Result<SealedRun, StoreError> {
        let (mut events, mut later_events, mut is_resumed) = (Vec::new(), 0, false);
        let key = self.read_sealed(run, |entry, is_sealed| {
            if is_sealed {
                events.push(entry.json);
            } else {
                later_events += 1;
                is_resumed |= matches!(entry.record.event, Event::RunResumed { .. });
            }
        })?;
        let Some(key) = key.filter(|_| !is_resumed) else {
            let is_hosted =
                self.terms(run)?.is_some_and(|terms| terms.driver.kind == DriverKind::Host);
            let error = if is_hosted { StoreError::OpenSession } else { StoreError::Unfinished };
            return Err(error(run));
        };
        Ok(SealedRun { events, key, later_events })
    }

    /// Refuses a run whose seal does not hold, since a new one would vouch for whatever was altered.
    pub fn require_sealable(&self, run: RunId) -> Result<(), StoreError> {
        self.read_sealed(run, |_, _| ()).map(drop)
    }

    /// Gives `visit` each event, and whether the seal covers it. Returns the seal's key, if the run has ever ended.
    fn read_sealed(
        &self,
        run: RunId,
        visit: impl FnMut(Entry, bool),
    ) -> Result<Option<SecretKey>, StoreError> {
        // Anyone can sign. Only a key that this user holds makes a seal theirs.
        let own = |signer| self.key_for(signer)?.ok_or(StoreError::ForeignSeal { run, signer });
        self.read_signed(run, visit)?.map(own).transpose()
    }

    /// As [`Self::read_sealed`], whoever has signed.
    pub(crate) fn read_signed(
        &self,
        run: RunId,
        mut visit: impl FnMut(Entry, bool),
    ) -> Result<Option<PublicKey>, StoreError> {
        let seal = self.seal(run)?;
        let mut last_end = None;
        self.read_after(run, 0, |entry| {
            if matches!(entry.record.event, Event::RunFinished { .. }) {
                last_end = Some((entry.record.seq, message(&entry)));
            }
            let is_sealed = seal.as_ref().is_some_and(|seal| entry.record.seq <= seal.seq);
            visit(entry, is_sealed);
            Ok::<_, StoreError>(())
        })?;
        match (&seal, last_end) {
            (None, None) => Ok(None),
            (Some(Seal { seq, signer, signature }), Some((ended_at, end)))
                if *seq == ended_at && signer.has_signed(&end, signature) =>
            {
                Ok(Some(*signer))
            }
            _ if self.seal(run)? != seal => Err(StoreError::InUse(run)),
            _ => Err(StoreError::BrokenSeal(run)),
        }
    }

    fn seal(&self, run: RunId) -> Result<Option<Seal>, StoreError> {
        let query = "SELECT seq, signer, signature FROM seals WHERE run = ?";
        let mut seals = self.select(query, [run.to_string()], |row| {
            let seq = row.get::<_, i64>(0)?.cast_unsigned();
            Ok(Seal { seq, signer: PublicKey(row.get(1)?), signature: row.get(2)? })
        })?;
        Ok(seals.pop())
    }
}
