//! Detects a project's checks, and says how to run one and what its run means.

mod detect;
mod guard;
mod job;
mod programs;
mod results;
mod test_files;

pub use detect::detect;
pub use guard::{
    ChangedTestText, CheckOutcome, ComparedTrees, Guard, GuardRuns, TreeSide, TrialVersion,
};
pub use job::{CheckJob, CheckRun};
pub use programs::{MissingForCheck, ProgramSearch};
pub use test_files::is_test_file;
