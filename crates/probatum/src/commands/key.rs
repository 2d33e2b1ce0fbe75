//! `probatum key`

use std::io::{self, Write};

use serde_json::json;

use crate::failure::Failure;
use crate::machine::Machine;

pub(super) fn key(machine: &Machine, json: bool) -> Result<(), Failure> {
    let key = machine.store()?.signing_key()?.public().to_string();
    let line = if json { json!({ "public_key": key }).to_string() } else { key };
    Ok(writeln!(io::stdout(), "{line}")?)
}
