//! Runs scenarios on fresh copies of their fixtures, grades each attempt by the ledger and the files, and reports.
//! It starts no process and calls no model itself: a [`Lab`] does that.

mod attempt;
pub mod bench;
mod compare;
mod copy;
mod dataset;
mod error;
mod evaluation;
mod evidence;
mod fixture;
mod grade;
mod html;
mod junit;
mod lab;
mod logbook;
mod meter;
mod plan;
mod report;
mod scratch;
mod statistics;
mod story;
mod words;

pub use attempt::{Attempt, Status, Trial};
pub use compare::Comparison;
pub use copy::Withheld;
pub use dataset::Dataset;
pub use error::EvalError;
pub use evaluation::Evaluation;
pub use fixture::Fixture;
pub use html::{Stories, write_html};
pub use junit::write_junit;
pub use lab::{Lab, Made, Printed, Ran};
pub use meter::{Bill, Meter};
pub use plan::{Attempts, Plan, Slot};
pub use report::{Report, Subject};
pub use scratch::Scratch;
pub use story::Story;
