//! `probatum diff`

use std::io::{self, Write};

use probatum_core::{Content, Secrets};
use probatum_workspace::Change;
use serde_json::{Value, json};

use crate::failure::Failure;
use crate::grants;
use crate::machine::Machine;
use crate::ui::text;

pub(super) fn diff(machine: &Machine, name: &str, json: bool) -> Result<(), Failure> {
    let store = machine.store()?;
    let run = store.find_run(name, &machine.project)?;
    let state = store.state(run)?;
    let changes = probatum_workspace::changes(state.spans(), &store)?;
    let secrets = grants::secrets_of(&state);
    if json {
        writeln!(
            io::stdout(),
            "{}",
            json!({ "run_id": run, "files": to_json(&changes, Some(&store), &secrets)? })
        )?;
    } else if changes.is_empty() {
        writeln!(anstream::stderr(), "Run {run} changed no file.")?;
    } else {
        print(&changes, &store, &secrets)?;
    }
    Ok(())
}

pub(super) fn print(
    changes: &[Change],
    content: &dyn Content,
    secrets: &Secrets,
) -> io::Result<()> {
    let mut out = anstream::stdout().lock();
    for change in changes {
        let patch = change.patch(content)?;
        let diff = secrets.mask(&patch.text);
        if out.is_terminal() {
            text::diff(&diff).try_for_each(|line| writeln!(out, "{line}"))?;
        } else {
            text::patch(&diff).try_for_each(|line| writeln!(out, "{line}"))?;
        }
    }
    Ok(())
}

/// With `content`, each file has its diff.
pub(super) fn to_json(
    changes: &[Change],
    content: Option<&dyn Content>,
    secrets: &Secrets,
) -> io::Result<Vec<Value>> {
    let file = |change: &Change| {
        let mut file =
            json!({ "path": text::masked(&change.path, secrets), "status": change.status() });
        if let Some(patch) = content.map(|content| change.patch(content)).transpose()? {
            (file["added"], file["removed"]) = (patch.added.into(), patch.removed.into());
            file["diff"] = secrets.mask(&patch.text).into();
        }
        Ok(file)
    };
    changes.iter().map(file).collect()
}
