//! The host benchmark. A sample passes only on an oracle's reading of the files, and a proof from the ledger.

pub mod built_in;
mod concurrent_writer;
mod contract;
mod fixture;
mod launcher;
mod manifest;
mod matrix;
mod model_host;
mod oracle;
mod report;
mod sample;
mod simulated_host;

pub use contract::{Claim, DriverInstructions, Marker};
pub use launcher::{Driver, LocalLauncher};
pub use manifest::{Case, Manifest, Task};
pub use matrix::{Design, Matrix};
pub use probatum_prover::{Lane, Status, SyntaxTrees};
pub use report::{Report, Sample};
pub use sample::{Bench, DriverFault};
