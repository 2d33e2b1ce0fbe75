//! `probatum export`

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use probatum_core::{Content, RunId};
use probatum_store::{Sealed, Store};
use probatum_verify::Proof;
use serde_json::json;

use crate::cli::ExportFormat;
use crate::failure::Failure;
use crate::grants;
use crate::machine::Machine;
use crate::ui::{self, text};

pub(super) fn export(
    machine: &Machine,
    name: &str,
    path: &Path,
    format: ExportFormat,
    json: bool,
) -> Result<(), Failure> {
    let store = machine.store()?;
    let run = store.find_run(name, &machine.project)?;
    let sealed = store.sealed(run)?;
    let later_events = sealed.later_events;
    let signed = issue(&store, run, sealed)?;
    // What `verify` would refuse is not written, and the report says what `verify` would.
    let proof = Proof::open(&signed, None)?;
    let content = match format {
        ExportFormat::Proof => signed,
        ExportFormat::Markdown => ui::proof::markdown(&proof),
    };
    if path == Path::new("-") {
        return Ok(io::stdout().write_all(content.as_bytes())?);
    }
    fs::write(path, content)
        .map_err(|error| Failure::usage(format!("cannot write {}: {error}", path.display())))?;

    let (verdict, signer) = (proof.summary.verdict, proof.signer.to_string());
    let message = if json {
        let path = path.to_string_lossy();
        json!({ "run_id": run, "path": path, "verdict": verdict, "signer": signer }).to_string()
    } else {
        let since = match later_events {
            0 => "",
            _ => " It is as the run ended, without what has been recorded since.",
        };
        format!("Wrote {}: run {run}, {}.{since}", text::path(path), text::name_of(verdict))
    };
    Ok(writeln!(anstream::stdout(), "{message}")?)
}

pub(crate) fn issue(store: &Store, run: RunId, sealed: Sealed) -> Result<String, Failure> {
    let secrets = grants::secrets_of(&store.state(run)?);
    Proof::issue(sealed, |coverage| {
        // The rules hold whole ignore files. They are bound by their hash, so they cannot be masked, only withheld.
        let rules = store.get_text(coverage)?;
        Ok(Some(rules).filter(|rules| secrets.find(rules).is_empty()))
    })
}
