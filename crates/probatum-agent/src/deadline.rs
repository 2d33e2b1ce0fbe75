//! Raises a run's interrupt when time is up.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

use probatum_core::{Cancel, Interrupt};

/// Disarmed when dropped.
pub(crate) struct Deadline {
    _armed: Sender<()>,
}

impl Deadline {
    pub(crate) fn after(milliseconds: u64, cancel: &Cancel, cause: Interrupt) -> Self {
        let (armed, disarmed) = mpsc::channel();
        let cancel = cancel.clone();
        thread::spawn(move || {
            if disarmed.recv_timeout(Duration::from_millis(milliseconds))
                == Err(RecvTimeoutError::Timeout)
            {
                cancel.raise(cause);
            }
        });
        Self { _armed: armed }
    }
}
