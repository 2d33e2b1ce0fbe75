//! Answers the console. It shows no more, and does no more, than the project's own rules allow a server.

mod timeline;
mod view;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use probatum_core::{Answer, JobId, Outcome, Place, Policy, Restore, RunId, RunState};
use probatum_exec::{Ending, JobStatus, Stream};
use probatum_gate::{Journal, RestoreMode};
use probatum_mcp::Unfit;
use probatum_mcp::oversight::{FileChange, JobLog, Matter, Overseer, Restored, RunRow, Status};
use probatum_store::RunInfo;
use probatum_workspace::{Change, OutsideChanges};
use serde_json::{Value, json};

use crate::commands::restore::Account;
use crate::commands::{export, runs};
use crate::failure::Failure;
use crate::grants;
use crate::hosting::Hosting;
use crate::machine::Machine;
use crate::recorded::Recorded;
use crate::session::Session;
use crate::ui::{outside, text};

const MOST_RUNS: u32 = 50;
const MOST_FILES: usize = 500;
/// Of all of a page's diffs together.
const MOST_DIFF_BYTES: usize = 2 << 20;
const LOG_BYTES: usize = 256 << 10;
const LARGEST_PROOF: usize = 32 << 20;

/// A run that may be looked at.
struct Overseen<'a> {
    hosting: &'a Hosting,
    policy: Policy,
    journal: Journal,
}

impl Overseer for Hosting {
    fn runs(&self, root: &Path) -> Result<Vec<RunRow>, String> {
        let list = || {
            let mut runs = self.store.runs_under(root, MOST_RUNS)?;
            let is_shown =
                |directory: &Path| directory == root || self.policy(root, directory).is_ok();
            runs.retain(|run| {
                self.store.project_of(run.id).is_ok_and(|directory| is_shown(&directory))
            });
            runs.into_iter().map(|run| self.row(run)).collect::<Result<_, Failure>>()
        };
        list().map_err(|failure| failure.to_string())
    }

    fn attend(
        &self,
        root: &Path,
        directory: &Path,
        run: RunId,
        matter: &Matter,
    ) -> Result<Value, String> {
        let policy = self.policy(root, directory).map_err(|unfit| match unfit {
            Unfit::Closed => "the project's rules keep a server out of that folder".to_owned(),
            Unfit::Unready(cause) => cause,
        })?;
        let attend = || {
            if let Matter::View { seen: Some(seen), .. } = matter
                && self.store.last_seq(run)? == *seen
            {
                return Ok(Value::Null);
            }
            Overseen {
                hosting: self,
                policy,
                journal: Journal::visit(Arc::clone(&self.store), run)?,
            }
            .attend(matter)
        };
        attend().map_err(|failure: Failure| failure.to_string())
    }
}

impl Hosting {
    fn row(&self, run: RunInfo) -> Result<RunRow, Failure> {
        let row = runs::Row::of(run, &self.store);
        let may_wait =
            row.outcome == Some(Outcome::Paused) || self.store.may_be_asking(row.run_id)?;
        Ok(RunRow {
            id: row.run_id,
            started_ms: row.started.unwrap_or_default().as_millisecond(),
            project: row.project,
            task: row.prompt,
            status: match row.outcome {
                Some(outcome) => Status::Ended(outcome),
                None if row.open => Status::Open,
                None if row.running => Status::Running,
                None => Status::Killed,
            },
            verdict: row.verdict,
            waits: may_wait && self.store.state(row.run_id).is_ok_and(|state| waits(&state)),
        })
    }
}

fn waits(state: &RunState) -> bool {
    state.calls.awaiting_approval().next().is_some()
        || !state.under_review().is_empty()
        || !state.calls.unknown.is_empty()
}

impl Overseen<'_> {
    fn attend(&self, matter: &Matter) -> Result<Value, Failure> {
        let (store, run) = (&self.hosting.store, self.journal.id());
        let is_change = matches!(
            matter,
            Matter::Approve { is_approved: true, .. }
                | Matter::Review { .. }
                | Matter::Restore { dry_run: false, .. }
        );
        if is_change && self.policy.permissions.read_only && !self.journal.read(is_read_only) {
            return Err(Failure::usage("this runner is read-only"));
        }
        let moved_on = || Failure::usage("the run has moved on, and no longer asks that");
        Ok(match *matter {
            Matter::View { before, .. } => json!(self.view(before)?),
            Matter::Diff => {
                let (spans, secrets) = self
                    .journal
                    .read(|state| (state.spans().to_vec(), grants::secrets_of(state, &**store)));
                let mut files =
                    self.files(&probatum_workspace::changes(&spans, &**store)?, true)?;
                files.extend(outside_rows(&outside::of(&spans, &**store, &secrets)?));
                json!(files)
            }
            Matter::Log(job) => json!(self.log(job)?),
            Matter::Proof => match export::issue(store, run, store.sealed(run)?)? {
                proof if proof.len() <= LARGEST_PROOF => proof.into(),
                _ => {
                    return Err(Failure::usage(format!(
                        "the proof is too large; use `probatum export {run}` on its machine"
                    )));
                }
            },
            Matter::Approve { call, subject, is_approved } => {
                // A session's question can be answered while one of its calls is at work.
                let owned =
                    (!self.journal.read(RunState::is_hosted)).then(|| self.own()).transpose()?;
                let journal = owned.as_ref().unwrap_or(&self.journal);
                let asked = journal
                    .read(|state| Some(state.calls.open.get(&call)?.awaits.as_ref()?.subject));
                asked.filter(|asked| *asked == subject).ok_or_else(moved_on)?;
                journal.approve(Some(call), if is_approved { Answer::Once } else { Answer::No })?;
                Value::Null
            }
            Matter::Review { tree, is_accepted } => {
                let journal = self.own()?;
                journal
                    .read(|state| state.judgement.as_ref().filter(|it| it.tree == tree).map(drop))
                    .ok_or_else(moved_on)?;
                journal.review(&[], is_accepted)?;
                Value::Null
            }
            Matter::Restore { restore, dry_run } => json!(self.restore(restore, dry_run)?),
            Matter::Stop => {
                return Err(Failure::usage("only a chat's session can be stopped from here"));
            }
        })
    }

    fn own(&self) -> Result<Journal, Failure> {
        Ok(Journal::open(Arc::clone(&self.hosting.store), self.journal.id())?)
    }

    fn files(&self, changes: &[Change], with_diffs: bool) -> Result<Vec<FileChange>, Failure> {
        let secrets = self.journal.read(|state| grants::secrets_of(state, &**self.journal.store()));
        let (mut files, mut room) = (Vec::new(), MOST_DIFF_BYTES);
        for change in changes.iter().take(MOST_FILES) {
            let is_shown = with_diffs && self.policy.may_read(&Place::Inside(change.path.clone()));
            let patch = is_shown
                .then(|| change.masked_patch(&*self.hosting.store, &secrets))
                .transpose()?;
            let diff = patch.map(|patch| patch.text).filter(|diff| diff.len() <= room);
            room -= diff.as_ref().map_or(0, String::len);
            let path = text::masked(&change.path, &secrets).to_string_lossy().into_owned();
            files.push(FileChange { path, status: change.status().to_owned(), diff });
        }
        let more = changes.len() - files.len();
        files.extend((more > 0).then(|| FileChange {
            path: "…".to_owned(),
            status: format!("and {more} more"),
            diff: None,
        }));
        Ok(files)
    }

    fn log(&self, id: JobId) -> Result<JobLog, Failure> {
        let job = self
            .journal
            .job(id)
            .ok_or_else(|| Failure::usage(format!("the run has no job {id}")))?;
        let status = job.status();
        let state = match status {
            JobStatus::Running => "It is running.".to_owned(),
            JobStatus::Lost => "It was lost, and has no exit status.".to_owned(),
            JobStatus::Ended(exit) => match (exit.ending, text::duration(exit.duration_ms)) {
                (Ending::Exited(code), time) => format!("It exited with {code} after {time}."),
                (Ending::TimedOut, time) => format!("It ran out of time after {time}."),
                (Ending::OverLimit(reached), time) => format!("After {time}, it {reached}."),
                (Ending::Stopped, time) => format!("It was stopped after {time}."),
            },
        };
        let [stdout, stderr] =
            [Stream::Stdout, Stream::Stderr].map(|stream| job.log(stream).excerpt(0, LOG_BYTES));
        Ok(JobLog {
            is_running: status == JobStatus::Running,
            state,
            stdout: stdout?.text,
            stderr: stderr?.text,
        })
    }

    fn restore(&self, restore: Restore, dry_run: bool) -> Result<Restored, Failure> {
        let here = Machine::at(&self.policy.project)?;
        let Recorded { journal, machine, config, task } =
            Recorded::open(&here, &self.journal.id().to_string())?;
        let run =
            Session::prepare(&machine, &config, task, journal.store())?.host(journal, |_| ())?;
        let carry_out =
            |dry_run| Account::of(&run, restore, RestoreMode { dry_run, skip_conflicts: false });
        let mut account = carry_out(true)?;
        if !dry_run {
            // The run goes by the rules that it began with, which may have been looser.
            let is_denied = |path: PathBuf| self.policy.denies_writing(&Place::Inside(path));
            if account.restored.restoration.files_outside_git().any(is_denied) {
                return Err(Failure::usage(
                    "this runner's rules deny changing one of these files; do it on its machine",
                ));
            }
            account = carry_out(false)?;
        }
        Ok(Restored {
            account: text::plain(&account.to_text("Redo, on the run's page, will")),
            is_blocked: account.is_blocked,
            files: self.files(&account.restored.restoration.changes(), dry_run)?,
        })
    }
}

/// Ignored paths and git are named beside the changed files, and never shown.
fn outside_rows(changes: &OutsideChanges) -> Vec<FileChange> {
    let row = |path, status| FileChange { path, status, diff: None };
    let ignored = changes.ignored.iter().take(MOST_FILES);
    let ignored = ignored.map(|(path, status)| {
        row(path.to_string_lossy().into_owned(), format!("{status}, ignored"))
    });
    let [_, (_, git)] = outside::sections(changes);
    ignored.chain(git.iter().map(|line| row("git".to_owned(), text::plain(line)))).collect()
}

fn is_read_only(state: &RunState) -> bool {
    state.charter.as_ref().is_some_and(|charter| charter.read_only)
}
