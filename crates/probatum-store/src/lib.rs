//! What is kept on disk: each run's chain of events, and content by its hash.
//!
//! Both live in one SQLite database, so the commit that makes an event durable also makes durable the content
//! that it names.

mod content;
mod database;
mod ledger;
mod locks;
mod runs;

use std::io;
use std::path::PathBuf;

pub use database::Store;
pub use ledger::{Durability, Entry};
pub use locks::Lock;
use probatum_core::RunId;
pub use runs::RunInfo;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot use the state directory {}: {source}; PROBATUM_HOME names another", path.display())]
    Directory { path: PathBuf, source: io::Error },
    #[error("the ledger cannot be read or written: {0}")]
    Database(#[from] rusqlite::Error),
    #[error("the ledger was written by a newer version of Probatum; upgrade to open it")]
    TooNew,
    #[error("the ledger cannot be brought up to date: {0}")]
    Migration(rusqlite_migration::Error),
    #[error("the record of run {run} was altered or damaged at event {seq}")]
    BrokenChain { run: RunId, seq: u64 },
    #[error("an event cannot be encoded: {0}")]
    Encoding(#[from] serde_json::Error),
    #[error("no run matches `{0}`; `probatum runs` lists them")]
    UnknownRun(String),
    #[error("`{0}` matches several runs; type more of the id")]
    AmbiguousRun(String),
    #[error("run {0} is in use by another process; wait for that to end, or stop it")]
    InUse(RunId),
    #[error("this project has no runs yet; `probatum runs --all` lists every project's")]
    NoRuns,
    #[error("no random bytes for a run id: {0}")]
    Random(getrandom::Error),
}
