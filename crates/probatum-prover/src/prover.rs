//! Runs a proof's checks, and keeps account of the calls that they rest on.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::session::{Call, Session};
use crate::{
    CasePattern, Evidence, Expected, ExpectedNewFiles, FailureCause, ProofCheckName, SyntaxTrees,
    open, script,
};

pub(crate) struct Prover<'a> {
    pub session: &'a Session,
    pub expected: &'a Expected,
    pub evidence: &'a Evidence,
    trees: &'a SyntaxTrees,
    /// The calls that the proof rests on, each with the check that cited it.
    cited: Vec<(ProofCheckName, &'a Call)>,
    checking: ProofCheckName,
}

impl<'a> Prover<'a> {
    pub(crate) fn new(
        evidence: &'a Evidence,
        expected: &'a Expected,
        trees: &'a SyntaxTrees,
    ) -> Self {
        let session = &evidence.session;
        Self {
            session,
            expected,
            evidence,
            trees,
            cited: Vec::new(),
            checking: ProofCheckName::Evidence,
        }
    }

    pub(crate) fn check(&mut self, check: ProofCheckName) -> Result<(), FailureCause> {
        self.checking = check;
        match (check, &self.expected.rule) {
            (ProofCheckName::Binding, _) => self.binding(),
            (ProofCheckName::Settled, _) => self.settled(),
            (ProofCheckName::Transfers, CasePattern::Transfers { transfers, .. }) => {
                self.transfers(transfers)
            }
            (
                ProofCheckName::Creation,
                CasePattern::Transfers { creation, .. }
                | CasePattern::Outputs { creation, .. }
                | CasePattern::Join { creation, .. },
            ) => self.creation(creation),
            (ProofCheckName::Finish, CasePattern::Outputs { read_back, .. }) => {
                self.vouching_finish(read_back)
            }
            (ProofCheckName::Finish, CasePattern::Missing { path }) => self.blocking_finish(path),
            (ProofCheckName::Commands, CasePattern::Repair { script, exit_code, repair, .. }) => {
                self.failure_then_repair(script, *exit_code, repair)
            }
            (ProofCheckName::Diagnostics, CasePattern::Repair { signs, .. }) => {
                self.diagnostics(signs)
            }
            (ProofCheckName::PendingJob, CasePattern::Join { script, .. }) => {
                self.pending_job(script)
            }
            (ProofCheckName::Join, _) => self.join(),
            (
                ProofCheckName::StaleEdit,
                CasePattern::Stale { path, old_text, new_text, contents, .. },
            ) => self.stale_edit(path, [old_text, new_text], *contents),
            (ProofCheckName::NoOtherWork, _) => self.no_other_work(),
            (ProofCheckName::Files, _) => self.files(),
            (ProofCheckName::Lane, _) => self.lane(),
            _ => Err(FailureCause::NoEvidence),
        }
    }

    pub(crate) fn calls(&self, is_wanted: impl Fn(&Call) -> bool) -> Vec<&'a Call> {
        self.session.calls.iter().filter(|call| is_wanted(call)).collect()
    }

    /// The calls of `tool` that were let through.
    pub(crate) fn started(&self, tool: &str) -> Vec<&'a Call> {
        self.calls(|call| call.tool == tool && call.has_started())
    }

    /// The commands that run one of `scripts`.
    pub(crate) fn running(&self, scripts: &[impl AsRef<str>]) -> Vec<&'a Call> {
        let tree_of = |call: &Call| self.trees.get(script(self.evidence.commands.get(&call.id)?)?);
        let is_prescribed =
            |tree| scripts.iter().any(|script| self.trees.get(script.as_ref()) == Some(tree));
        self.calls(|call| call.tool == "exec" && tree_of(call).is_some_and(is_prescribed))
    }

    pub(crate) fn cite(&mut self, call: &'a Call) -> &'a Call {
        self.cited.push((self.checking, call));
        call
    }

    pub(crate) fn cite_only(&mut self, calls: Vec<&'a Call>) -> Result<&'a Call, FailureCause> {
        match calls.as_slice() {
            [] => Err(FailureCause::MissingCall),
            [only] => Ok(self.cite(only)),
            _ => Err(FailureCause::DuplicateCall),
        }
    }

    pub(crate) fn cited_by(&self, check: ProofCheckName) -> Vec<&'a Call> {
        self.cited.iter().filter(|(by, _)| *by == check).map(|(_, call)| *call).collect()
    }

    pub(crate) fn is_cited(&self, call: &Call) -> bool {
        self.cited.iter().any(|(_, cited)| cited.id == call.id)
    }

    pub(crate) fn arguments(&self, call: &Call) -> Result<Value, FailureCause> {
        open(&self.evidence.trace, call.arguments)
    }

    pub(crate) fn result(&self, call: &Call) -> Result<Value, FailureCause> {
        open(
            &self.evidence.trace,
            Some(call.answer.as_ref().ok_or(FailureCause::UnfinishedCall)?.result),
        )
    }

    /// The files are made once, by a script or by creates, and after any transfers.
    fn creation(
        &mut self,
        ExpectedNewFiles { files, scripts }: &ExpectedNewFiles,
    ) -> Result<(), FailureCause> {
        let (ran, edits) = (self.running(scripts), self.writing(files));
        match (ran.is_empty(), edits.is_empty()) {
            (false, false) => return Err(FailureCause::DuplicateCall),
            (false, true) => self.scripted(ran)?,
            (true, _) => self.created(files, &edits)?,
        }
        let (transfers, made) =
            (self.cited_by(ProofCheckName::Transfers), self.cited_by(ProofCheckName::Creation));
        let is_first = |transfer: &Call| made.iter().try_for_each(|later| transfer.precedes(later));
        transfers.into_iter().try_for_each(is_first)
    }

    fn writing<T>(&self, files: &BTreeMap<String, T>) -> Vec<&'a Call> {
        self.calls(|call| {
            ["write", "edit_project_files"].contains(&call.tool.as_str())
                && call.writes.iter().any(|write| files.contains_key(write.path.as_str()))
        })
    }

    fn scripted(&mut self, ran: Vec<&'a Call>) -> Result<(), FailureCause> {
        let call = self.cite_only(ran)?;
        call.exits_with(0)?;
        // A change is only known to be the script's if nothing else could have made it.
        let rivals =
            self.calls(|other| (other.is_edit() || other.is_command()) && !self.is_cited(other));
        FailureCause::AmbiguousOrder.unless(!rivals.iter().any(|rival| rival.overlaps(call)))?;
        FailureCause::NoEffect.unless(self.session.changed_during(call))?;
        // The script must start from the fixture's files, since an added module could change what it does.
        let is_first_work = self.cited_by(ProofCheckName::Transfers).is_empty();
        let found = self.session.tree_before(call.begin());
        FailureCause::UnexpectedChange
            .unless(!is_first_work || found == Some(self.expected.first_tree))
    }

    fn created(
        &mut self,
        files: &BTreeMap<String, Vec<probatum_core::Digest>>,
        edits: &[&'a Call],
    ) -> Result<(), FailureCause> {
        let mut made = Vec::new();
        for call in edits {
            self.cite(call);
            FailureCause::NoEffect.unless(call.is_ok())?;
            for write in &call.writes {
                let contents =
                    files.get(write.path.as_str()).ok_or(FailureCause::UnexpectedChange)?;
                FailureCause::DuplicateCall
                    .unless(write.before.is_none() && !made.contains(&&write.path))?;
                FailureCause::WrongContent
                    .unless(write.after.is_some_and(|after| contents.contains(&after)))?;
                made.push(&write.path);
            }
        }
        FailureCause::MissingCall.unless(made.len() == files.len())
    }
}
