//! What the ledger says of one attempt.

use std::collections::BTreeMap;

use probatum_core::{
    Body, CallId, Caller, DriverKind, ErrorKind, Event, RunId, RunState, RuntimeTool, Standing,
    Verdict,
};
use probatum_runtime::text::name_of;
use probatum_store::{Store, StoreError};

#[derive(Default)]
pub(crate) struct LedgerSummary {
    pub state: RunState,
    /// The agent's own calls, in the order that it requested them.
    pub calls: BTreeMap<CallId, RecordedCall>,
    pub approvals: u32,
    /// A snapshot is taken before each call that can change the files.
    pub checkpoints: u32,
}

pub(crate) struct RecordedCall {
    pub tool: String,
    pub target: String,
    pub arguments: Option<Body>,
    pub ended: Option<Result<(), ErrorKind>>,
}

impl RecordedCall {
    pub(crate) fn describe(&self) -> String {
        let ending = self.ended.map(|ended| ended.map_or_else(name_of, |()| "ok".to_owned()));
        format!("{} {}: {}", self.tool, self.target, ending.as_deref().unwrap_or("no result"))
    }
}

impl LedgerSummary {
    pub(crate) fn of(store: &Store, run: RunId) -> Result<Self, StoreError> {
        let mut ledger = Self::default();
        store.read_after(run, 0, |entry| {
            ledger.state.apply(&entry.record);
            ledger.note(entry.record.event);
            Ok::<_, StoreError>(())
        })?;
        Ok(ledger)
    }

    fn note(&mut self, event: Event) {
        match event {
            Event::CallRequested { call_id, tool, arguments, caller }
                if caller != Caller::Runtime =>
            {
                let (tool, target) = (tool.to_string(), String::new());
                self.calls.insert(call_id, RecordedCall { tool, target, arguments, ended: None });
            }
            Event::CallFinished { call_id, target, error_kind, .. } => {
                if let Some(call) = self.calls.get_mut(&call_id) {
                    (call.target, call.ended) =
                        (target.to_string(), Some(error_kind.map_or(Ok(()), Err)));
                }
            }
            Event::CallStarted { call_id, effects, .. } => {
                let call = self.calls.get(&call_id);
                let is_agents = call.is_some_and(|call| call.tool != RuntimeTool::Finish.name());
                self.checkpoints +=
                    u32::from(is_agents && effects.iter().any(|effect| effect.mutates()));
            }
            Event::ApprovalRequested { .. } => self.approvals += 1,
            _ => {}
        }
    }

    pub(crate) fn verdict(&self) -> Option<Verdict> {
        self.state.judgement.as_ref().map(|judgement| judgement.verdict)
    }

    /// Whether a wrapped command did the work, so that none of its steps is known.
    pub(crate) fn is_result_only(&self) -> bool {
        self.state.terms.as_ref().is_some_and(|terms| terms.driver.kind == DriverKind::Command)
    }

    /// Whether the agent's last word was that the task is done. A wrapped command says so by exiting 0.
    pub(crate) fn said_done(&self) -> bool {
        let calls = &self.state.calls;
        if self.is_result_only() {
            let command = calls.past.values().next();
            return command.is_some_and(|it| it.result.is_some() && it.error.is_none());
        }
        calls.claim.is_some_and(|(_, claim)| claim.standing != Standing::Blocked)
    }
}
