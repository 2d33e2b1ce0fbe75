#![allow(clippy::unwrap_used)]

mod cost;
mod faults;
mod requests;
mod scripted;
mod setup;
mod streams;
mod support;
