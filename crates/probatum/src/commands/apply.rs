//! `probatum apply`

use std::process::ExitCode;

use probatum_render::text;
use probatum_runtime::{AppliedWorktree, Failure, Project, RunView};
use serde_json::{Value, json};

use super::reports;
use crate::signals;

pub(super) fn apply(
    here: &Project,
    name: &str,
    with_conflicts: bool,
    json: bool,
) -> Result<ExitCode, Failure> {
    let run = here.recorded_run(here.find_run(name)?)?.open(signals::abort()?)?;
    let (applied, run) = (run.apply(with_conflicts)?, run.view());
    let command = format!("probatum apply {}", run.id());
    let in_words = || probatum_render::apply::of(run, &applied, &command);
    let printed = reports::print(json, &to_json(run, &applied), in_words);
    reports::exit_code(printed, applied.conflicts.is_empty())
}

fn to_json(run: &RunView, applied: &AppliedWorktree) -> Value {
    let masked = |path| text::masked(path, run.secrets());
    let files = (applied.changes.iter())
        .map(|change| json!({ "path": masked(&change.path), "status": change.status() }));
    let conflicts = (applied.conflicts.iter())
        .map(|(path, conflict)| json!({ "path": masked(path), "reason": conflict }));
    json!({
        "run_id": run.id(),
        "applied": applied.is_applied,
        "files": Vec::from_iter(files),
        "conflicts": Vec::from_iter(conflicts),
    })
}
