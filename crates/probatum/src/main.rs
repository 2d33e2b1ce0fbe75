//! The `probatum` command: arguments and the terminal. The libraries do the rest.

mod aside;
mod chat;
mod cli;
#[cfg_attr(not(feature = "temporal"), path = "cluster/absent.rs")]
mod cluster;
mod commands;
mod crew;
mod errand;
mod extensions;
mod failure;
mod grants;
mod hosting;
mod images;
mod lab;
mod machine;
mod oversight;
mod recorded;
mod report;
mod session;
mod setup;
mod signals;
mod terms;
mod ui;
mod worker;
mod worktree;

use std::process::ExitCode;

use clap::Parser;

use crate::cli::Cli;
use crate::failure::USAGE;

fn main() -> ExitCode {
    if let Some(code) = probatum_exec::run_helper().or_else(probatum_tools::run_helper) {
        return code;
    }
    match Cli::try_parse() {
        Ok(cli) => commands::dispatch(cli).unwrap_or_else(failure::Failure::report),
        Err(message) => {
            message.print().ok();
            // clap's own code for bad usage is the one that means "paused" here.
            if message.use_stderr() { USAGE.into() } else { ExitCode::SUCCESS }
        }
    }
}
