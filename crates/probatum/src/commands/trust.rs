//! `probatum trust`

use probatum_render::text;
use std::io::Write;

use probatum_config::FILE_NAME;
use probatum_runtime::{Failure, Project};
use serde_json::json;

use crate::ui::ask;

pub(super) fn trust(project: &Project, json: bool) -> Result<(), Failure> {
    let loader = project.loader()?;
    let root = project.root.display();
    let missing =
        || Failure::usage(format!("{root} has no {FILE_NAME}; `probatum init` writes one"));
    let file = loader.project_file()?.ok_or_else(missing)?;
    loader.trust(&file)?;
    let path = file.path().to_string_lossy();
    let message = match json {
        true => json!({ "path": path, "powers": file.powers() }).to_string(),
        false => format!("Trusted {} as it is now.{}", text::line(&path), ask::powers(&file)),
    };
    Ok(writeln!(anstream::stdout(), "{message}")?)
}
