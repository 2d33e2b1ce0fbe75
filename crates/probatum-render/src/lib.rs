//! Puts runs into words for a person, safe for a terminal or a page. It prints nothing.

pub mod apply;
pub mod approval;
pub mod check_report;
mod events;
pub mod outside_tree;
pub mod pending;
pub mod proof;
pub mod restore;
mod shown_replies;
pub mod summary;
pub mod text;

pub use events::{EventRenderer, TextSink};
pub use proof::ExportFormat;
