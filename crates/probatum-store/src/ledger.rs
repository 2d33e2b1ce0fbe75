//! Appends to a run's chain of events, and reads it back.

use std::fs::File;
use std::thread;

use probatum_core::{Digest, EVENT_VERSION, Event, Lane, Record, RunId, RunState};
use rusqlite::{Connection, OptionalExtension, Row};

use crate::content::PendingContent;
use crate::database::Database;
use crate::{SecretKey, Store, StoreError, format, seal};

/// A record, and the exact text that is stored and hashed.
#[derive(Debug, Clone)]
pub struct Entry {
    pub record: Record,
    pub json: String,
}

/// What an append must survive before it returns. Either way it survives the death of this process.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Durability {
    Crash,
    /// This also makes every earlier append safe from a power cut.
    PowerLoss,
    /// As `Crash`, and the sync for a power cut begins at once, on a thread of its own.
    PowerLossSoon,
}

/// How many events are held in memory while a run is read.
const PAGE: usize = 512;

impl Store {
    /// Adds `event` to the end of the chain, which another process may have extended. The end of a run is sealed.
    pub fn append(
        &self,
        run: RunId,
        event: Event,
        durability: Durability,
    ) -> Result<Entry, StoreError> {
        self.append_in(run, None, event, durability)
    }

    pub fn append_in(
        &self,
        run: RunId,
        lane: Option<Lane>,
        event: Event,
        durability: Durability,
    ) -> Result<Entry, StoreError> {
        let is_end = matches!(event, Event::RunFinished { .. });
        let key = is_end.then(|| self.signing_key()).transpose()?;
        let entry = self.with(|inner| inner.append(run, lane, event, durability, key.as_ref()))?;
        if durability == Durability::PowerLossSoon {
            // SQLite locks no byte of its log, so closing this descriptor releases nothing. Its own next sync
            // reports an error that this one meets.
            let log = self.ledger().with_extension("db-wal");
            let sync = move || File::options().write(true).open(log)?.sync_data();
            thread::Builder::new().spawn(sync).map_err(|error| self.unusable(error))?;
        }
        Ok(entry)
    }

    /// Gives `visit` each event after `seq`, in order, checking the chain on the way.
    pub fn read_after<E: From<StoreError>>(
        &self,
        run: RunId,
        mut seq: u64,
        mut visit: impl FnMut(Entry) -> Result<(), E>,
    ) -> Result<(), E> {
        loop {
            let page = self.read_page(run, seq)?;
            let is_last = page.len() < PAGE;
            seq += page.len() as u64;
            page.into_iter().try_for_each(&mut visit)?;
            if is_last {
                return Ok(());
            }
        }
    }

    /// The number of the run's last event.
    pub fn last_seq(&self, run: RunId) -> Result<u64, StoreError> {
        let last = self.with(|inner| last_link(&inner.connection, run, u64::MAX))?;
        Ok(last.map_or(0, |(seq, _)| seq))
    }

    pub fn state(&self, run: RunId) -> Result<RunState, StoreError> {
        let mut state = RunState::default();
        self.read_after(run, 0, |entry| {
            state.apply(&entry.record);
            Ok::<_, StoreError>(())
        })?;
        Ok(state)
    }

    fn read_page(&self, run: RunId, after: u64) -> Result<Vec<Entry>, StoreError> {
        let link = self.with(|inner| last_link(&inner.connection, run, after))?;
        let query =
            "SELECT record, hash FROM events WHERE run = ? AND seq > ? ORDER BY seq LIMIT ?";
        let read = |row: &Row<'_>| Ok((row.get::<_, String>(0)?, Digest(row.get(1)?)));
        let rows = self.select(query, (run.to_string(), column(after), PAGE as i64), read)?;
        let mut prev = link.map(|(_, hash)| hash);
        let mut page = Vec::new();
        for (seq, (json, hash)) in (after + 1..).zip(rows) {
            let record = serde_json::from_str::<Record>(&json).ok();
            if record.as_ref().is_none_or(|record| record.v > EVENT_VERSION) {
                // A newer version may have written it since this process opened the ledger.
                let fields: serde_json::Value = serde_json::from_str(&json).unwrap_or_default();
                format::require_known_event(fields["v"].as_i64().unwrap_or(0), &self.ledger())?;
            }
            let is_linked =
                |record: &Record| (record.run_id, record.seq, record.prev) == (run, seq, prev);
            let record = record.filter(|record| is_linked(record) && Digest::of(&json) == hash);
            page.push(Entry { record: record.ok_or(StoreError::BrokenChain { run, seq })?, json });
            prev = Some(hash);
        }
        Ok(page)
    }
}

impl Database {
    fn append(
        &mut self,
        run: RunId,
        lane: Option<Lane>,
        event: Event,
        durability: Durability,
        seal_with: Option<&SecretKey>,
    ) -> rusqlite::Result<Entry> {
        let Self { connection, unwritten } = self;
        connection.execute_batch(match durability {
            Durability::Crash | Durability::PowerLossSoon => "PRAGMA synchronous = NORMAL",
            Durability::PowerLoss => "PRAGMA synchronous = FULL",
        })?;
        let transaction = connection.transaction()?;
        let last = last_link(&transaction, run, u64::MAX)?;
        let record = Record {
            event,
            run_id: run,
            lane,
            seq: last.map_or(1, |(seq, _)| seq + 1),
            time_ms: jiff::Timestamp::now().as_millisecond(),
            v: EVENT_VERSION,
            prev: last.map(|(_, hash)| hash),
        };
        let json = serde_json::to_string(&record)
            .map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?;
        unwritten.write(&transaction)?;
        transaction
            .prepare_cached("INSERT INTO events (run, seq, record, hash) VALUES (?, ?, ?, ?)")?
            .execute((run.to_string(), column(record.seq), &json, Digest::of(&json).0))?;
        let entry = Entry { record, json };
        seal_with.map(|key| seal::write(&transaction, &entry, key)).transpose()?;
        transaction.commit()?;
        *unwritten = PendingContent::default();
        Ok(entry)
    }
}

/// The number and hash of the last event up to `seq`.
fn last_link(
    connection: &Connection,
    run: RunId,
    seq: u64,
) -> rusqlite::Result<Option<(u64, Digest)>> {
    let query = "SELECT seq, hash FROM events WHERE run = ? AND seq <= ? ORDER BY seq DESC LIMIT 1";
    let read = |row: &Row<'_>| Ok((row.get::<_, i64>(0)?.cast_unsigned(), Digest(row.get(1)?)));
    connection.prepare_cached(query)?.query_row((run.to_string(), column(seq)), read).optional()
}

fn column(seq: u64) -> i64 {
    seq.try_into().unwrap_or(i64::MAX)
}
