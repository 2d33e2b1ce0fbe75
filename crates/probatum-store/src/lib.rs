//! What is kept on disk: each run's chain of events and its seal, and content by its hash.
//!
//! They live in one SQLite database, so the commit that makes an event durable also makes durable the content
//! that it names.

mod content;
mod database;
mod error;
mod format;
mod gc;
mod key;
mod ledger;
mod locks;
mod named_hashes;
mod pins;
mod runs;
mod seal;
mod untrusted_store;

pub use database::Store;
pub use error::StoreError;
pub use gc::{GcResult, KeepReason, Retention};
pub use key::{InvalidKey, PublicKey, SecretKey};
pub use ledger::{Durability, Entry};
pub use locks::Lock;
pub use runs::RunInfo;
pub use seal::SealedRun;
pub use untrusted_store::{UntrustedStore, UnusableStore};
