//! `probatum wrap`

use std::process::ExitCode;

use probatum_config::Flags;
use probatum_exec::StreamRouting;
use probatum_runtime::{Failure, Project, Work};

use crate::setup;
use crate::ui::Terminal;

pub(super) fn wrap(
    project: &Project,
    argv: Vec<String>,
    in_worktree: bool,
    flags: &Flags,
    json: bool,
) -> Result<ExitCode, Failure> {
    if let Some(program) = argv.first().filter(|name| project.programs().find(name).is_none()) {
        return Err(Failure::usage(format!(
            "`{program}` does not exist or is not executable; wrap takes a program and its arguments, and no shell reads them"
        )));
    }
    let work = Work::Command { argv, streams: streams(json) };
    let mut run = project.new_run(setup::trusted_config(project, flags)?, work);
    run.in_worktree = in_worktree;
    Terminal::drive(project, run, json)
}

pub(super) fn streams(json: bool) -> StreamRouting {
    if json { StreamRouting::StdoutToStderr } else { StreamRouting::Inherited }
}
