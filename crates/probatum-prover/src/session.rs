//! Folds a session's events into its calls, each with the stretch of the ledger that it took.

use probatum_core::{
    Author, Body, CallId, Caller, Digest, EffectKind, ErrorKind, Event, FileWrite, JobId, Record,
    RecordedTerms, SeenFile, TreeId,
};
use serde::{Deserialize, Serialize};

use crate::{CallMode, FailureCause};

/// More than fifty times what any case needs.
const MOST_CALLS: usize = 1000;
pub(crate) const RUN_CODE: &str = "run_code";

#[derive(Default)]
pub(crate) struct Session {
    pub all_terms: Vec<RecordedTerms>,
    pub calls: Vec<Call>,
    pub observations: Vec<TreeObservation>,
    milliseconds: u64,
}

pub(crate) struct TreeObservation {
    pub seq: u64,
    pub tree: TreeId,
    pub author: Author,
    /// The files differ from those of the observation before.
    pub is_change: bool,
}

pub(crate) struct Call {
    pub id: CallId,
    pub tool: String,
    pub parent: Option<CallId>,
    pub arguments: Option<Body>,
    pub target: String,
    pub effects: Vec<EffectKind>,
    pub writes: Vec<FileWrite>,
    pub job: Option<Job>,
    pub answer: Option<CallEnd>,
    /// Whether the call asked for approval.
    pub has_asked: bool,
    requested: u64,
    started: Option<u64>,
}

#[derive(Clone, Copy)]
pub(crate) struct Job {
    pub id: JobId,
    pub ended: Option<u64>,
    pub exit_code: Option<i32>,
}

pub(crate) struct CallEnd {
    pub seq: u64,
    pub ok: bool,
    pub error: Option<ErrorKind>,
    pub result: Body,
    pub seen: Vec<SeenFile>,
}

/// What a sample cost.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct SampleCost {
    /// `code_mode` if any call is nested, and else `direct`.
    pub lane: CallMode,
    /// Round trips between the host and the runtime.
    pub calls: u64,
    pub nested_calls: u64,
    /// The arguments of the host's own calls.
    pub bytes_sent: u64,
    pub bytes_received: u64,
    /// From the session's first event to its last.
    pub milliseconds: u64,
}

impl Call {
    pub(crate) fn has_started(&self) -> bool {
        self.started.is_some()
    }

    pub(crate) fn is_ok(&self) -> bool {
        self.has_started() && self.answer.as_ref().is_some_and(|answer| answer.ok)
    }

    pub(crate) fn failed_as(&self, kind: ErrorKind) -> bool {
        self.answer.as_ref().is_some_and(|answer| answer.error == Some(kind))
    }

    pub(crate) fn is_command(&self) -> bool {
        self.has_started() && ["exec", "bash"].contains(&self.tool.as_str())
    }

    /// False for a dry run, which declares only reads, and for a refused edit, which never starts.
    pub(crate) fn is_edit(&self) -> bool {
        self.effects.contains(&EffectKind::Write)
    }

    pub(crate) fn begin(&self) -> u64 {
        self.started.unwrap_or(self.requested)
    }

    pub(crate) fn answered(&self) -> u64 {
        self.answer.as_ref().map_or(u64::MAX, |answer| answer.seq)
    }

    /// A command lasts as long as its job.
    pub(crate) fn end(&self) -> u64 {
        self.answered().max(self.job.map_or(0, |job| job.ended.unwrap_or(u64::MAX)))
    }

    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        self.begin() < other.end() && other.begin() < self.end()
    }

    pub(crate) fn precedes(&self, later: &Self) -> Result<(), FailureCause> {
        FailureCause::AmbiguousOrder.unless(!self.overlaps(later))?;
        FailureCause::WrongOrder.unless(self.begin() < later.begin())
    }

    pub(crate) fn exits_with(&self, code: i32) -> Result<(), FailureCause> {
        let job = self.job.filter(|job| job.ended.is_some()).ok_or(FailureCause::PendingCommand)?;
        FailureCause::WrongExit.unless(job.exit_code == Some(code))
    }
}

impl Session {
    pub(crate) fn of(records: Vec<Record>) -> Result<Self, FailureCause> {
        let ends = records.first().zip(records.last()).ok_or(FailureCause::NoEvidence)?;
        FailureCause::AmbiguousOrder.unless(matches!(ends.0.event, Event::RunStarted(_)))?;
        let mut session =
            Self { milliseconds: ends.1.time_ms.abs_diff(ends.0.time_ms), ..Self::default() };
        records.into_iter().try_for_each(|record| session.apply(record.seq, record.event))?;
        Ok(session)
    }

    fn apply(&mut self, seq: u64, event: Event) -> Result<(), FailureCause> {
        match event {
            Event::RunStarted(terms) | Event::RunResumed { terms, .. } => {
                self.all_terms.push(*terms)
            }
            Event::TreeObserved { snapshot, author, .. } => {
                let is_change =
                    self.observations.last().is_some_and(|last| last.tree != snapshot.tree);
                self.observations.push(TreeObservation {
                    seq,
                    tree: snapshot.tree,
                    author,
                    is_change,
                });
            }
            Event::CallRequested { call_id, tool, arguments, caller } => {
                FailureCause::OversizedEvidence.unless(self.calls.len() < MOST_CALLS)?;
                FailureCause::AmbiguousOrder.unless(call_id.0 as usize == self.calls.len() + 1)?;
                let parent = self.parent(caller)?;
                self.calls.push(Call {
                    id: call_id,
                    tool: tool.to_string(),
                    parent,
                    arguments,
                    target: String::new(),
                    effects: Vec::new(),
                    writes: Vec::new(),
                    job: None,
                    answer: None,
                    has_asked: false,
                    requested: seq,
                    started: None,
                });
            }
            Event::ApprovalRequested { call_id, .. } => self.open(call_id)?.has_asked = true,
            Event::CallStarted { call_id, effects, writes, .. } => {
                let call = self.open(call_id)?;
                (call.started, call.effects, call.writes) = (Some(seq), effects, writes);
            }
            Event::CallFinished { call_id, target, ok, error_kind, result, seen, .. } => {
                let call = self.open(call_id)?;
                call.target = target.to_string();
                call.answer = Some(CallEnd { seq, ok, error: error_kind, result, seen });
            }
            Event::JobStarted { job_id, call_id: Some(call_id), .. } => {
                let job = Job { id: job_id, ended: None, exit_code: None };
                FailureCause::DuplicateCall
                    .unless(self.open(call_id)?.job.replace(job).is_none())?;
            }
            Event::JobFinished { job_id, exit_code } => {
                let mut jobs = self.calls.iter_mut().filter_map(|call| call.job.as_mut());
                if let Some(job) = jobs.find(|job| job.id == job_id) {
                    FailureCause::AmbiguousOrder.unless(job.ended.replace(seq).is_none())?;
                    job.exit_code = exit_code;
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// A call that has been requested, and has no result yet.
    fn open(&mut self, id: CallId) -> Result<&mut Call, FailureCause> {
        let call = (id.0 as usize).checked_sub(1).and_then(|index| self.calls.get_mut(index));
        call.filter(|call| call.answer.is_none()).ok_or(FailureCause::AmbiguousOrder)
    }

    fn parent(&mut self, caller: Caller) -> Result<Option<CallId>, FailureCause> {
        match caller {
            Caller::Host => Ok(None),
            Caller::Parent(id) => {
                let parent = self.open(id)?;
                FailureCause::AmbiguousOrder
                    .unless(parent.tool == RUN_CODE && parent.has_started())?;
                Ok(Some(id))
            }
            Caller::Model | Caller::Runtime | Caller::User => Err(FailureCause::CallOutsideSession),
        }
    }

    pub(crate) fn identity(&self) -> Option<Digest> {
        self.all_terms.last()?.project_identity
    }

    pub(crate) fn changes(&self) -> impl Iterator<Item = &TreeObservation> {
        self.observations.iter().filter(|seen| seen.is_change)
    }

    /// Whether the run changed a file while `call` lasted.
    pub(crate) fn changed_during(&self, call: &Call) -> bool {
        let mut changes = self.changes().filter(|seen| seen.author == Author::Run);
        changes.any(|seen| (call.begin()..call.end()).contains(&seen.seq))
    }

    pub(crate) fn tree_before(&self, seq: u64) -> Option<TreeId> {
        self.observations.iter().rfind(|seen| seen.seq < seq).map(|seen| seen.tree)
    }

    pub(crate) fn measures(&self) -> SampleCost {
        let own = || self.calls.iter().filter(|call| call.parent.is_none());
        let bytes = |body: fn(&Call) -> Option<Body>| {
            own().filter_map(body).map(|body| body.bytes).fold(0, u64::saturating_add)
        };
        let calls = own().count() as u64;
        let nested_calls = self.calls.len() as u64 - calls;
        SampleCost {
            lane: if nested_calls > 0 { CallMode::CodeMode } else { CallMode::Direct },
            calls,
            nested_calls,
            bytes_sent: bytes(|call| call.arguments),
            bytes_received: bytes(|call| Some(call.answer.as_ref()?.result)),
            milliseconds: self.milliseconds,
        }
    }
}
