//! `probatum init`

use std::io::Write;

use probatum_core::Command;
use probatum_render::text;
use probatum_runtime::{Failure, Project};
use serde_json::json;

pub(super) fn init(project: &Project, json: bool) -> Result<(), Failure> {
    let check = probatum_checks::detect(project.programs());
    let path = project.loader()?.init(check.as_slice())?.display().to_string();
    let command = check.map(|check| Command::Argv(check.command).to_string());
    let message = match command {
        command if json => json!({ "path": path, "check": command }).to_string(),
        Some(command) => {
            text::line(&format!("Wrote and trusted {path}. A run must pass `{command}`."))
        }
        None => text::line(&format!(
            "Wrote and trusted {path}. No test command was found: add one under `checks`, then run `probatum trust`."
        )),
    };
    Ok(writeln!(anstream::stdout(), "{message}")?)
}
