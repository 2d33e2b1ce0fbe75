//! `probatum key`

use std::io::{self, Write};

use probatum_runtime::{Failure, Project};
use serde_json::json;

pub(super) fn key(project: &Project, pem: bool, json: bool) -> Result<(), Failure> {
    let key = project.store()?.signing_key()?.public();
    let key = if pem { key.to_pem() } else { key.to_string() };
    let line = if json { json!({ "public_key": key }).to_string() } else { key };
    Ok(writeln!(io::stdout(), "{line}")?)
}
