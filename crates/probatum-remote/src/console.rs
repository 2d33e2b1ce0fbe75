//! Answers the console. It shows no more, and does no more, than the project's own rules allow a server.

mod run_list;
mod run_page;
mod timeline;

use probatum_render::text;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use probatum_core::{
    ApprovalAnswer, ApprovalReply, Author, Cancel, Digest, Event, JobId, Place, Policy, Restore,
    RunId, RunState,
};
use probatum_exec::{JobEnding, JobStatus, Stream};
use probatum_render::outside_tree;
use probatum_runtime::{
    Changes, EntryRefused, Failure, Project, RestoreMode, RunRecorder, SessionOpener,
};
use probatum_store::Store;
use probatum_workspace::{Change, ChangesOutsideTree};
use serde_json::{Value, json};

use crate::console_api::{ConsoleRequest, FileChange, JobLog, RestorePreview};

const MOST_FILES: usize = 500;
/// Of all of a page's diffs together.
const MOST_DIFF_BYTES: usize = 2 << 20;
const LOG_BYTES: usize = 256 << 10;
const LARGEST_PROOF: usize = 32 << 20;

pub(crate) struct Console {
    pub hosting: SessionOpener,
    pub store: Arc<Store>,
    pub marks: run_list::MarkCache,
}

/// A run that may be looked at.
struct ConsoleRun<'a> {
    console: &'a Console,
    version: String,
    /// Where it works.
    project: Project,
    policy: Policy,
    recorder: RunRecorder,
}

impl Console {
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
                && self.version(run)? == *seen
            {
                return Ok(Value::Null);
            }
            ConsoleRun {
                console: self,
                // Before the record is read, so that a page is never older than its version.
                version: self.version(run)?,
                project: Project::at(&self.hosting.environment, directory)?,
                policy,
                recorder: RunRecorder::visit(Arc::clone(&self.store), run)?,
            }
            .respond(request)
        };
        respond().map_err(|failure: Failure| failure.to_string())
    }

    fn version(&self, run: RunId) -> Result<String, Failure> {
        Ok(format!("{}-{}", self.store.last_seq(run)?, self.store.is_owned(run)))
    }
}

impl ConsoleRun<'_> {
    fn respond(&self, request: &ConsoleRequest) -> Result<Value, Failure> {
        let (store, run) = (&self.console.store, self.recorder.id());
        let is_change = matches!(
            request,
            ConsoleRequest::Approve { is_approved: true, .. }
                | ConsoleRequest::Review { .. }
                | ConsoleRequest::Restore { previewed: Some(_), .. }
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
            ConsoleRequest::Approve { call, subject, is_approved, ref reason } => {
                let reply = match is_approved {
                    true => ApprovalAnswer::Once.into(),
                    false => ApprovalReply::denial(reason.as_deref().unwrap_or_default()),
                };
                // A double tap can send the form twice.
                let given = self
                    .recorder
                    .read(|it| it.calls.open.get(&call)?.answers.get(&subject).copied());
                settled(
                    given == Some(reply.answer)
                        || self.project.answer_exactly(run, call, subject, reply)?,
                )?
            }
            ConsoleRequest::Review { tree, is_accepted } => {
                settled(self.project.review_exactly(run, tree, is_accepted)?)?
            }
            ConsoleRequest::Restore { restore, previewed } => {
                json!(self.restore(restore, previewed)?)
            }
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
        Ok(JobLog {
            command: self.command_of(id)?,
            is_running,
            state,
            stdout: stdout?.text,
            stderr: stderr?.text,
        })
    }

    fn command_of(&self, job: JobId) -> Result<String, Failure> {
        let (checks, mut found) = (self.recorder.read(|state| state.checks.clone()), None);
        self.console.store.read_after(self.recorder.id(), 0, |entry| {
            match entry.record.event {
                Event::JobStarted { job_id, command, .. } if job_id == job => found = Some(command),
                Event::CheckStarted { name, job_id, .. } if job_id == Some(job) => {
                    found = checks
                        .iter()
                        .find(|it| it.terms.name == name)
                        .map(|it| it.terms.command.clone())
                }
                _ => {}
            }
            Ok::<_, Failure>(())
        })?;
        Ok(found.unwrap_or_default().to_string())
    }

    fn restore(
        &self,
        restore: Restore,
        previewed: Option<Digest>,
    ) -> Result<RestorePreview, Failure> {
        let run = self.project.recorded_run(self.recorder.id())?.open(Cancel::default())?;
        let carry_out =
            |dry_run| run.restore(restore, RestoreMode { dry_run, skip_conflicts: false });
        let mut account = carry_out(true)?;
        // An ignored file is listed only by its name, so the run's latest write counts too.
        let written = run
            .view()
            .read(|state| state.timeline.spans.iter().rposition(|it| it.author == Author::Run));
        let subject = Digest::of(format!(
            "{restore:?} {written:?} {:?} {:?}",
            account.changes.files, account.changes.outside
        ));
        let is_confirmed = previewed == Some(subject);
        if is_confirmed {
            // The run goes by the rules that it began with, which may have been looser.
            let is_denied = |path: PathBuf| self.policy.denies_writing(&Place::Inside(path));
            if account.restored.restoration.files_outside_git().any(is_denied) {
                return Err(Failure::usage(
                    "this runner's rules deny changing one of these files; do it on its machine",
                ));
            }
            account = carry_out(false)?;
        }
        let apply = format!("probatum apply {}", account.run.id());
        let told = probatum_render::restore::of(&account, "Redo, on the run's page, will", &apply);
        Ok(RestorePreview {
            account: text::plain(&told),
            is_blocked: account.is_blocked,
            is_applied: account.restored.is_applied,
            subject,
            files: self.files(&account.changes.files, !is_confirmed)?,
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
