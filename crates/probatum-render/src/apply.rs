//! Says what merging a worktree's changes came to.

use probatum_core::Verdict;
use probatum_runtime::{AppliedWorktree, RunView};
use probatum_workspace::Conflict;

use crate::text::{self, BAD, FAINT, GOOD, WARY, paint};

const MOST_LISTED: usize = 12;

/// `command` is what the person types to apply.
pub fn of(run: &RunView, applied: &AppliedWorktree, command: &str) -> String {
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
            "{command} --with-conflicts  {}",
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
