//! Runs scenarios on fresh copies of their fixtures, grades each attempt by the ledger and the files, and reports.
//! An [`AttemptRunner`] makes the attempts: [`RuntimeAttemptRunner`] does so through the runtime.

mod attempt;
mod attempt_runner;
mod compare;
mod copy_fixture;
mod cost_meter;
mod dataset;
mod error;
mod evaluation;
mod fixture;
mod formatting;
mod grade;
mod html;
mod junit;
mod ledger_summary;
mod plan;
mod progress_log;
mod report;
mod request;
mod run_excerpt;
mod runtime_attempts;
mod scratch;
mod statistics;

pub use attempt::{Attempt, PendingAttempt, Status};
pub use attempt_runner::{AttemptOutput, AttemptRunner, CapturedText, CommandOutput};
pub use compare::Comparison;
pub use copy_fixture::{FixtureExclusions, remove as remove_copy};
pub use cost_meter::{Cost, CostMeter};
pub use dataset::Dataset;
pub use error::EvalError;
pub use evaluation::Evaluation;
pub use fixture::{Fixture, tree_of};
pub use html::{ExcerptLookup, write_html};
pub use junit::write_junit;
pub use plan::{Attempts, Plan, Slot};
pub use report::{EvaluatedAgent, Report};
pub use request::{EvalProgress, EvalRequest, MOST_JOBS, PreparedEvaluation};
pub use run_excerpt::RunExcerpt;
pub use runtime_attempts::{RuntimeAttemptRunner, models_of};
pub use scratch::{ScratchDirectory, private_directory};
