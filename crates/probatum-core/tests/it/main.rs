#![allow(clippy::unwrap_used)]

mod extensions;
mod policy;
mod secrets;
mod shell;
mod templates;
