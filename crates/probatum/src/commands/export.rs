//! `probatum export`

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use probatum_core::{Content, RunId, Verdict};
use probatum_store::{Sealed, Store};
use probatum_verify::Proof;
use schemars::JsonSchema;
use serde::Serialize;

use super::reports::print;
use crate::cli::ExportFormat;
use crate::failure::Failure;
use crate::grants;
use crate::machine::Machine;
use crate::ui::{self, text};

#[derive(Serialize, JsonSchema)]
pub(crate) struct Exported {
    run_id: RunId,
    path: String,
    verdict: Verdict,
    /// The public key, as `verify` takes it.
    signer: String,
    #[serde(skip)]
    content: String,
    #[serde(skip)]
    later_events: u64,
}

pub(super) fn export(
    machine: &Machine,
    name: &str,
    path: &Path,
    format: ExportFormat,
    json: bool,
) -> Result<(), Failure> {
    if path == Path::new("-") {
        let exported = Exported::make(machine, name, path, format)?;
        return Ok(io::stdout().write_all(exported.content.as_bytes())?);
    }
    let exported = Exported::write(machine, name, path, format)?;
    print(json, &exported, || {
        let since = match exported.later_events {
            0 => "",
            _ => " It is as the run ended, without what has been recorded since.",
        };
        let verdict = text::name_of(exported.verdict);
        format!("Wrote {}: run {}, {verdict}.{since}", text::path(path), exported.run_id)
    })
}

impl Exported {
    pub(crate) fn write(
        machine: &Machine,
        name: &str,
        path: &Path,
        format: ExportFormat,
    ) -> Result<Self, Failure> {
        let exported = Self::make(machine, name, path, format)?;
        fs::write(path, &exported.content)
            .map_err(|error| Failure::usage(format!("cannot write {}: {error}", path.display())))?;
        Ok(exported)
    }

    fn make(
        machine: &Machine,
        name: &str,
        path: &Path,
        format: ExportFormat,
    ) -> Result<Self, Failure> {
        let store = machine.store()?;
        let run_id = store.find_run(name, &machine.project)?;
        let sealed = store.sealed(run_id)?;
        let later_events = sealed.later_events;
        let signed = issue(&store, run_id, sealed)?;
        // What `verify` would refuse is not written, and the report says what `verify` would.
        let proof = Proof::open(&signed, None)?;
        Ok(Self {
            run_id,
            path: path.to_string_lossy().into_owned(),
            verdict: proof.summary.verdict,
            signer: proof.signer.to_string(),
            content: match format {
                ExportFormat::Proof => signed,
                ExportFormat::Markdown => ui::proof::markdown(&proof),
            },
            later_events,
        })
    }
}

pub(crate) fn issue(store: &Store, run: RunId, sealed: Sealed) -> Result<String, Failure> {
    let secrets = grants::secrets_of(&store.state(run)?, store);
    Proof::issue(sealed, |coverage| {
        // The rules hold whole ignore files. They are bound by their hash, so they cannot be masked, only withheld.
        let rules = store.get_text(coverage)?;
        Ok(Some(rules).filter(|rules| secrets.find(rules).is_empty()))
    })
}
