//! Tests of the built binary, through real processes, files and sockets. Every model here is simulated by a
//! loopback server, but for the one in `real_model`.
#![allow(clippy::unwrap_used, clippy::print_stdout)]

mod architecture;
mod bad_input;
mod bounds;
mod cheats;
mod code_mode;
mod commands;
mod compaction;
mod edits;
mod guard;
mod honest;
mod hygiene;
mod ledger;
mod permissions;
mod proofs;
mod pty;
mod read_only;
mod reads;
mod real_model;
mod receipts;
mod repairs;
mod resume;
mod runners;
mod samples;
mod setup;
mod simulation;
mod storage;
mod streams;
mod terminal;
mod trees;
mod undo;
mod users;
mod verdicts;
mod world;
mod wrap;
