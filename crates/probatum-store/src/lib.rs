//! What is kept on disk: each run's chain of events, and content by its hash.
//!
//! Both live in one SQLite database, so the commit that makes an event durable also makes durable the content
//! that it names.

mod content;
mod database;
mod error;
mod format;
mod gc;
mod hashes;
mod ledger;
mod locks;
mod pins;
mod runs;

pub use database::Store;
pub use error::StoreError;
pub use gc::{Collection, Hold, Retention};
pub use ledger::{Durability, Entry};
pub use locks::Lock;
pub use runs::RunInfo;
