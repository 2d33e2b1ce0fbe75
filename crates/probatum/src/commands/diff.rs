//! `probatum diff`

use std::io::Write;

use serde_json::json;

use crate::failure::Failure;
use crate::machine::{self, Machine};
use crate::ui::text;

pub(super) fn diff(machine: &Machine, name: &str, json: bool) -> Result<(), Failure> {
    let store = machine.store()?;
    let run = store.find_run(name, &machine.project)?;
    let changes = probatum_workspace::changes(&store.state(run)?.spans, &store)?;
    let (secrets, mut out, mut files) =
        (machine::secrets(&[]), anstream::stdout().lock(), Vec::new());
    for change in &changes {
        let patch = change.patch(&store)?;
        let diff = secrets.mask(&patch.text);
        if json {
            let status = text::status_of(change);
            files.push(json!({ "path": change.path.to_string_lossy(), "status": status, "added": patch.added, "removed": patch.removed, "diff": diff }));
        } else if out.is_terminal() {
            text::diff(&diff).try_for_each(|line| writeln!(out, "{line}"))?;
        } else {
            text::patch(&diff).try_for_each(|line| writeln!(out, "{line}"))?;
        }
    }
    if json {
        writeln!(out, "{}", json!({ "run_id": run, "files": files }))?;
    } else if changes.is_empty() {
        writeln!(anstream::stderr(), "Run {run} changed no file.")?;
    }
    Ok(())
}
