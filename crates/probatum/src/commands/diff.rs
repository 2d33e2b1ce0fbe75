//! `probatum diff`

use std::io::{self, Write};
use std::path::PathBuf;

use probatum_core::{Content, Secrets};
use probatum_workspace::Change;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use crate::failure::Failure;
use crate::grants;
use crate::machine::Machine;
use crate::ui::{outside, text};

pub(super) fn diff(machine: &Machine, name: &str, json: bool) -> Result<(), Failure> {
    let store = machine.store()?;
    let run = store.find_run(name, &machine.project)?;
    let state = store.state(run)?;
    let changes = probatum_workspace::changes(state.spans(), &store)?;
    let secrets = grants::secrets_of(&state, &store);
    let outside = outside::of(state.spans(), &store, &secrets)?;
    if json {
        let diff = json!({
            "run_id": run,
            "files": to_json(&changes, Some(&store), &secrets)?,
            "changed_ignored": outside.ignored_paths(),
            "changed_git": outside.git,
        });
        writeln!(io::stdout(), "{diff}")?;
    } else if changes.is_empty() && outside.is_empty() {
        writeln!(anstream::stderr(), "Run {run} changed no file.")?;
    } else {
        outside::comments(&outside).iter().try_for_each(|line| writeln!(io::stdout(), "{line}"))?;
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
        let diff = change.masked_patch(content, secrets)?.text;
        if out.is_terminal() {
            text::diff(&diff).try_for_each(|line| writeln!(out, "{line}"))?;
        } else {
            text::patch(&diff).try_for_each(|line| writeln!(out, "{line}"))?;
        }
    }
    Ok(())
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct FileChange {
    path: PathBuf,
    #[schemars(extend("enum" = ["added", "deleted", "modified"]))]
    status: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    added: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    removed: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    diff: Option<String>,
}

/// With `content`, each file has its diff.
pub(super) fn to_json(
    changes: &[Change],
    content: Option<&dyn Content>,
    secrets: &Secrets,
) -> io::Result<Vec<FileChange>> {
    let file = |change: &Change| {
        let patch = content.map(|content| change.masked_patch(content, secrets)).transpose()?;
        Ok(FileChange {
            path: text::masked(&change.path, secrets),
            status: change.status(),
            added: patch.as_ref().map(|patch| patch.added),
            removed: patch.as_ref().map(|patch| patch.removed),
            diff: patch.map(|patch| patch.text),
        })
    };
    changes.iter().map(file).collect()
}
