//! `probatum apply`

use std::process::ExitCode;

use probatum_core::Verdict;
use probatum_render::text::{self, BAD, FAINT, GOOD, WARY, paint};
use probatum_runtime::{AppliedWorktree, Failure, Project, RunView};
use probatum_workspace::Conflict;
use serde_json::{Value, json};

use super::reports;
use crate::signals;

const MOST_LISTED: usize = 12;

pub(super) fn apply(
    here: &Project,
    name: &str,
    with_conflicts: bool,
    json: bool,
) -> Result<ExitCode, Failure> {
    let run = here.recorded_run(here.find_run(name)?)?.open(signals::abort()?)?;
    let (applied, run) = (run.apply(with_conflicts)?, run.view());
    let printed = reports::print(json, &to_json(run, &applied), || to_text(run, &applied));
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

fn to_text(run: &RunView, applied: &AppliedWorktree) -> String {
    let AppliedWorktree { project, changes, conflicts, is_applied } = applied;
    let noted = |path, note: &str| {
        format!("{}  {}", text::path(&text::masked(path, run.secrets())), paint(FAINT, note))
    };
    let (files, project) = (text::count(changes.len() as u64, "file"), text::path(project));
    let (style, title, detail) = match (is_applied, conflicts.is_empty()) {
        (false, _) => {
            (BAD, "✗ Nothing was changed", "your changes and the run's conflict".to_owned())
        }
        (true, false) => (WARY, "! Applied, with conflicts", format!("{files} in {project}")),
        _ if changes.is_empty() => {
            (GOOD, "✓ Nothing to do", "the worktree has no change that your files lack".to_owned())
        }
        _ => (GOOD, "✓ Applied", format!("{files} in {project}, uncommitted")),
    };
    let evidence = match is_proven(run) {
        true => "the checks passed in the worktree; they have not run on your files".to_owned(),
        false => paint(WARY, "these changes are not proven"),
    };
    let next = match is_applied {
        false => format!(
            "probatum apply {} --with-conflicts  {}",
            run.id(),
            paint(FAINT, "mark the lines, leave the other conflicts, and apply the rest")
        ),
        true => format!(
            "settle the conflicts; the run's files are in {}",
            text::path(run.workspace().root())
        ),
    };
    let files = changes.iter().map(|change| noted(&change.path, change.status()));
    let explained = conflicts.iter().map(|(path, conflict)| noted(path, explain(*conflict)));
    let sections = text::sections([
        ("Files", text::at_most(MOST_LISTED, files.collect())),
        ("Conflicts", explained.collect()),
        ("Evidence", Vec::from_iter((!changes.is_empty()).then_some(evidence))),
        ("Next", Vec::from_iter((!conflicts.is_empty()).then_some(next))),
    ]);
    format!("{}: {detail}{sections}", paint(style, title))
}

/// On the worktree's files as they are now, which an undo or a person may have changed since the verdict.
fn is_proven(run: &RunView) -> bool {
    run.read(|state| {
        let now = state.timeline.latest.map(|snapshot| snapshot.tree);
        let judgement = state.judgement.as_ref();
        judgement.is_some_and(|it| it.verdict == Verdict::Proven && Some(it.tree) == now)
    })
}

fn explain(conflict: Conflict) -> &'static str {
    match conflict {
        Conflict::Lines => "you both changed the same lines",
        Conflict::Whole => "you both changed it, and it is deleted, binary, large or a link",
        Conflict::Obstructed => "its directory is gone, or other files are in its place",
        Conflict::NotKept => "too large to keep, or unreadable; copy it from the worktree",
    }
}
