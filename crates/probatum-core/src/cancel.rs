//! A one-shot signal that stops whatever a run is waiting on.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

/// Why work must stop.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Interrupt {
    Aborted,
    RunTimeout,
    StepTimeout,
    /// The caller has withdrawn one call. The jobs of others go on.
    Cancelled,
    /// This process is leaving the run to a later one. Every job goes on.
    ShutDown,
}

impl Interrupt {
    pub fn ends_the_run(self) -> bool {
        !matches!(self, Self::Cancelled | Self::ShutDown)
    }
}

/// A shared flag that is raised once. Blocking code subscribes to be woken.
#[derive(Clone, Default)]
pub struct Cancel(Arc<Mutex<CancelState>>);

type Waker = Box<dyn FnOnce() + Send>;

#[derive(Default)]
struct CancelState {
    raised: Option<Interrupt>,
    wakers: BTreeMap<u64, Waker>,
    next_key: u64,
}

impl Cancel {
    /// Raises the signal. The first cause wins.
    pub fn raise(&self, cause: Interrupt) {
        let wakers = {
            let mut signal = self.0.lock();
            signal.raised.get_or_insert(cause);
            std::mem::take(&mut signal.wakers)
        };
        wakers.into_values().for_each(|wake| wake());
    }

    pub fn raised(&self) -> Option<Interrupt> {
        self.0.lock().raised
    }

    /// Raises `other` when this is raised, for the same cause.
    pub fn forward_to(&self, other: &Self) -> Subscription {
        let (this, other) = (self.clone(), other.clone());
        self.subscribe(move || this.raised().into_iter().for_each(|cause| other.raise(cause)))
    }

    /// Calls `wake` when the signal is raised, or now if it already was.
    pub fn subscribe(&self, wake: impl FnOnce() + Send + 'static) -> Subscription {
        let mut signal = self.0.lock();
        let key = signal.next_key;
        signal.next_key += 1;
        if signal.raised.is_some() {
            drop(signal);
            wake();
        } else {
            signal.wakers.insert(key, Box::new(wake));
        }
        Subscription { cancel: self.clone(), key }
    }
}

/// Unsubscribes when dropped.
#[must_use]
pub struct Subscription {
    cancel: Cancel,
    key: u64,
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.cancel.0.lock().wakers.remove(&self.key);
    }
}
