//! Makes a run's proof, and judges one. Nothing here opens a file or starts a process: the binary hands in the bytes,
//! and does the walk of a checkout and the rerun of a check itself.
#![forbid(unsafe_code)]

mod chain;
mod envelope;
mod proof;
mod refusal;
mod rerun;
mod summary;

pub use proof::{LARGEST_PROOF, Proof, UncommittedFiles, fingerprint};
pub use refusal::Refusal;
pub use summary::{CheckSummary, GuardState, Summary};
