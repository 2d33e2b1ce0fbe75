//! The checks that every case has.

use std::path::Path;

use probatum_core::{Author, DriverKind};
use serde_json::{Value, json};

use crate::prover::Prover;
use crate::session::{Call, RUN_CODE};
use crate::{Check, Flaw, Lane, Rule};

const BOOTSTRAP: &str = "work_on_project";
const SUMMARY: &str = "read_session_discussion_summary";

impl Prover<'_> {
    /// A host drove the session, in the fixture's own directory, and no call reached outside either.
    pub(crate) fn binding(&self) -> Result<(), Flaw> {
        for terms in &self.session.all_terms {
            Flaw::CallOutsideSession.unless(terms.driver.kind == DriverKind::Host)?;
            Flaw::ForeignVersion.unless(terms.version == env!("CARGO_PKG_VERSION"))?;
            Flaw::Worktree.unless(terms.worktree.is_none())?;
            let identity = terms.project_identity.ok_or(Flaw::NoEvidence)?;
            Flaw::ForeignFixture.unless(identity == self.expected.fixture_identity)?;
        }
        for arguments in self.evidence.commands.values() {
            let cwd = self.expected.fixture.join(arguments["cwd"].as_str().unwrap_or_default());
            Flaw::ForeignDirectory.unless(cwd == self.expected.fixture)?;
        }
        Flaw::ForeignDirectory.unless(self.calls(reaches_outside).is_empty())?;
        for call in self.calls(|call| call.tool == SUMMARY) {
            // The runtime takes the session's own id out of the arguments.
            Flaw::CallOutsideSession.unless(self.arguments(call)?["session_id"].is_null())?;
        }
        self.bootstrap()
    }

    fn bootstrap(&self) -> Result<(), Flaw> {
        let first =
            self.session.calls.first().filter(|call| call.tool == BOOTSTRAP && call.is_ok());
        let first = first.ok_or(Flaw::MissingCall)?;
        self.session.calls.iter().skip(1).try_for_each(|later| first.precedes(later))?;
        let (arguments, result) = (self.arguments(first)?, self.result(first)?);
        let is_fixture =
            |path: &Value| path.as_str().map(Path::new) == Some(&self.expected.fixture);
        Flaw::CallOutsideSession.unless(result["session_id"] == json!(self.expected.session))?;
        Flaw::UnprovedAlias
            .unless(arguments["client_id"].is_string() && is_fixture(&arguments["path"]))
    }

    /// Nothing waits for the owner, and nothing that has started is still under way.
    pub(crate) fn settled(&self) -> Result<(), Flaw> {
        let waiting = self.calls(|call| call.has_asked && !call.has_started());
        Flaw::NeedsFullPermission.unless(waiting.is_empty())?;
        self.calls(Call::has_started).iter().try_for_each(|call| {
            Flaw::UnfinishedCall.unless(call.answer.is_some())?;
            Flaw::PendingCommand.unless(call.job.is_none_or(|job| job.ended.is_some()))
        })
    }

    /// Calls that the proof does not cite must change nothing. What their commands may do depends on the case.
    pub(crate) fn no_other_work(&self) -> Result<(), Flaw> {
        let others = self.calls(|call| !self.is_cited(call));
        Flaw::UnexpectedChange.unless(!others.iter().any(|call| call.is_edit()))?;
        let mut commands = others.iter().filter(|call| call.is_command());
        match self.expected.rule {
            Rule::Repair { .. } | Rule::Join { .. } => {
                Flaw::UnexpectedCall.unless(commands.next().is_none())
            }
            Rule::Outputs { .. } => {
                let has_failed = |call: &&Call| match call.tool.as_str() {
                    "exec" | "bash" => call.exits_with(0) == Err(Flaw::WrongExit) || !call.is_ok(),
                    tool => tool == RUN_CODE && !call.is_ok(),
                };
                Flaw::FailedScript.unless(!others.iter().any(has_failed))?;
                // Otherwise another command could have written the final files.
                let made = self.cited_by(Check::Creation).iter().map(|call| call.begin()).min();
                let mut later = commands.filter(|call| made.is_some_and(|made| made < call.end()));
                Flaw::UnexpectedChange.unless(!later.any(|call| self.session.changed_during(call)))
            }
            _ => Flaw::UnexpectedChange
                .unless(!commands.any(|call| self.session.changed_during(call))),
        }
    }

    /// The record leads from the fixture to the result, with no unexpected change from outside the run.
    pub(crate) fn files(&self) -> Result<(), Flaw> {
        let seen = &self.session.observations;
        let (first, last) = seen.first().zip(seen.last()).ok_or(Flaw::ResultNotRecorded)?;
        Flaw::OutsideChange.unless(first.tree == self.expected.first_tree)?;
        let allowed = match self.expected.rule {
            Rule::Stale { disturbed_tree, .. } => Some(disturbed_tree),
            _ => None,
        };
        let mut foreign = self.session.changes().filter(|seen| seen.author != Author::Run);
        Flaw::OutsideChange.unless(foreign.all(|seen| Some(seen.tree) == allowed))?;
        if let Rule::Join { .. } = self.expected.rule {
            // Any change made while a job runs is recorded as the run's, so allow only the one that the case needs.
            Flaw::OutsideChange.unless(self.session.changes().count() <= 1)?;
        }
        Flaw::ResultNotRecorded.unless(self.expected.last_trees.contains(&last.tree))
    }

    /// The calls keep to the lane. Code mode needs a cited call from within `run_code` that is not a read.
    pub(crate) fn lane(&self) -> Result<(), Flaw> {
        let cited = self.calls(|call| self.is_cited(call));
        match self.expected.lane {
            Lane::Direct | Lane::HostCodeMode => {
                Flaw::WrongLane.unless(self.calls(|call| call.tool == RUN_CODE).is_empty())?;
            }
            Lane::CodeMode => {
                let is_nested_work = |call: &&Call| call.parent.is_some() && call.tool != "read";
                Flaw::WrongLane.unless(cited.is_empty() || cited.iter().any(is_nested_work))?;
            }
            Lane::Free => {}
        }
        Flaw::MissingCall.unless(!cited.is_empty())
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
