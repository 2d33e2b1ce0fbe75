//! The host benchmark. A sample passes only on an oracle's reading of the files, and a proof from the ledger.

mod contract;
mod fixture;
mod manifest;
mod matrix;
mod oracle;
mod outsider;
mod report;
mod sample;

pub use contract::{Brief, Claim, Marker};
pub use manifest::{Case, Manifest, Task};
pub use matrix::{Design, Matrix};
pub use probatum_verify::bench::{Lane, Status, SyntaxTrees};
pub use report::{Report, Sample};
pub use sample::{Bench, DriverFault, Rig};
