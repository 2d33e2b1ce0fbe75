//! Detects a project's checks, and says how to run one and what its run means.

mod detect;
mod guard;
mod job;
mod programs;
mod results;
mod setup_fault;
mod suspicions;
mod syntax;
mod test_files;

pub use detect::{SourceFiles, detect, detect_build};
pub use guard::{
    ChangedTestText, ComparedTrees, Guard, GuardRuns, ResultWithTests, TreeSide, TrialVersion,
};
pub use job::{CheckJob, CheckSite, FinishedCheck};
pub use programs::{CannotStart, ProgramSearch};
pub use results::read_as_every_report;
pub use suspicions::{Finding, RedTests};
pub use test_files::is_test_file;
