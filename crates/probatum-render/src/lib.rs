//! Puts runs into words for a person, safe for a terminal or a page. It prints nothing.

pub mod approval;
mod events;
pub mod outside;
pub mod pending;
pub mod proof;
mod replies;
pub mod restore;
pub mod summary;
pub mod text;

pub use events::{EventRenderer, TextSink};
pub use proof::ExportFormat;
