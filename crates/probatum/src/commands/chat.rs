//! `probatum chat`

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use probatum_config::Flags;

use crate::failure::Failure;
use crate::machine::{self, Machine};
use crate::setup;

pub(super) fn chat(machine: Machine, flags: Flags, json: bool) -> Result<ExitCode, Failure> {
    if json {
        return Err(Failure::usage("chat prints no JSON; `probatum run --json PROMPT` does"));
    }
    let is_dumb = machine::variable("TERM").is_some_and(|term| term == "dumb");
    if is_dumb || !io::stdin().is_terminal() || !io::stdout().is_terminal() {
        return Err(Failure::usage(
            "chat needs a terminal that can move its cursor; without one, use `probatum run PROMPT`",
        ));
    }
    let config = setup::config(&machine.loader()?, &flags)?;
    crate::chat::open(machine, config, flags)
}
