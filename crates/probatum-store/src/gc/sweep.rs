//! Deletes from the database, in transactions short enough for live runs to write between them.

use probatum_core::Digest;

use super::reachable::ReachableContent;
use crate::database::PAGE_BYTES;
use crate::{Store, StoreError};
use probatum_core::RunId;

const BATCH_ROWS: usize = 4096;
const BATCH_BYTES: u64 = 64 << 20;
const BATCH_PAGES: u64 = 2048;

impl Store {
    /// Returns `false` if the run has been taken up since it was judged.
    pub(super) fn remove_run(&self, run: RunId, seq: u64) -> Result<bool, StoreError> {
        let _owner = match self.lock_run(run) {
            Err(StoreError::InUse(_)) => return Ok(false),
            lock => lock?,
        };
        self.with(|inner| {
            // A power cut must not bring back a run whose logs have gone.
            inner.connection.execute_batch("PRAGMA synchronous = FULL")?;
            let transaction = inner.connection.transaction()?;
            let id = [run.to_string()];
            let deleted = transaction.execute("DELETE FROM events WHERE run = ?", id.clone())?;
            if deleted as u64 != seq {
                return transaction.rollback().map(|()| false);
            }
            transaction.execute("DELETE FROM seals WHERE run = ?", id.clone())?;
            transaction.execute("DELETE FROM runs WHERE id = ?", id)?;
            transaction.commit().map(|()| true)
        })
    }

    /// Removes a run that has come to nothing, unless a process owns it. The next collection frees its content.
    pub fn discard_run(&self, run: RunId) -> Result<(), StoreError> {
        if self.remove_run(run, self.last_seq(run)?)? {
            super::files::remove(self.run_directory(run))?;
        }
        Ok(())
    }

    /// Deletes the content that no run names and no process has pinned.
    pub(super) fn sweep(&self) -> Result<(), StoreError> {
        let mut marks = ReachableContent::new(self);
        let catch_up = |marks: &mut ReachableContent<'_>| {
            self.begun_runs()?.into_iter().try_for_each(|run| marks.follow(run))
        };
        catch_up(&mut marks)?;
        let query = "SELECT hash, length(compressed) FROM content";
        let mut unneeded = self.select(query, [], |row| Ok((Digest(row.get(0)?), row.get(1)?)))?;
        unneeded.retain(|(digest, _)| !marks.has(digest));

        loop {
            // Pins come before events: a process that has let go of its pins has written all of its events.
            let (_frozen, pinned) = self.freeze_pins()?;
            catch_up(&mut marks)?;
            let mut batch = next_batch(&mut unneeded);
            batch.retain(|digest| !marks.has(digest) && !pinned.contains(digest));
            self.delete_content(&batch)?;
            if unneeded.is_empty() {
                return Ok(());
            }
        }
    }

    fn delete_content(&self, digests: &[Digest]) -> Result<(), StoreError> {
        self.with(|inner| {
            let transaction = inner.connection.transaction()?;
            // A stat cache may name the deleted content, which no run refers to.
            if !digests.is_empty() {
                transaction.execute("DELETE FROM stamps", [])?;
            }
            let delete = "DELETE FROM content WHERE hash = ?";
            for digest in digests {
                transaction.prepare_cached(delete)?.execute([digest.0])?;
            }
            transaction.commit()
        })
    }

    /// Gives the free pages back to the file system.
    pub(super) fn shrink(&self) -> Result<(), StoreError> {
        let release = format!("PRAGMA incremental_vacuum({BATCH_PAGES})");
        for _ in 0..self.number("PRAGMA freelist_count")?.div_ceil(BATCH_PAGES) {
            // It frees one page for each row that is read.
            self.select(&release, [], |_| Ok(()))?;
        }
        self.select("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(())).map(drop)
    }

    pub(super) fn number(&self, query: &str) -> Result<u64, StoreError> {
        self.with(|inner| inner.connection.query_row(query, [], |row| row.get(0)))
            .map(i64::unsigned_abs)
    }

    /// The size of as many pages as `query` counts.
    pub(super) fn bytes_of(&self, query: &str) -> Result<u64, StoreError> {
        Ok(self.number(query)? * PAGE_BYTES)
    }
}

fn next_batch(sized: &mut Vec<(Digest, u32)>) -> Vec<Digest> {
    let (mut batch, mut bytes) = (Vec::new(), 0);
    while batch.len() < BATCH_ROWS
        && bytes < BATCH_BYTES
        && let Some((digest, size)) = sized.pop()
    {
        batch.push(digest);
        bytes += u64::from(size);
    }
    batch
}
