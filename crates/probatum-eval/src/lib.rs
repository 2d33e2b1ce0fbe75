//! Runs scenarios on fresh copies of their fixtures, grades each attempt by the ledger and the files, and reports.
//! It starts no process and calls no model itself: a [`Lab`] does that.

mod attempt;
mod attempt_runner;
mod compare;
mod copy;
mod cost_meter;
mod dataset;
mod error;
mod evaluation;
mod fixture;
mod grade;
mod html;
mod junit;
mod ledger_summary;
mod plan;
mod progress_log;
mod report;
mod local_runner;
mod request;
mod run_excerpt;
mod scratch;
mod statistics;
mod words;

pub use attempt::{Attempt, Status, Trial};
pub use attempt_runner::{Lab, Made, Printed, Ran};
pub use compare::Comparison;
pub use copy::{Withheld, remove as remove_copy};
pub use cost_meter::{Bill, Meter};
pub use dataset::Dataset;
pub use error::EvalError;
pub use evaluation::Evaluation;
pub use fixture::{Fixture, tree_of};
pub use html::{Stories, write_html};
pub use junit::write_junit;
pub use plan::{Attempts, Plan, Slot};
pub use report::{Report, Subject};
pub use run_excerpt::Story;
pub use local_runner::{LocalRunner, models_of};
pub use request::{EvalProgress, EvalRequest, MOST_JOBS, PreparedEvaluation};
pub use scratch::{Scratch, private_directory};
