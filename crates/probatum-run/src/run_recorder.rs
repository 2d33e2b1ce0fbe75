//! Keeps a run's state equal to the fold of its stored events.

use std::sync::Arc;

use parking_lot::Mutex;
use probatum_core::{
    ApprovalAnswer, ApprovalQuestion, Body, CallId, EffectFinding, Event, Lane, RunId, RunState,
};
use probatum_store::{Durability, Entry, Lock, Store, StoreError};

use crate::RunError;

/// A front end. It is told of each new event once that is stored, in order.
pub trait Observer: Send + Sync {
    /// `state` already includes the event.
    fn event(&self, entry: &Entry, state: &RunState);
}

/// The record of a run.
pub struct RunRecorder {
    pub(crate) id: RunId,
    pub(crate) store: Arc<Store>,
    state: Mutex<RunState>,
    observer: Option<Arc<dyn Observer>>,
    /// Absent while this process leaves the run to others.
    ownership: Mutex<Option<Lock>>,
}

impl RunRecorder {
    /// Fails if another process owns the run.
    pub fn open(store: Arc<Store>, id: RunId) -> Result<Self, RunError> {
        let ownership = Mutex::new(Some(store.own(id)?));
        Ok(Self { ownership, ..Self::visit(store, id)? })
    }

    /// For answering a question while another process may own the run.
    pub fn visit(store: Arc<Store>, id: RunId) -> Result<Self, RunError> {
        let state = Mutex::new(store.state(id)?);
        Ok(Self { id, store, state, observer: None, ownership: Mutex::default() })
    }

    pub(crate) fn release(&self) {
        self.ownership.lock().take();
    }

    pub(crate) fn reclaim(&self) -> Result<(), RunError> {
        let ownership = self.store.own(self.id)?;
        self.catch_up()?;
        *self.ownership.lock() = Some(ownership);
        Ok(())
    }

    #[must_use]
    pub fn observed_by(self, observer: Arc<dyn Observer>) -> Self {
        Self { observer: Some(observer), ..self }
    }

    pub fn id(&self) -> RunId {
        self.id
    }

    pub fn store(&self) -> &Arc<Store> {
        &self.store
    }

    pub fn read<T>(&self, look: impl FnOnce(&RunState) -> T) -> T {
        look(&self.state.lock())
    }

    /// Answers the question on `call`, or else the only one that the run waits on, and returns it.
    pub fn approve(
        &self,
        call: Option<CallId>,
        answer: ApprovalAnswer,
        reason: Option<Body>,
    ) -> Result<(CallId, ApprovalQuestion), RunError> {
        let mut awaited: Vec<_> = self.read(|state| {
            let named = state
                .calls
                .awaiting_approval()
                .filter(|(id, _)| call.is_none_or(|call| call == *id));
            named.map(|(id, question)| (id, question.clone())).collect()
        });
        if awaited.len() > 1 {
            let calls =
                awaited.iter().map(|(id, question)| format!("\n  {id}  {}", question.target));
            return Err(RunError::SeveralToApprove(calls.collect()));
        }
        let (call_id, question) = awaited.pop().ok_or(RunError::NothingToApprove(self.id))?;
        self.append(Event::ApprovalSettled { call_id, answer, reason }, Durability::PowerLoss)?;
        Ok((call_id, question))
    }

    /// Records a person's word on an unknown effect.
    pub fn reconcile(&self, call_id: CallId, finding: EffectFinding) -> Result<(), RunError> {
        if !self.read(|state| state.calls.unknown.contains_key(&call_id)) {
            return Err(RunError::NothingToReconcile(self.id, call_id));
        }
        self.append(Event::EffectReconciled { call_id, finding }, Durability::PowerLoss)
    }

    /// Folds in what other processes have appended.
    pub(crate) fn catch_up(&self) -> Result<(), RunError> {
        self.fold_stored(&mut self.state.lock())
    }

    pub(crate) fn append(&self, event: Event, durability: Durability) -> Result<(), RunError> {
        self.append_next(None, durability, |_| (Some(event), ()))
    }

    /// Appends what `next` makes of the state, with no other thread's event in between.
    pub(crate) fn append_next<T>(
        &self,
        lane: Option<Lane>,
        durability: Durability,
        next: impl FnOnce(&RunState) -> (Option<Event>, T),
    ) -> Result<T, RunError> {
        let mut state = self.state.lock();
        let (event, made) = next(&state);
        let is_dropped = |event: &Event| {
            matches!(event, Event::CallStarted { .. }) && probatum_fault::drops("call_started")
        };
        let Some(event) = event.filter(|event| !is_dropped(event)) else { return Ok(made) };
        probatum_fault::point("ledger.before");
        let entry = self.store.append_in(self.id, lane, event, durability)?;
        probatum_fault::point("ledger.after");
        if entry.record.seq == state.seq + 1 {
            self.fold(&mut state, &entry);
        } else {
            self.fold_stored(&mut state)?;
        }
        Ok(made)
    }

    fn fold_stored(&self, state: &mut RunState) -> Result<(), RunError> {
        Ok(self.store.read_after(self.id, state.seq, |entry| {
            self.fold(state, &entry);
            Ok::<_, StoreError>(())
        })?)
    }

    fn fold(&self, state: &mut RunState, entry: &Entry) {
        state.apply(&entry.record);
        self.observer.iter().for_each(|observer| observer.event(entry, state));
    }
}
