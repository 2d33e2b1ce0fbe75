//! Runs scenarios on fresh copies of their fixtures, grades each attempt by the ledger and the files, and reports.
//! It starts no process and calls no model itself: a [`Lab`] does that.

mod attempt;
pub mod bench;
mod compare;
mod copy;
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
mod report;
mod statistics;

pub use attempt::{Attempt, Status};
pub use compare::Comparison;
pub use copy::Withheld;
pub use error::EvalError;
pub use evaluation::{Evaluation, Plan};
pub use grade::Mark;
pub use html::write_html;
pub use junit::write_junit;
pub use lab::{Lab, Made, Printed, Ran};
pub use meter::Meter;
pub use report::{Figures, Report, Subject};
