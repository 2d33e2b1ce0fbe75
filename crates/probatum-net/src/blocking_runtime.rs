//! Waits for async work on the calling thread.

use std::io;
use std::time::Duration;

use probatum_core::Cancel;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::oneshot;

use crate::NetError;

pub(crate) struct BlockingRuntime(Option<Runtime>);

impl BlockingRuntime {
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self(Some(Builder::new_current_thread().enable_all().build()?)))
    }

    pub(crate) fn wait<T>(
        &self,
        timeout: Duration,
        cancel: &Cancel,
        work: impl Future<Output = Result<T, NetError>>,
    ) -> Result<T, NetError> {
        let (wake, woken) = oneshot::channel();
        let _subscription = cancel.subscribe(move || wake.send(()).unwrap_or_default());
        self.0.as_ref().ok_or(NetError::Interrupted)?.block_on(async {
            tokio::select! {
                biased;
                _ = woken => Err(NetError::Interrupted),
                () = tokio::time::sleep(timeout) => Err(NetError::TimedOut(timeout)),
                done = work => done,
            }
        })
    }
}

impl Drop for BlockingRuntime {
    /// A name lookup cannot be cancelled, and must not be waited for.
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(Runtime::shutdown_background);
    }
}
