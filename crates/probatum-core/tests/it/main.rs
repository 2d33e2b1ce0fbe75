#![allow(clippy::unwrap_used)]

mod policy;
mod secrets;
mod shell;
mod templates;
