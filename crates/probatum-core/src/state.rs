//! A run's state, which is a fold over its events and nothing else.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use crate::{
    Answer, Author, Body, CallId, Caller, Charter, CheckResult, CheckTerms, Digest, ErrorKind,
    Event, JobId, Judgement, Reason, Record, Repeats, Sanitised, Snapshot, Spent,
};

#[derive(Debug, Clone, Default)]
pub struct RunState {
    /// The last event folded in.
    pub seq: u64,
    pub charter: Option<Charter>,
    pub spent: Spent,
    pub repeats: Repeats,

    pub last_call: u32,
    /// The calls that have no result yet.
    pub open_calls: BTreeMap<CallId, OpenCall>,
    /// What a person has approved for the whole run.
    pub grants: HashSet<Digest>,
    /// The content that the caller last read or wrote, by path.
    pub seen: HashMap<String, Digest>,

    pub last_job: u32,
    pub running_jobs: BTreeSet<JobId>,
    pub networked_jobs: HashSet<JobId>,

    pub first_snapshot: Option<Snapshot>,
    pub snapshot: Option<Snapshot>,
    pub coverage: Option<Body>,
    /// The stretches in which the run changed the tree. What lies between them is someone else's work.
    pub spans: Vec<Span>,
    /// One of the run's own calls or jobs has changed the tree.
    pub has_worked: bool,
    /// A call that can change the tree has started, so it is too late for a baseline.
    pub has_mutated: bool,

    pub checks: Vec<CheckState>,
    pub declared_outputs: Vec<String>,
    pub judgement: Option<Judgement>,
    pub ending: Option<Ending>,
}

#[derive(Debug, Clone)]
pub struct OpenCall {
    pub caller: Caller,
    pub started: bool,
    pub awaits: Option<PendingApproval>,
}

#[derive(Debug, Clone)]
pub struct PendingApproval {
    pub target: Sanitised,
    pub scopes: Vec<Digest>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Span {
    pub from: Snapshot,
    pub to: Snapshot,
}

#[derive(Debug, Clone)]
pub struct CheckState {
    pub terms: CheckTerms,
    pub baseline: Option<CheckResult>,
    pub latest: Option<CheckResult>,
}

#[derive(Debug, Clone)]
pub struct Ending {
    pub reason: Reason,
    pub detail: Sanitised,
    pub text: Body,
}

impl RunState {
    pub fn apply(&mut self, record: &Record) {
        self.seq = record.seq;
        match &record.event {
            Event::RunStarted(charter) => {
                let unrun = |terms: &CheckTerms| CheckState {
                    terms: terms.clone(),
                    baseline: None,
                    latest: None,
                };
                self.checks = charter.checks.iter().map(unrun).collect();
                self.charter = Some(Charter::clone(charter));
            }
            Event::TreeObserved { snapshot, author, coverage } => {
                self.observe(*snapshot, *author, *coverage)
            }
            Event::StepStarted { step } => self.spent.steps = *step,
            Event::ModelRetried { usage: usage @ Some(_), cost_usd, .. } => {
                self.spent.bill(*usage, *cost_usd)
            }
            Event::ModelAbandoned { usage, cost_usd } => self.spent.bill(Some(*usage), *cost_usd),
            Event::ModelReplied { usage, cost_usd, .. } => {
                self.spent.turns += 1;
                self.spent.bill(*usage, *cost_usd);
            }
            Event::CallRequested { call_id, caller, .. } => {
                self.last_call = call_id.0;
                self.open_calls
                    .insert(*call_id, OpenCall { caller: *caller, started: false, awaits: None });
            }
            Event::ApprovalRequested { call_id, target, scopes } => {
                if let Some(call) = self.open_calls.get_mut(call_id) {
                    call.awaits =
                        Some(PendingApproval { target: target.clone(), scopes: scopes.clone() });
                }
            }
            Event::ApprovalSettled { call_id, answer } => {
                let settled = self.open_calls.get_mut(call_id).and_then(|call| call.awaits.take());
                if let (Some(approval), Answer::ForRun) = (settled, answer) {
                    self.grants.extend(approval.scopes);
                }
            }
            Event::CallStarted { call_id, effects, .. } => {
                self.has_mutated |= effects.iter().any(|effect| effect.mutates());
                if let Some(call) = self.open_calls.get_mut(call_id) {
                    call.started = true;
                    self.spent.tool_calls += u32::from(call.caller == Caller::Model);
                }
            }
            Event::CallFinished { call_id, ok, error_kind, seen, fingerprint, .. } => {
                self.seen.extend(seen.iter().map(|file| (file.path.to_string(), file.sha256)));
                self.finish_call(*call_id, *error_kind);
                if let Some(fingerprint) = fingerprint {
                    self.repeats.note(*fingerprint, *ok);
                }
            }
            Event::JobStarted { job_id, network, .. } => {
                self.networked_jobs.extend(network.then_some(*job_id));
                self.last_job = job_id.0;
                self.running_jobs.insert(*job_id);
            }
            Event::JobFinished { job_id, .. } => {
                self.running_jobs.remove(job_id);
            }
            Event::CheckFinished(result) => {
                if let Some(check) =
                    self.checks.iter_mut().find(|check| check.terms.name == result.name)
                {
                    if result.baseline {
                        check.baseline = Some(result.clone());
                    }
                    check.latest = Some(result.clone());
                }
            }
            Event::OutputsDeclared { paths } => self.declared_outputs.clone_from(paths),
            Event::VerdictReached(judgement) => self.judgement = Some(judgement.clone()),
            Event::RunFinished { reason, detail, text, .. } => {
                self.ending = Some(Ending { reason: *reason, detail: detail.clone(), text: *text });
            }
            Event::SystemPrompt { .. }
            | Event::MessageSent { .. }
            | Event::ModelRetried { .. }
            | Event::CheckStarted { .. }
            | Event::PlanUpdated { .. } => {}
        }
    }

    fn observe(&mut self, to: Snapshot, author: Author, coverage: Body) {
        self.first_snapshot.get_or_insert(to);
        self.coverage = Some(coverage);
        let Some(from) = self.snapshot.replace(to).filter(|from| *from != to) else { return };
        self.has_worked |= author == Author::Run;
        match (author, self.spans.last_mut()) {
            (Author::Others | Author::Coverage, _) => {}
            (_, Some(span)) if span.to == from => span.to = to,
            _ => self.spans.push(Span { from, to }),
        }
    }

    fn finish_call(&mut self, call_id: CallId, error: Option<ErrorKind>) {
        let Some(call) = self.open_calls.remove(&call_id) else { return };
        // A call that the runtime held back is not the model's to pay for.
        let held_back = matches!(
            error,
            Some(ErrorKind::Blocked | ErrorKind::BudgetExceeded | ErrorKind::Interrupted)
        );
        if call.caller == Caller::Model && !held_back {
            self.spent.tool_calls += u32::from(!call.started);
            self.spent.tool_failures += u32::from(error.is_some());
        }
    }

    /// The outputs that must exist: the user's, then the caller's.
    pub fn outputs(&self) -> BTreeSet<&str> {
        let users = self.charter.iter().flat_map(|charter| &charter.outputs);
        users.chain(&self.declared_outputs).map(String::as_str).collect()
    }
}
