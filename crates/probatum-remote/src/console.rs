//! Answers the console. It shows no more, and does no more, than the project's own rules allow a server.

mod run_page;
mod timeline;

use probatum_render::text;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use probatum_core::{
    ApprovalAnswer, Cancel, JobId, Outcome, Place, Policy, Restore, RunId, RunState,
};
use probatum_exec::{JobEnding, JobStatus, Stream};
use probatum_render::outside_tree;
use probatum_runtime::{
    Changes, EntryRefused, Failure, ListedRun, Project, RestoreMode, RunRecorder, SessionOpener,
};
use probatum_store::{RunInfo, Store};
use probatum_workspace::{Change, ChangesOutsideTree};
use serde_json::{Value, json};

use crate::console_api::{ConsoleRequest, FileChange, JobLog, RestorePreview, RunRow, Status};

const MOST_RUNS: u32 = 50;
const MOST_FILES: usize = 500;
/// Of all of a page's diffs together.
const MOST_DIFF_BYTES: usize = 2 << 20;
const LOG_BYTES: usize = 256 << 10;
const LARGEST_PROOF: usize = 32 << 20;

pub(crate) struct Console {
    pub hosting: SessionOpener,
    pub store: Arc<Store>,
}

/// A run that may be looked at.
struct ConsoleRun<'a> {
    console: &'a Console,
    /// Where it works.
    project: Project,
    policy: Policy,
    recorder: RunRecorder,
}

impl Console {
    /// The newest, in `root` and its folders. An error is in words for the owner.
    pub(crate) fn runs(&self, root: &Path) -> Result<Vec<RunRow>, String> {
        let list = || {
            let mut runs = self.store.runs_under(root, MOST_RUNS)?;
            let is_shown = |directory: &Path| {
                directory == root || self.hosting.policy(root, directory).is_ok()
            };
            runs.retain(|run| {
                self.store.project_of(run.id).is_ok_and(|directory| is_shown(&directory))
            });
            runs.into_iter().map(|run| self.row(run)).collect::<Result<_, Failure>>()
        };
        list().map_err(|failure| failure.to_string())
    }

    /// `run` works in `directory`, which is `root` or lies in it.
    pub(crate) fn respond(
        &self,
        root: &Path,
        directory: &Path,
        run: RunId,
        request: &ConsoleRequest,
    ) -> Result<Value, String> {
        let policy = self.hosting.policy(root, directory).map_err(|refused| match refused {
            EntryRefused::Closed => {
                "the project's rules keep a server out of that folder".to_owned()
            }
            EntryRefused::Unready(cause) => cause,
        })?;
        let respond = || {
            if let ConsoleRequest::View { seen: Some(seen), .. } = request
                && self.store.last_seq(run)? == *seen
            {
                return Ok(Value::Null);
            }
            ConsoleRun {
                console: self,
                project: Project::at(&self.hosting.environment, directory)?,
                policy,
                recorder: RunRecorder::visit(Arc::clone(&self.store), run)?,
            }
            .respond(request)
        };
        respond().map_err(|failure: Failure| failure.to_string())
    }

    fn row(&self, run: RunInfo) -> Result<RunRow, Failure> {
        let row = ListedRun::of(run, &self.store);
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
        || !state.questions.is_empty()
}

impl ConsoleRun<'_> {
    fn respond(&self, request: &ConsoleRequest) -> Result<Value, Failure> {
        let (store, run) = (&self.console.store, self.recorder.id());
        let is_change = matches!(
            request,
            ConsoleRequest::Approve { is_approved: true, .. }
                | ConsoleRequest::Review { .. }
                | ConsoleRequest::Restore { dry_run: false, .. }
        );
        if is_change && self.policy.permissions.read_only && !self.recorder.read(is_read_only) {
            return Err(Failure::usage("this runner is read-only"));
        }
        let moved_on = || Failure::usage("the run has moved on, and no longer asks that");
        let settled = |was_asked: bool| was_asked.then_some(Value::Null).ok_or_else(moved_on);
        Ok(match *request {
            ConsoleRequest::View { before, .. } => json!(self.view(before)?),
            ConsoleRequest::Diff => {
                let state = self.recorder.read(RunState::clone);
                let changes =
                    Changes::of(&self.project.environment, &state, state.spans(), &**store)?;
                let mut files = self.files(&changes.files, true)?;
                files.extend(outside_rows(&changes.outside));
                json!(files)
            }
            ConsoleRequest::Log(job) => json!(self.log(job)?),
            ConsoleRequest::Proof => match self.project.issue_proof(run, store.sealed(run)?)? {
                proof if proof.len() <= LARGEST_PROOF => proof.into(),
                _ => {
                    return Err(Failure::usage(format!(
                        "the proof is too large; use `probatum export {run}` on its machine"
                    )));
                }
            },
            ConsoleRequest::Approve { call, subject, is_approved } => {
                let answer = if is_approved { ApprovalAnswer::Once } else { ApprovalAnswer::No };
                settled(self.project.answer_exactly(run, call, subject, answer)?)?
            }
            ConsoleRequest::Review { tree, is_accepted } => {
                settled(self.project.review_exactly(run, tree, is_accepted)?)?
            }
            ConsoleRequest::Restore { restore, dry_run } => json!(self.restore(restore, dry_run)?),
            ConsoleRequest::Stop => {
                return Err(Failure::usage("only a chat's session can be stopped from here"));
            }
        })
    }

    fn files(&self, changes: &[Change], with_diffs: bool) -> Result<Vec<FileChange>, Failure> {
        let secrets = self
            .recorder
            .read(|state| self.project.environment.secrets_of(state, &**self.recorder.store()));
        let (mut files, mut room) = (Vec::new(), MOST_DIFF_BYTES);
        for change in changes.iter().take(MOST_FILES) {
            let is_shown = with_diffs && self.policy.may_read(&Place::Inside(change.path.clone()));
            let patch = is_shown
                .then(|| change.masked_patch(&*self.console.store, &secrets))
                .transpose()?;
            let diff = patch.map(|patch| patch.text).filter(|diff| diff.len() <= room);
            room -= diff.as_ref().map_or(0, String::len);
            let path = text::masked(&change.path, &secrets).to_string_lossy().into_owned();
            files.push(FileChange { path, status: change.status().to_owned(), diff });
        }
        let more = changes.len() - files.len();
        if more > 0 {
            let status = format!("and {more} more");
            files.push(FileChange { path: "…".to_owned(), status, diff: None });
        }
        Ok(files)
    }

    fn log(&self, id: JobId) -> Result<JobLog, Failure> {
        let missing = || Failure::usage(format!("the run has no job {id}"));
        let job = self.recorder.job(id).ok_or_else(missing)?;
        let status = job.status();
        let state = match status {
            JobStatus::Running => "It is running.".to_owned(),
            JobStatus::Lost => "It was lost, and has no exit status.".to_owned(),
            JobStatus::Ended(exit) => match (exit.ending, text::duration(exit.duration_ms)) {
                (JobEnding::Exited(code), time) => format!("It exited with {code} after {time}."),
                (JobEnding::TimedOut, time) => format!("It ran out of time after {time}."),
                (JobEnding::OverLimit(reached), time) => format!("After {time}, it {reached}."),
                (JobEnding::Stopped, time) => format!("It was stopped after {time}."),
            },
        };
        let [stdout, stderr] =
            [Stream::Stdout, Stream::Stderr].map(|stream| job.log(stream).excerpt(0, LOG_BYTES));
        let is_running = status == JobStatus::Running;
        Ok(JobLog { is_running, state, stdout: stdout?.text, stderr: stderr?.text })
    }

    fn restore(&self, restore: Restore, dry_run: bool) -> Result<RestorePreview, Failure> {
        let run = self.project.recorded_run(self.recorder.id())?.open(Cancel::default())?;
        let carry_out =
            |dry_run| run.restore(restore, RestoreMode { dry_run, skip_conflicts: false });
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
        let told = probatum_render::restore::of(&account, "Redo, on the run's page, will");
        Ok(RestorePreview {
            account: text::plain(&told),
            is_blocked: account.is_blocked,
            files: self.files(&account.changes.files, dry_run)?,
        })
    }
}

/// Ignored paths and git are named beside the changed files, and never shown.
fn outside_rows(changes: &ChangesOutsideTree) -> Vec<FileChange> {
    let row = |path, status| FileChange { path, status, diff: None };
    let ignored = changes.ignored.iter().take(MOST_FILES);
    let ignored = ignored.map(|(path, status)| {
        row(path.to_string_lossy().into_owned(), format!("{status}, ignored"))
    });
    let [_, (_, git)] = outside_tree::sections(changes);
    ignored.chain(git.iter().map(|line| row("git".to_owned(), text::plain(line)))).collect()
}

fn is_read_only(state: &RunState) -> bool {
    state.terms.as_ref().is_some_and(|terms| terms.read_only)
}
