//! The child processes in which tools work on what they cannot trust.

use std::process::ExitCode;

use crate::{run_code, web_fetch};

/// Call this first in `main`. If this process is a tool's helper, does its job and returns its exit code.
pub fn run_helper() -> Option<ExitCode> {
    let served = match std::env::args_os().nth(1)?.to_str()? {
        run_code::ROLE => run_code::serve(),
        web_fetch::ROLE => web_fetch::serve(),
        _ => return None,
    };
    Some(served.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS))
}
