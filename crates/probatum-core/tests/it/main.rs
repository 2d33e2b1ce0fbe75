#![allow(clippy::unwrap_used)]

mod extensions;
mod hosts;
mod policy;
mod secrets;
mod shell;
mod templates;
