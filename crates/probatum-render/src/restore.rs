//! An undo or a redo, in words.

use std::path::Path;

use probatum_core::Restore;
use probatum_runtime::{RestoreOutcome, RestoreReport};
use probatum_workspace::LeftAlone;

use crate::text::{self, BAD, FAINT, GOOD, WARY, paint};

const MOST_LISTED: usize = 12;

/// `redo` and `apply` are what the reader would type for those.
pub fn of(report: &RestoreReport<'_>, redo: &str, apply: &str) -> String {
    let RestoreOutcome { restoration, is_applied, uncovered } = &report.restored;
    let changes = &report.changes.files;
    let noted = |path: &Path, note: &str| {
        format!("{}  {}", text::path(&text::masked(path, report.run.secrets())), paint(FAINT, note))
    };
    let done = |status| match status {
        "added" => "brought back",
        "deleted" => "removed",
        _ => "restored",
    };
    let files = changes.iter().map(|change| noted(&change.path, done(change.status())));
    let ignored =
        report.changes.outside.ignored.iter().map(|(path, status)| noted(path, done(status)));
    let git = report.changes.outside.git.iter().map(|phrase| text::line(phrase));
    let unless_blocked = |lines: Vec<String>| {
        if report.is_blocked { Vec::new() } else { text::at_most(MOST_LISTED, lines) }
    };
    let rebuilt = report
        .changes
        .outside
        .rebuilt
        .iter()
        .map(|path| noted(path, "build output or a cache, which is not kept"));
    let left_alone = |conflicts| {
        report.left_alone(conflicts).map(|(path, reason)| noted(path, explain(reason))).collect()
    };
    let beyond = [
        text::at_most(MOST_LISTED, left_alone(false)),
        text::at_most(MOST_LISTED, rebuilt.collect()),
        report
            .changes
            .outside
            .pushed
            .iter()
            .map(|branch| format!("what was pushed to {}", text::line(branch)))
            .collect(),
        Vec::from_iter(
            uncovered.git_history.then(|| "git's commits, branches and index".to_owned()),
        ),
        uncovered
            .external_calls
            .iter()
            .map(|(id, call)| {
                format!(
                    "what {id} did outside the project: {}",
                    text::line(&text::shorten(&format!("{} {}", call.tool, call.target), 120))
                )
            })
            .collect(),
    ];
    let next = match report.restore {
        _ if report.is_blocked => Some(format!(
            "add --skip-conflicts  {}",
            paint(FAINT, "to leave those as they are, and restore the rest")
        )),
        Restore::Undo { .. } if *is_applied && !restoration.is_empty() => {
            Some(format!("{redo}  {}", paint(FAINT, "take this back")))
        }
        _ => None,
    };
    let sections = [
        ("Files", unless_blocked(files.collect())),
        ("Ignored", unless_blocked(ignored.collect())),
        ("Git", unless_blocked(git.collect())),
        (if report.is_blocked { "Conflicts" } else { "Skipped" }, left_alone(true)),
        ("Uncovered", beyond.concat()),
        ("Worktree", Vec::from_iter(where_it_happened(report, apply))),
        ("Next", Vec::from_iter(next)),
    ];
    headline(report, changes.len()) + &text::sections(sections)
}

fn where_it_happened(report: &RestoreReport<'_>, apply: &str) -> Option<String> {
    report.run.policy().worktree.as_ref().filter(|_| report.restored.is_applied).map(|worktree| {
        let copy = text::path(&worktree.copy);
        format!("only {copy} has changed; `{apply}` brings your own files level with it")
    })
}

fn headline(report: &RestoreReport<'_>, files: usize) -> String {
    let (restoration, run) = (&report.restored.restoration, report.run.id());
    let counted = |count: usize, noun| (count > 0).then(|| text::count(count as u64, noun));
    let parts = [
        counted(files, "file").or_else(|| counted(restoration.directories(), "folder")),
        counted(report.changes.outside.ignored.len(), "ignored path"),
        (!report.changes.outside.git.is_empty()).then(|| "git's state".to_owned()),
    ];
    let files = match Vec::from_iter(parts.into_iter().flatten()).as_slice() {
        [] if restoration.is_empty() => "0 files".to_owned(),
        [] => "git's own files".to_owned(),
        [only] => only.clone(),
        [first @ .., last] => format!("{} and {last}", first.join(", ")),
    };
    match report.restore {
        _ if report.is_blocked => format!(
            "{}: someone else has changed what would be restored",
            paint(BAD, "✗ Nothing was changed")
        ),
        _ if report.mode.dry_run => {
            format!("{}: this would change {files}", paint(WARY, "Dry run"))
        }
        _ if restoration.is_empty() && !restoration.left_alone.is_empty() => format!(
            "{}: none of what run {run} changed can be taken back",
            paint(WARY, "! Nothing was changed")
        ),
        _ if restoration.has_losses() => {
            format!(
                "{}: {files} as before, but not all could be taken back",
                paint(BAD, "✗ Incomplete")
            )
        }
        _ if restoration.is_empty() => {
            format!("{}: run {run} has left no change to take back", paint(GOOD, "✓ Nothing to do"))
        }
        Restore::Undo { to: None } => {
            format!("{}: {files} as before run {run}", paint(GOOD, "✓ Undone"))
        }
        Restore::Undo { to: Some(call) } => {
            format!("{}: {files} as before {call}", paint(GOOD, "✓ Undone"))
        }
        Restore::Redo => format!("{}: {files} as before the undo", paint(GOOD, "✓ Redone")),
    }
}

fn explain(reason: LeftAlone) -> &'static str {
    match reason {
        LeftAlone::ChangedSince => "changed since",
        LeftAlone::ChangedBetween => "changed by someone else between the run's changes",
        LeftAlone::Obstructed => "its directory is gone, or other files are in its place",
        LeftAlone::Repository => "a git directory; if it is the project's, move it back to .git",
        LeftAlone::NotKept => "what it held was not kept, or cannot be read",
    }
}
