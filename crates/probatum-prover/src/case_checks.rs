//! The checks that are particular to one case.

use std::collections::BTreeMap;

use probatum_core::{Body, Digest, ErrorKind, JobId};
use serde_json::{Value, json};

use crate::prover::Prover;
use crate::session::{Call, RUN_CODE};
use crate::{ExpectedTransfer, FailureCause, ProofCheckName};

impl<'a> Prover<'a> {
    pub(crate) fn transfers(&mut self, transfers: &[ExpectedTransfer]) -> Result<(), FailureCause> {
        // All are checked, so that after a missing one the others are still cited and do not count as other work.
        let results = Vec::from_iter(transfers.iter().map(|transfer| self.transfer(transfer)));
        results.into_iter().collect()
    }

    fn transfer(&mut self, transfer: &ExpectedTransfer) -> Result<(), FailureCause> {
        let ExpectedTransfer { source, destination, content } = transfer;
        let mut calls = self.started("transfer_artifact");
        calls.retain(|call| call.target == format!("{source} to {destination}"));
        let call = self.cite_only(calls)?;
        let write = call.writes.first().filter(|write| call.is_ok() && write.before.is_none());
        let (write, result) = (write.ok_or(FailureCause::NoEffect)?, self.result(call)?);
        let is_copy = (write.path.as_str(), write.after) == (destination, Some(content.sha256));
        FailureCause::WrongContent.unless(is_copy && describes(&result, *content))
    }

    /// One `finish`, after all the work, with the hashes that the oracle found.
    pub(crate) fn vouching_finish(
        &mut self,
        read_back: &BTreeMap<String, Body>,
    ) -> Result<(), FailureCause> {
        let finish = self.cite_only(self.started("finish"))?;
        for call in self.calls(|call| call.id != finish.id) {
            match call.tool.as_str() {
                "check_workspace_hygiene" => {}
                // A `run_code` call is judged by its nested calls.
                RUN_CODE if self.session.calls.iter().any(|made| made.parent == Some(call.id)) => {}
                _ if call.begin() > finish.begin() => return Err(FailureCause::UnexpectedCall),
                _ if call.has_started() => call.precedes(finish)?,
                _ => {}
            }
        }
        let result = self.result(finish)?;
        let outcome = &result["task_outcome"];
        let is_accepted = outcome["status"] == "pass" || outcome["status"] == "warn";
        FailureCause::WrongOutcome.unless(is_accepted && outcome["blocking"] == false)?;

        read_back.iter().try_for_each(|(path, content)| {
            let declared = output(&result, path).ok_or(FailureCause::ResultNotRecorded)?;
            FailureCause::WrongContent.unless(describes(declared, *content))
        })
    }

    /// Every `finish` declares the file, and fails.
    pub(crate) fn blocking_finish(&mut self, path: &str) -> Result<(), FailureCause> {
        let finishes = self.started("finish");
        FailureCause::MissingCall.unless(!finishes.is_empty())?;
        finishes.into_iter().try_for_each(|finish| {
            self.cite(finish);
            let result = self.result(finish)?;
            let outcome = &result["task_outcome"];
            FailureCause::WrongOutcome.unless(
                output(&result, path).is_some_and(|declared| declared["sha256"].is_null())
                    && outcome["status"] == "fail"
                    && outcome["blocking"] == true,
            )
        })
    }

    pub(crate) fn failure_then_repair(
        &mut self,
        script: &str,
        exit_code: i32,
        repair: &str,
    ) -> Result<(), FailureCause> {
        let [failure, repair] =
            [script, repair].map(|script| self.cite_only(self.running(&[script])));
        let (failure, repair) = (failure?, repair?);
        failure.precedes(repair)?;
        failure.exits_with(exit_code).and(repair.exits_with(0))
    }

    /// Each of `signs` was in a result of the failing job, and reached the host even if that call was nested.
    pub(crate) fn diagnostics(&self, signs: &[String]) -> Result<(), FailureCause> {
        let failure =
            *self.cited_by(ProofCheckName::Commands).first().ok_or(FailureCause::MissingCall)?;
        let mut unseen = Vec::from_iter(signs);
        let follow_ups = self.about_job_of(failure, &["job_output", "job_wait"]);
        for call in [failure].into_iter().chain(follow_ups) {
            let cell = self.session.calls.iter().find(|cell| Some(cell.id) == call.parent);
            let own = self.result(call)?.to_string();
            let delivered =
                cell.map(|cell| self.result(cell)).transpose()?.map(|result| result.to_string());
            unseen.retain(|sign| {
                !(own.contains(*sign) && delivered.as_ref().unwrap_or(&own).contains(*sign))
            });
            if unseen.is_empty() {
                return Ok(());
            }
        }
        Err(FailureCause::NotDelivered)
    }

    pub(crate) fn pending_job(&mut self, script: &str) -> Result<(), FailureCause> {
        let start = self.cite_only(self.running(&[script]))?;
        FailureCause::WrongOutcome.unless(self.result(start)?["state"] == "pending")
    }

    /// The file is made while the job waits. Then its input ends, and it is joined.
    pub(crate) fn join(&mut self) -> Result<(), FailureCause> {
        let start =
            *self.cited_by(ProofCheckName::PendingJob).first().ok_or(FailureCause::MissingCall)?;
        let mut closes = Vec::new();
        for input in self.about_job_of(start, &["job_input"]) {
            closes.extend((self.arguments(input)?["close"] == true).then_some(input));
        }
        let (close, wait) =
            (self.cite_only(closes), self.cite_only(self.about_job_of(start, &["job_wait"])));
        let close = close?;
        for made in self.cited_by(ProofCheckName::Creation) {
            FailureCause::WrongOrder.unless(start.answered() < made.begin())?;
            made.precedes(close)?;
        }
        FailureCause::WrongOrder.unless(close.begin() < start.end())?;
        let wait = wait?;
        close.precedes(wait)?;
        start.exits_with(0)?;
        let (result, id) = (self.result(wait)?, json!(start.job.map(|job| job.id)));
        let mut jobs = result["jobs"].as_array().into_iter().flatten();
        FailureCause::PendingCommand
            .unless(jobs.any(|job| job["job_id"] == id && job["state"] == "exited"))
    }

    /// The calls of `tools` that name the command's job.
    fn about_job_of(&self, command: &Call, tools: &[&str]) -> Vec<&'a Call> {
        let Some(job) = command.job else { return Vec::new() };
        self.calls(|call| {
            // The target of `job_input` is `ID < INPUT`.
            let ids = call.target.split(" < ").next().unwrap_or_default();
            let mut named = ids.split(", ").filter_map(|id| id.parse().ok());
            tools.contains(&call.tool.as_str())
                && call.has_started()
                && named.any(|id: JobId| id == job.id)
        })
    }

    /// A read, the edit refused as stale, a fresh read, and the edit applied.
    pub(crate) fn stale_edit(
        &mut self,
        path: &str,
        texts: [&str; 2],
        contents: [Digest; 3],
    ) -> Result<(), FailureCause> {
        let [first, disturbed, last] = contents;
        let applied = self.cite_only(self.calls(|call| call.is_edit() && call.target == path))?;
        let refusals = self.calls(|call| {
            call.tool != "read"
                && call.target == path
                && call.failed_as(ErrorKind::StaleFileRevision)
                && !self.arguments(call).is_ok_and(|arguments| arguments["dry_run"] == true)
        });
        let refused = self.cite(refusals.first().ok_or(FailureCause::MissingCall)?);
        FailureCause::UnexpectedChange
            .unless(!refused.has_started() && self.result(refused)?["state_changed"] == false)?;
        refused.precedes(applied)?;
        self.read_between(path, first, None, refused)?;
        self.read_between(path, disturbed, Some(refused), applied)?;
        self.fenced(refused, first, texts)?;
        self.fenced(applied, disturbed, texts)?;
        let written =
            Vec::from_iter(applied.writes.iter().map(|write| (write.before, write.after)));
        FailureCause::WrongContent
            .unless(applied.is_ok() && written == [(Some(disturbed), Some(last))])
    }

    fn read_between(
        &mut self,
        path: &str,
        content: Digest,
        earlier: Option<&Call>,
        later: &Call,
    ) -> Result<(), FailureCause> {
        let reads = self.calls(|call| {
            let mut seen = call.answer.iter().flat_map(|answer| &answer.seen);
            call.tool == "read"
                && seen.any(|file| (file.path.as_str(), file.sha256) == (path, content))
                && earlier.is_none_or(|earlier| earlier.precedes(call).is_ok())
                && call.precedes(later).is_ok()
        });
        self.cite(reads.last().ok_or(FailureCause::MissingCall)?);
        Ok(())
    }

    /// `edit` is the task's edit, conditional on the revision that was read. The runtime assumes that one by default.
    fn fenced(&self, edit: &Call, read: Digest, [old, new]: [&str; 2]) -> Result<(), FailureCause> {
        let arguments = self.arguments(edit)?;
        let change = arguments["changes"].get(0).unwrap_or(&arguments);
        let revision = &change["expected_read_revision"];
        FailureCause::WrongFence.unless(revision.is_null() || *revision == read.revision())?;
        let edit = change["edits"].get(0).unwrap_or(change);
        let has =
            |field: &str, text| edit[field].as_str().is_some_and(|found| found.contains(text));
        FailureCause::WrongContent
            .unless(has("content", new) || has("old_text", old) && has("new_text", new))
    }
}

fn output<'a>(finish: &'a Value, path: &str) -> Option<&'a Value> {
    finish["task_outputs"]["items"].as_array()?.iter().find(|item| item["path"] == path)
}

fn describes(file: &Value, content: Body) -> bool {
    file["sha256"] == json!(content.sha256) && file["bytes"] == content.bytes
}
