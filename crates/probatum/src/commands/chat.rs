//! `probatum chat`

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use probatum_config::Flags;
use probatum_runtime::{Failure, Project};

use crate::{setup, signals};

pub(super) fn chat(
    project: Project,
    flags: Flags,
    in_worktree: bool,
    json: bool,
) -> Result<ExitCode, Failure> {
    if json {
        return Err(Failure::usage("chat prints no JSON; `probatum run --json PROMPT` does"));
    }
    let is_dumb = project.environment.variable("TERM").is_some_and(|term| term == "dumb");
    if is_dumb || !io::stdin().is_terminal() || !io::stdout().is_terminal() {
        return Err(Failure::usage(
            "chat needs a terminal that can move its cursor; without one, use `probatum run PROMPT`",
        ));
    }
    let config = setup::config(&project, &flags)?;
    probatum_tui::open(project, config, flags, in_worktree, signals::catch)
}
