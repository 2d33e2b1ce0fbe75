//! The checks that every case has.

use std::path::Path;

use probatum_core::{Author, DriverKind};
use serde_json::{Value, json};

use crate::prover::Prover;
use crate::session::{Call, RUN_CODE};
use crate::{CallMode, CasePattern, FailureCause, ProofCheckName};

const BOOTSTRAP: &str = "work_on_project";
const SUMMARY: &str = "read_session_discussion_summary";

impl Prover<'_> {
    /// A host drove the session, in the fixture's own directory, and no call reached outside either.
    pub(crate) fn binding(&self) -> Result<(), FailureCause> {
        for terms in &self.session.all_terms {
            FailureCause::CallOutsideSession.unless(terms.driver.kind == DriverKind::Host)?;
            FailureCause::ForeignVersion.unless(terms.version == env!("CARGO_PKG_VERSION"))?;
            FailureCause::Worktree.unless(terms.worktree.is_none())?;
            let identity = terms.project_identity.ok_or(FailureCause::NoEvidence)?;
            FailureCause::ForeignFixture.unless(identity == self.expected.fixture_identity)?;
        }
        for arguments in self.evidence.commands.values() {
            let cwd = self.expected.fixture.join(arguments["cwd"].as_str().unwrap_or_default());
            FailureCause::ForeignDirectory.unless(cwd == self.expected.fixture)?;
        }
        FailureCause::ForeignDirectory.unless(self.calls(reaches_outside).is_empty())?;
        for call in self.calls(|call| call.tool == SUMMARY) {
            // The runtime takes the session's own id out of the arguments.
            FailureCause::CallOutsideSession
                .unless(self.arguments(call)?["session_id"].is_null())?;
        }
        self.bootstrap()
    }

    fn bootstrap(&self) -> Result<(), FailureCause> {
        let first =
            self.session.calls.first().filter(|call| call.tool == BOOTSTRAP && call.is_ok());
        let first = first.ok_or(FailureCause::MissingCall)?;
        self.session.calls.iter().skip(1).try_for_each(|later| first.precedes(later))?;
        let (arguments, result) = (self.arguments(first)?, self.result(first)?);
        let is_fixture =
            |path: &Value| path.as_str().map(Path::new) == Some(&self.expected.fixture);
        FailureCause::CallOutsideSession
            .unless(result["session_id"] == json!(self.expected.session))?;
        FailureCause::UnprovedAlias
            .unless(arguments["client_id"].is_string() && is_fixture(&arguments["path"]))
    }

    /// Nothing waits for the owner, and nothing that has started is still under way.
    pub(crate) fn settled(&self) -> Result<(), FailureCause> {
        let waiting = self.calls(|call| call.has_asked && !call.has_started());
        FailureCause::NeedsFullPermission.unless(waiting.is_empty())?;
        self.calls(Call::has_started).iter().try_for_each(|call| {
            FailureCause::UnfinishedCall.unless(call.answer.is_some())?;
            FailureCause::PendingCommand.unless(call.job.is_none_or(|job| job.ended.is_some()))
        })
    }

    /// Calls that the proof does not cite must change nothing. What their commands may do depends on the case.
    pub(crate) fn no_other_work(&self) -> Result<(), FailureCause> {
        let others = self.calls(|call| !self.is_cited(call));
        FailureCause::UnexpectedChange.unless(!others.iter().any(|call| call.is_edit()))?;
        let mut commands = others.iter().filter(|call| call.is_command());
        match self.expected.rule {
            CasePattern::Repair { .. } | CasePattern::Join { .. } => {
                FailureCause::UnexpectedCall.unless(commands.next().is_none())
            }
            CasePattern::Outputs { .. } => {
                let has_failed = |call: &&Call| match call.tool.as_str() {
                    "exec" | "bash" => {
                        call.exits_with(0) == Err(FailureCause::WrongExit) || !call.is_ok()
                    }
                    tool => tool == RUN_CODE && !call.is_ok(),
                };
                FailureCause::FailedScript.unless(!others.iter().any(has_failed))?;
                // Otherwise another command could have written the final files.
                let made =
                    self.cited_by(ProofCheckName::Creation).iter().map(|call| call.begin()).min();
                let mut later = commands.filter(|call| made.is_some_and(|made| made < call.end()));
                FailureCause::UnexpectedChange
                    .unless(!later.any(|call| self.session.changed_during(call)))
            }
            _ => FailureCause::UnexpectedChange
                .unless(!commands.any(|call| self.session.changed_during(call))),
        }
    }

    /// The record leads from the fixture to the result, with no unexpected change from outside the run.
    pub(crate) fn files(&self) -> Result<(), FailureCause> {
        let seen = &self.session.observations;
        let (first, last) = seen.first().zip(seen.last()).ok_or(FailureCause::ResultNotRecorded)?;
        FailureCause::OutsideChange.unless(first.tree == self.expected.first_tree)?;
        let allowed = match self.expected.rule {
            CasePattern::Stale { disturbed_tree, .. } => Some(disturbed_tree),
            _ => None,
        };
        let mut foreign = self.session.changes().filter(|seen| seen.author != Author::Run);
        FailureCause::OutsideChange.unless(foreign.all(|seen| Some(seen.tree) == allowed))?;
        if let CasePattern::Join { .. } = self.expected.rule {
            // Any change made while a job runs is recorded as the run's, so allow only the one that the case needs.
            FailureCause::OutsideChange.unless(self.session.changes().count() <= 1)?;
        }
        FailureCause::ResultNotRecorded.unless(self.expected.last_trees.contains(&last.tree))
    }

    /// The calls keep to the lane. Code mode needs a cited call from within `run_code` that is not a read.
    pub(crate) fn lane(&self) -> Result<(), FailureCause> {
        let cited = self.calls(|call| self.is_cited(call));
        match self.expected.lane {
            CallMode::Direct | CallMode::HostCodeMode => {
                FailureCause::WrongLane
                    .unless(self.calls(|call| call.tool == RUN_CODE).is_empty())?;
            }
            CallMode::CodeMode => {
                let is_nested_work = |call: &&Call| call.parent.is_some() && call.tool != "read";
                FailureCause::WrongLane
                    .unless(cited.is_empty() || cited.iter().any(is_nested_work))?;
            }
            CallMode::Free => {}
        }
        FailureCause::MissingCall.unless(!cited.is_empty())
    }
}

/// The ledger records a path inside the project as relative, and any other as absolute.
fn reaches_outside(call: &Call) -> bool {
    let read =
        ["read", "ls", "transfer_artifact"].contains(&call.tool.as_str()) && call.has_started();
    let places =
        call.writes.iter().map(|write| write.path.as_str()).chain(read.then_some(&*call.target));
    places.map(Path::new).any(Path::is_absolute)
}
