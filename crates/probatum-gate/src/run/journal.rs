//! Keeps a run's state equal to the fold of its stored events.

use probatum_core::{Body, Content, Event, RunState};
use probatum_store::{Durability, Entry, StoreError};

use super::{Run, RunError};

/// A front end. It is told of each event once that is stored, in order.
pub trait Observer: Send + Sync {
    /// `state` already includes the event.
    fn event(&self, entry: &Entry, state: &RunState);
}

impl Run {
    pub fn read<T>(&self, look: impl FnOnce(&RunState) -> T) -> T {
        look(&self.state.lock())
    }

    /// Keeps a body in the private store, for an event to name.
    pub fn keep(&self, text: &str) -> Result<Body, RunError> {
        Ok(self.store.put(text.as_bytes())?)
    }

    pub fn record(&self, event: Event) -> Result<(), RunError> {
        self.append(event, Durability::Crash)
    }

    pub(crate) fn record_durably(&self, event: Event) -> Result<(), RunError> {
        self.append(event, Durability::PowerLoss)
    }

    /// Folds in what other processes have appended.
    pub(crate) fn catch_up(&self) -> Result<(), RunError> {
        self.fold_stored(&mut self.state.lock())
    }

    fn append(&self, event: Event, durability: Durability) -> Result<(), RunError> {
        let mut state = self.state.lock();
        let entry = self.store.append(self.id, event, durability)?;
        if entry.record.seq != state.seq + 1 {
            return self.fold_stored(&mut state);
        }
        self.fold(&mut state, &entry);
        Ok(())
    }

    fn fold_stored(&self, state: &mut RunState) -> Result<(), RunError> {
        Ok(self.store.read_after(self.id, state.seq, |entry| {
            self.fold(state, &entry);
            Ok::<_, StoreError>(())
        })?)
    }

    fn fold(&self, state: &mut RunState, entry: &Entry) {
        state.apply(&entry.record);
        self.observer.event(entry, state);
    }
}
