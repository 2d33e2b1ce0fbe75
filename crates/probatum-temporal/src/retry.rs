//! Retries calls to the shared store, so that a short outage costs no attempt and no grade.

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use probatum_core::Cancel;

use crate::{ClusterError, Result, WorkerEvent, WorkerHost};

const LONGEST_OUTAGE: Duration = Duration::from_secs(5 * 60);
const PAUSE: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub(crate) struct StoreRetry {
    pub machine: Arc<dyn WorkerHost>,
    pub halt: Cancel,
}

impl StoreRetry {
    /// Repeats `call` while the store fails, so `call` must be idempotent.
    pub(crate) fn run<T>(&self, mut call: impl FnMut() -> Result<T>) -> Result<T> {
        let (wake, halted) = mpsc::channel();
        let _subscription = self.halt.subscribe(move || wake.send(()).unwrap_or(()));
        let mut failing_since = None;
        loop {
            let error = match call() {
                Err(error @ ClusterError::Store { .. }) => error,
                result => return result,
            };
            let since = failing_since.get_or_insert_with(|| {
                let cause = error.to_string();
                self.machine.tell(WorkerEvent::Trouble(&self.machine.secrets().mask(&cause)));
                Instant::now()
            });
            if since.elapsed() > LONGEST_OUTAGE || halted.recv_timeout(PAUSE).is_ok() {
                return Err(error);
            }
        }
    }
}
