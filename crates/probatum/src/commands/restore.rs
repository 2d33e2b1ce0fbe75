//! `probatum undo` and `probatum redo`

mod result;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use probatum_core::Restore;
use probatum_gate::{RestoreMode, Restored, Run};
use probatum_workspace::{LeftAlone, OutsideChanges};

pub(crate) use self::result::RestoreResult;
use self::result::{Conflict, ExternalCall, NotCovered};
use super::diff;
use super::reports;
use crate::failure::Failure;
use crate::machine::Machine;
use crate::recorded::Recorded;
use crate::signals;
use crate::ui::outside;
use crate::ui::text::{self, BAD, FAINT, GOOD, WARY, paint};

const MOST_LISTED: usize = 12;

pub(super) fn restore(
    here: &Machine,
    name: &str,
    restore: Restore,
    mode: RestoreMode,
    json: bool,
) -> Result<ExitCode, Failure> {
    let run = Recorded::open(here, name)?.into_run(signals::abort()?)?;
    let known = run.read(|state| state.findings.len());
    let account = Account::of(&run, restore, mode);
    for finding in run.read(|state| state.findings[known..].to_vec()) {
        let detail = text::line(finding.detail.as_str());
        writeln!(anstream::stderr(), "! security finding: {detail}")?;
    }
    let account = account?;

    let print = || {
        if mode.dry_run && !json {
            diff::print(&account.restored.restoration.changes(), run.content(), run.secrets())?;
        }
        reports::print(json, &account.to_result()?, || {
            account.to_text(&format!("probatum redo {}", run.id()))
        })
    };
    reports::exit_code(print(), !account.is_blocked && !account.restored.restoration.has_losses())
}

/// What an undo or a redo came to.
pub(crate) struct Account<'a> {
    run: &'a Run,
    restore: Restore,
    mode: RestoreMode,
    pub restored: Restored,
    /// What it changes outside the tree, and what of the run's it cannot cover there.
    outside: OutsideChanges,
    pub is_blocked: bool,
}

impl<'a> Account<'a> {
    /// Carries `restore` out.
    pub(crate) fn of(run: &'a Run, restore: Restore, mode: RestoreMode) -> Result<Self, Failure> {
        let restored = run.restore(restore, mode)?;
        let is_blocked = restored.restoration.has_conflicts() && !mode.skip_conflicts;
        let (rebuilt, pushed) =
            (restored.uncovered.rebuilt.clone(), restored.uncovered.pushed.clone());
        let outside = OutsideChanges { rebuilt, pushed, ..restored.restoration.outside() };
        let outside = outside::masked(outside, run.secrets());
        Ok(Self { run, restore, mode, restored, outside, is_blocked })
    }

    fn left_alone(&self, conflicts: bool) -> impl Iterator<Item = (&Path, LeftAlone)> {
        let all = self.restored.restoration.left_alone.iter();
        all.map(|(path, reason)| (path.as_path(), *reason))
            .filter(move |(_, reason)| (*reason != LeftAlone::NotKept) == conflicts)
    }

    fn masked(&self, path: &Path) -> PathBuf {
        text::masked(path, self.run.secrets())
    }

    pub(crate) fn to_result(&self) -> io::Result<RestoreResult> {
        let Restored { restoration, is_applied, uncovered } = &self.restored;
        let conflicts = self
            .left_alone(true)
            .map(|(path, reason)| Conflict { path: self.masked(path), reason });
        let external = uncovered.external_calls.iter().map(|(id, call)| ExternalCall {
            call_id: *id,
            tool: call.tool.clone(),
            target: call.target.clone(),
        });
        let content = self.mode.dry_run.then_some(self.run.content());
        Ok(RestoreResult {
            run_id: self.run.id(),
            applied: *is_applied,
            files: diff::to_json(&restoration.changes(), content, self.run.secrets())?,
            changed_ignored: self.outside.ignored_paths(),
            changed_git: self.outside.git.clone(),
            conflicts: conflicts.collect(),
            not_covered: NotCovered {
                not_kept: self.left_alone(false).map(|(path, _)| self.masked(path)).collect(),
                ignored: self.outside.rebuilt.clone(),
                git_history: uncovered.git_history,
                pushed: self.outside.pushed.clone(),
                external: external.collect(),
            },
        })
    }

    /// `redo` is what the reader would type for one.
    pub(crate) fn to_text(&self, redo: &str) -> String {
        let Restored { restoration, is_applied, uncovered } = &self.restored;
        let changes = restoration.changes();
        let noted = |path: &Path, note: &str| {
            format!("{}  {}", text::path(&self.masked(path)), paint(FAINT, note))
        };
        let done = |status| match status {
            "added" => "brought back",
            "deleted" => "removed",
            _ => "restored",
        };
        let files = changes.iter().map(|change| noted(&change.path, done(change.status())));
        let ignored = self.outside.ignored.iter().map(|(path, status)| noted(path, done(status)));
        let git = self.outside.git.iter().map(|phrase| text::line(phrase));
        let unless_blocked = |lines: Vec<String>| {
            if self.is_blocked { Vec::new() } else { text::at_most(MOST_LISTED, lines) }
        };
        let rebuilt = self
            .outside
            .rebuilt
            .iter()
            .map(|path| noted(path, "build output or a cache, which is not kept"));
        let left_alone = |conflicts| {
            self.left_alone(conflicts).map(|(path, reason)| noted(path, explain(reason))).collect()
        };
        let beyond = [
            text::at_most(MOST_LISTED, left_alone(false)),
            text::at_most(MOST_LISTED, rebuilt.collect()),
            self.outside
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
        let next = match self.restore {
            _ if self.is_blocked => Some(format!(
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
            (if self.is_blocked { "Conflicts" } else { "Skipped" }, left_alone(true)),
            ("Uncovered", beyond.concat()),
            ("Worktree", Vec::from_iter(self.where_it_happened())),
            ("Next", Vec::from_iter(next)),
        ];
        self.headline(changes.len()) + &text::sections(sections)
    }

    fn where_it_happened(&self) -> Option<String> {
        self.run.policy().worktree.as_ref().filter(|_| self.restored.is_applied).map(|worktree| {
            let (copy, run) = (text::path(&worktree.copy), self.run.id());
            format!("only {copy} has changed; `probatum apply {run}` brings your own files level with it")
        })
    }

    fn headline(&self, files: usize) -> String {
        let (restoration, run) = (&self.restored.restoration, self.run.id());
        let counted = |count: usize, noun| (count > 0).then(|| text::count(count as u64, noun));
        let parts = [
            counted(files, "file").or_else(|| counted(restoration.directories(), "folder")),
            counted(self.outside.ignored.len(), "ignored path"),
            (!self.outside.git.is_empty()).then(|| "git's state".to_owned()),
        ];
        let files = match Vec::from_iter(parts.into_iter().flatten()).as_slice() {
            [] if restoration.is_empty() => "0 files".to_owned(),
            [] => "git's own files".to_owned(),
            [only] => only.clone(),
            [first @ .., last] => format!("{} and {last}", first.join(", ")),
        };
        match self.restore {
            _ if self.is_blocked => format!(
                "{}: someone else has changed what would be restored",
                paint(BAD, "✗ Nothing was changed")
            ),
            _ if self.mode.dry_run => {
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
            _ if restoration.is_empty() => format!(
                "{}: run {run} has left no change to take back",
                paint(GOOD, "✓ Nothing to do")
            ),
            Restore::Undo { to: None } => {
                format!("{}: {files} as before run {run}", paint(GOOD, "✓ Undone"))
            }
            Restore::Undo { to: Some(call) } => {
                format!("{}: {files} as before {call}", paint(GOOD, "✓ Undone"))
            }
            Restore::Redo => format!("{}: {files} as before the undo", paint(GOOD, "✓ Redone")),
        }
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
