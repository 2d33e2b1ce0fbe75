//! Runs a proof's checks, and keeps account of the calls that they rest on.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::session::{Call, Session};
use crate::{Check, Evidence, Expected, ExpectedNewFiles, Flaw, Rule, SyntaxTrees, open, script};

pub(crate) struct Prover<'a> {
    pub session: &'a Session,
    pub expected: &'a Expected,
    pub evidence: &'a Evidence,
    trees: &'a SyntaxTrees,
    /// The calls that the proof rests on, each with the check that cited it.
    cited: Vec<(Check, &'a Call)>,
    checking: Check,
}

impl<'a> Prover<'a> {
    pub(crate) fn new(
        evidence: &'a Evidence,
        expected: &'a Expected,
        trees: &'a SyntaxTrees,
    ) -> Self {
        let session = &evidence.session;
        Self { session, expected, evidence, trees, cited: Vec::new(), checking: Check::Evidence }
    }

    pub(crate) fn check(&mut self, check: Check) -> Result<(), Flaw> {
        self.checking = check;
        match (check, &self.expected.rule) {
            (Check::Binding, _) => self.binding(),
            (Check::Settled, _) => self.settled(),
            (Check::Transfers, Rule::Transfers { transfers, .. }) => self.transfers(transfers),
            (
                Check::Creation,
                Rule::Transfers { creation, .. }
                | Rule::Outputs { creation, .. }
                | Rule::Join { creation, .. },
            ) => self.creation(creation),
            (Check::Finish, Rule::Outputs { read_back, .. }) => self.vouching_finish(read_back),
            (Check::Finish, Rule::Missing { path }) => self.blocking_finish(path),
            (Check::Commands, Rule::Repair { script, exit_code, repair, .. }) => {
                self.failure_then_repair(script, *exit_code, repair)
            }
            (Check::Diagnostics, Rule::Repair { signs, .. }) => self.diagnostics(signs),
            (Check::PendingJob, Rule::Join { script, .. }) => self.pending_job(script),
            (Check::Join, _) => self.join(),
            (Check::StaleEdit, Rule::Stale { path, old_text, new_text, contents, .. }) => {
                self.stale_edit(path, [old_text, new_text], *contents)
            }
            (Check::NoOtherWork, _) => self.no_other_work(),
            (Check::Files, _) => self.files(),
            (Check::Lane, _) => self.lane(),
            _ => Err(Flaw::NoEvidence),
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

    pub(crate) fn cite_only(&mut self, calls: Vec<&'a Call>) -> Result<&'a Call, Flaw> {
        match calls.as_slice() {
            [] => Err(Flaw::MissingCall),
            [only] => Ok(self.cite(only)),
            _ => Err(Flaw::DuplicateCall),
        }
    }

    pub(crate) fn cited_by(&self, check: Check) -> Vec<&'a Call> {
        self.cited.iter().filter(|(by, _)| *by == check).map(|(_, call)| *call).collect()
    }

    pub(crate) fn is_cited(&self, call: &Call) -> bool {
        self.cited.iter().any(|(_, cited)| cited.id == call.id)
    }

    pub(crate) fn arguments(&self, call: &Call) -> Result<Value, Flaw> {
        open(&self.evidence.trace, call.arguments)
    }

    pub(crate) fn result(&self, call: &Call) -> Result<Value, Flaw> {
        open(&self.evidence.trace, Some(call.answer.as_ref().ok_or(Flaw::UnfinishedCall)?.result))
    }

    /// The files are made once, by a script or by creates, and after any transfers.
    fn creation(
        &mut self,
        ExpectedNewFiles { files, scripts }: &ExpectedNewFiles,
    ) -> Result<(), Flaw> {
        let (ran, edits) = (self.running(scripts), self.writing(files));
        match (ran.is_empty(), edits.is_empty()) {
            (false, false) => return Err(Flaw::DuplicateCall),
            (false, true) => self.scripted(ran)?,
            (true, _) => self.created(files, &edits)?,
        }
        let (transfers, made) = (self.cited_by(Check::Transfers), self.cited_by(Check::Creation));
        let is_first = |transfer: &Call| made.iter().try_for_each(|later| transfer.precedes(later));
        transfers.into_iter().try_for_each(is_first)
    }

    fn writing<T>(&self, files: &BTreeMap<String, T>) -> Vec<&'a Call> {
        self.calls(|call| {
            ["write", "edit_project_files"].contains(&call.tool.as_str())
                && call.writes.iter().any(|write| files.contains_key(write.path.as_str()))
        })
    }

    fn scripted(&mut self, ran: Vec<&'a Call>) -> Result<(), Flaw> {
        let call = self.cite_only(ran)?;
        call.exits_with(0)?;
        // A change is only known to be the script's if nothing else could have made it.
        let rivals =
            self.calls(|other| (other.is_edit() || other.is_command()) && !self.is_cited(other));
        Flaw::AmbiguousOrder.unless(!rivals.iter().any(|rival| rival.overlaps(call)))?;
        Flaw::NoEffect.unless(self.session.changed_during(call))?;
        // The script must start from the fixture's files, since an added module could change what it does.
        let is_first_work = self.cited_by(Check::Transfers).is_empty();
        let found = self.session.tree_before(call.begin());
        Flaw::UnexpectedChange.unless(!is_first_work || found == Some(self.expected.first_tree))
    }

    fn created(
        &mut self,
        files: &BTreeMap<String, Vec<probatum_core::Digest>>,
        edits: &[&'a Call],
    ) -> Result<(), Flaw> {
        let mut made = Vec::new();
        for call in edits {
            self.cite(call);
            Flaw::NoEffect.unless(call.is_ok())?;
            for write in &call.writes {
                let contents = files.get(write.path.as_str()).ok_or(Flaw::UnexpectedChange)?;
                Flaw::DuplicateCall
                    .unless(write.before.is_none() && !made.contains(&&write.path))?;
                Flaw::WrongContent
                    .unless(write.after.is_some_and(|after| contents.contains(&after)))?;
                made.push(&write.path);
            }
        }
        Flaw::MissingCall.unless(made.len() == files.len())
    }
}
