//! `probatum trust`

use std::io::Write;

use probatum_config::FILE_NAME;
use serde_json::json;

use crate::failure::Failure;
use crate::machine::Machine;
use crate::ui::{ask, text};

pub(super) fn trust(machine: &Machine, json: bool) -> Result<(), Failure> {
    let loader = machine.loader()?;
    let missing = || {
        Failure::usage(format!(
            "{} has no {FILE_NAME}; `probatum init` writes one",
            machine.project.display()
        ))
    };
    let file = loader.project_file()?.ok_or_else(missing)?;
    loader.trust(&file)?;
    let path = file.path().to_string_lossy();
    let message = match json {
        true => json!({ "path": path, "powers": file.powers() }).to_string(),
        false => format!("Trusted {} as it is now.{}", text::line(&path), ask::powers(&file)),
    };
    Ok(writeln!(anstream::stdout(), "{message}")?)
}
