//! `probatum diff`

use std::io::{self, Write};

use probatum_render::{outside_tree, text};
use probatum_runtime::{Changes, Failure, Project};
use serde_json::json;

pub(super) fn diff(project: &Project, name: &str, json: bool) -> Result<(), Failure> {
    let (store, run) = (&**project.store()?, project.find_run(name)?);
    let state = store.state(run)?;
    let changes = Changes::of(&project.environment, &state, state.spans(), store)?;
    if json {
        let diff = json!({
            "run_id": run,
            "files": changes.to_json(true)?,
            "changed_ignored": changes.outside.ignored_paths(),
            "changed_git": changes.outside.git,
        });
        writeln!(io::stdout(), "{diff}")?;
    } else if changes.files.is_empty() && changes.outside.is_empty() {
        writeln!(anstream::stderr(), "Run {run} changed no file.")?;
    } else {
        let comments = outside_tree::comments(&changes.outside);
        comments.iter().try_for_each(|line| writeln!(io::stdout(), "{line}"))?;
        print(&changes)?;
    }
    Ok(())
}

pub(super) fn print(changes: &Changes<'_>) -> io::Result<()> {
    let mut out = anstream::stdout().lock();
    for change in &changes.files {
        let diff = changes.patch(change)?;
        match out.is_terminal() {
            true => text::diff(&diff).try_for_each(|line| writeln!(out, "{line}"))?,
            false => text::patch(&diff).try_for_each(|line| writeln!(out, "{line}"))?,
        }
    }
    Ok(())
}
