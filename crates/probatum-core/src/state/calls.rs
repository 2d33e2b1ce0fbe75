//! The part of a run's state that follows each call from its request to its result.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::{
    ApprovalAnswer, ApprovalQuestion, Body, CallId, CallKey, Caller, Claim, Digest, EffectFinding,
    ErrorKind, Event, Grant, JobId, Lane, Record, RecordedGrants, RecoveryMethod, Sanitised, Spent,
    UnknownEffect,
};

#[derive(Debug, Clone, Default)]
pub struct Calls {
    pub last: u32,
    /// The calls that have no result yet.
    pub open: BTreeMap<CallId, OpenCall>,
    /// The calls that have started, or were refused.
    pub past: BTreeMap<CallId, PastCall>,
    /// A call with a result can be among these, if it left a job running.
    pub unknown: BTreeMap<CallId, UnknownEffect>,
    /// What a person has approved for the whole run.
    pub approved_scopes: HashSet<Digest>,
    pub granted_for_run: RecordedGrants,
    /// Also what was granted for one call.
    pub ever_granted: RecordedGrants,
    pub by_key: HashMap<CallKey, CallId>,
    batches: HashMap<Option<Lane>, Batch>,
    /// The latest `finish`.
    pub claim: Option<(CallId, Claim)>,
}

/// The calls that were requested together with a lane's open ones.
#[derive(Debug, Clone, Copy, Default)]
pub struct Batch {
    pub size: usize,
    pub has_denial: bool,
    /// A denial came with a reason, so the model is to go on.
    pub has_reason: bool,
}

#[derive(Debug, Clone)]
pub struct OpenCall {
    pub caller: Caller,
    pub lane: Option<Lane>,
    pub tool: Sanitised,
    pub arguments: Option<Body>,
    pub receipt: Receipt,
    pub job: Option<JobId>,
    pub awaits: Option<ApprovalQuestion>,
    /// The user has sent a message, which the model is to hear before anything more runs.
    pub is_overtaken: bool,
    /// By the subject of their question.
    pub answers: HashMap<Digest, ApprovalAnswer>,
    pub granted: RecordedGrants,
    pub denial_reason: Option<Body>,
}

/// What is known of an open call's effect.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Receipt {
    /// There has been none.
    Absent,
    Started(RecoveryMethod),
    /// These changes were made, all of them.
    Applied(Body),
    /// Someone else changed a file of an interrupted edit, which was taken back.
    Withdrawn,
    /// A person says that it happened.
    Vouched,
}

#[derive(Debug, Clone)]
pub struct PastCall {
    pub tool: Sanitised,
    pub target: Sanitised,
    pub arguments: Option<Body>,
    pub parent: Option<CallId>,
    /// How long the run's timeline was when the call began.
    pub began_at: usize,
    /// And when it got its result.
    pub ended_at: usize,
    pub result: Option<Body>,
    pub error: Option<ErrorKind>,
}

impl Calls {
    pub(super) fn apply(&mut self, record: &Record, now: usize, spent: &mut Spent) {
        let lane = record.lane;
        match &record.event {
            Event::CallRequested { call_id, tool, arguments, caller } => {
                let batch = self.batches.entry(lane).or_default();
                if self.open.values().all(|call| call.lane != lane) {
                    *batch = Batch::default();
                }
                batch.size += usize::from(caller.is_batched());
                self.last = call_id.0;
                self.open.insert(*call_id, OpenCall::new(*caller, lane, tool.clone(), *arguments));
            }
            Event::RunResumed { message: Some(_), .. } => {
                let calls = self.open.values_mut();
                for call in calls.filter(|call| call.awaits.is_some() || call.answers.is_empty()) {
                    (call.is_overtaken, call.awaits) = (true, None);
                }
            }
            Event::CallIdentified { call_id, key } => drop(self.by_key.insert(*key, *call_id)),
            Event::ApprovalRequested { call_id, question } => {
                self.update(*call_id, |call| call.awaits = Some(question.clone()));
            }
            Event::ApprovalSettled { call_id, answer, reason } => {
                self.settle(*call_id, *answer, *reason)
            }
            Event::CallStarted { call_id, tool, target, recovery, .. } => {
                let is_first_start = self.begin(*call_id, tool, target, now);
                self.update(*call_id, |call| {
                    (call.receipt, call.awaits) = (Receipt::Started(*recovery), None);
                    spent.tool_calls += u32::from(is_first_start && call.caller != Caller::Runtime);
                });
            }
            Event::JobStarted { job_id, call_id: Some(call_id), .. } => {
                self.update(*call_id, |call| call.job = Some(*job_id));
            }
            Event::EditSettled { call_id, applied } => self.update(*call_id, |call| {
                call.receipt = match call.receipt {
                    Receipt::Started(RecoveryMethod::Settle(changes)) if *applied => {
                        Receipt::Applied(changes)
                    }
                    _ => Receipt::Withdrawn,
                };
            }),
            Event::EffectUnknown { call_id, effect } => {
                self.unknown.insert(*call_id, effect.clone());
            }
            Event::EffectReconciled { call_id, finding } => {
                self.unknown.remove(call_id);
                self.update(*call_id, |call| match finding {
                    EffectFinding::Committed => call.receipt = Receipt::Vouched,
                    EffectFinding::NotRun => (call.receipt, call.job) = (Receipt::Absent, None),
                });
            }
            Event::CallFinished { call_id, tool, target, error_kind, result, claim, .. } => {
                self.claim = claim.map(|claim| (*call_id, claim)).or(self.claim);
                let never_started = self.begin(*call_id, tool, target, now);
                self.past.entry(*call_id).and_modify(|call| {
                    (call.result, call.error, call.ended_at) = (Some(*result), *error_kind, now)
                });
                self.batches.entry(lane).or_default().has_denial |=
                    *error_kind == Some(ErrorKind::Denied);
                let caller = self.open.remove(call_id).map(|call| call.caller);
                if caller.is_some_and(|caller| caller != Caller::Runtime)
                    && !error_kind.is_some_and(ErrorKind::is_held_back)
                {
                    spent.tool_calls += u32::from(never_started);
                    spent.tool_failures += u32::from(error_kind.is_some());
                }
            }
            _ => {}
        }
    }

    /// The calls that wait for a person's answer. A batch has at most one.
    pub fn awaiting_approval(&self) -> impl Iterator<Item = (CallId, &ApprovalQuestion)> {
        self.open.iter().filter_map(|(id, call)| Some((*id, call.awaits.as_ref()?)))
    }

    /// What a person has granted, but for what no job has had yet.
    pub fn grants_used(&self) -> Vec<Grant> {
        let waiting = self.open.values().filter(|call| call.job.is_none());
        let unused = Vec::from_iter(waiting.flat_map(|call| call.granted.iter()));
        self.ever_granted.iter().filter(|grant| !unused.contains(grant)).collect()
    }

    pub fn batch(&self, lane: Option<Lane>) -> Batch {
        self.batches.get(&lane).copied().unwrap_or_default()
    }

    /// How many calls of other lanes were requested before `id` and have yet to count against the budget.
    pub fn ahead_of(&self, id: CallId, lane: Option<Lane>) -> u32 {
        let is_ahead =
            |(id, call): &(&CallId, &OpenCall)| call.lane != lane && !self.past.contains_key(id);
        self.open.range(..id).filter(is_ahead).count() as u32
    }

    fn update(&mut self, id: CallId, change: impl FnOnce(&mut OpenCall)) {
        self.open.get_mut(&id).map(change);
    }

    /// Returns whether the call had not begun before.
    fn begin(&mut self, id: CallId, tool: &Sanitised, target: &Sanitised, now: usize) -> bool {
        let is_new = !self.past.contains_key(&id);
        let parent = match self.open.get(&id).map(|call| call.caller) {
            Some(Caller::Parent(parent)) => Some(parent),
            _ => None,
        };
        let arguments = self.open.get(&id).and_then(|call| call.arguments);
        self.past.entry(id).or_insert_with(|| PastCall {
            arguments,
            parent,
            tool: tool.clone(),
            target: target.clone(),
            began_at: now,
            ended_at: now,
            result: None,
            error: None,
        });
        is_new
    }

    fn settle(&mut self, id: CallId, answer: ApprovalAnswer, reason: Option<Body>) {
        let Some(call) = self.open.get_mut(&id) else { return };
        let Some(question) = call.awaits.take() else { return };
        call.answers.insert(question.subject, answer);
        if answer == ApprovalAnswer::No {
            call.denial_reason = reason;
            self.batches.entry(call.lane).or_default().has_reason |= reason.is_some();
            return;
        }
        let add_to =
            |held: &mut RecordedGrants| *held = RecordedGrants::union([&*held, &question.grants]);
        if !question.grants.is_empty() {
            // A command that the sandbox has stopped is to run again, so its job is no longer the one to join.
            call.job = None;
            add_to(&mut call.granted);
            add_to(&mut self.ever_granted);
        }
        if answer != ApprovalAnswer::Once {
            add_to(&mut self.granted_for_run);
            // A kept rule covers the command instead, until the person takes it back.
            if answer == ApprovalAnswer::ForRun || question.rules.is_empty() {
                self.approved_scopes.extend(question.scopes);
            }
        }
    }
}

impl OpenCall {
    fn new(caller: Caller, lane: Option<Lane>, tool: Sanitised, arguments: Option<Body>) -> Self {
        Self {
            caller,
            lane,
            tool,
            arguments,
            receipt: Receipt::Absent,
            job: None,
            awaits: None,
            is_overtaken: false,
            answers: HashMap::new(),
            granted: RecordedGrants::default(),
            denial_reason: None,
        }
    }

    /// A person has said no. That stands whatever a resume goes on to permit.
    pub fn is_denied(&self) -> bool {
        self.answers.values().any(|answer| *answer == ApprovalAnswer::No)
    }
}
