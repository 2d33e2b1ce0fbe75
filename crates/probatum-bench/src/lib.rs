//! The host benchmark. A sample passes only on an oracle's reading of the files, and a proof from the ledger.

pub mod built_in_drivers;
mod concurrent_writer;
mod driver_contract;
mod fixture;
mod launcher;
mod manifest;
mod matrix;
mod model_host;
mod oracle;
mod report;
mod sample;
mod simulated_host;

pub use driver_contract::{DriverClaim, DriverInstructions, HandOverFile};
pub use launcher::{Driver, LocalLauncher};
pub use manifest::{Case, CaseKind, Manifest};
pub use matrix::{Matrix, MatrixDesign};
pub use probatum_prover::{CallMode, Status, SyntaxTrees};
pub use report::{Report, Sample};
pub use sample::{DriverFault, SampleTaker};
