//! Passes a file from one runner to another. The server holds one piece of it at a time.

use std::sync::Arc;
use std::time::Duration;

use probatum_core::ErrorKind;
use probatum_gate::CallResult;
use probatum_mcp::{FileInTransit, Refusal};
use probatum_remote::link::{FileChunk, RunnerRequest, TRANSFER_TIMEOUT, TransferProgress};
use tokio::time::{sleep, timeout};

use super::CallRouter;
use crate::runners::{NoAnswer, Runner};

const MOST_TRANSFERS: usize = 256;
const TOO_MANY: &str = "too many files are on their way; try again";
const ASK_AGAIN_AFTER: Duration = Duration::from_millis(500);

impl CallRouter {
    /// The transfer runs in its own task, since it may outlast the call's answer.
    pub(super) fn start_transfer(&self, source: &Arc<Runner>, transfer: FileInTransit) {
        let (mut transfers, transfer_id) = (self.routing.transfers.lock(), transfer.transfer_id);
        if !transfers.insert(transfer_id) {
            return;
        }
        let (router, source, has_room) =
            (self.clone(), Arc::clone(source), transfers.len() <= MOST_TRANSFERS);
        self.routing.runtime.spawn(async move {
            let carried = match has_room {
                true => timeout(TRANSFER_TIMEOUT, router.carry(&source, transfer)).await,
                false => Ok(Err(Refusal::new(ErrorKind::SessionBusy, TOO_MANY))),
            };
            if let Ok(carried) = carried {
                let result = carried.unwrap_or_else(|refusal| refusal.into_reply().result);
                let receipt = RunnerRequest::Receipt { transfer_id, result };
                source.ask::<()>(receipt, super::ANSWER_WITHIN).await.ok();
            }
            router.routing.transfers.lock().remove(&transfer_id);
        });
    }

    /// Returns the result of the destination's call that wrote the file.
    async fn carry(
        &self,
        source: &Arc<Runner>,
        transfer: FileInTransit,
    ) -> Result<CallResult, Refusal> {
        let destination = self.runner_of(transfer.session)?;
        let (scope, mut piece) = (self.access.on(&destination.client_id), FileChunk::default());
        let mut may_be_written = false;
        loop {
            may_be_written |= piece.completes(&transfer);
            let (scope, file) = (scope.clone(), transfer.clone());
            let order = RunnerRequest::Deliver { scope, transfer: file, piece: piece.clone() };
            let offset = match destination.ask(order, TRANSFER_TIMEOUT).await {
                Ok(TransferProgress::Done(result)) => return Ok(result),
                Ok(TransferProgress::Wants(offset)) => offset,
                // A failure would be the call's result, and the host's next try would write again.
                Err(NoAnswer::Offline) if may_be_written => {
                    sleep(ASK_AGAIN_AFTER).await;
                    continue;
                }
                Err(cause) => return Err(cut_short(&destination, cause)),
            };
            let order = RunnerRequest::ReadChunk { transfer_id: transfer.transfer_id, offset };
            let unloaded = source.ask(order, TRANSFER_TIMEOUT).await;
            piece = unloaded.map_err(|cause| cut_short(source, cause))?;
        }
    }
}

fn cut_short(runner: &Runner, cause: NoAnswer) -> Refusal {
    let look = "so the transfer was cut short; look whether the file has arrived";
    match cause {
        NoAnswer::Refused(refusal) => refusal,
        NoAnswer::Offline => Refusal::new(
            ErrorKind::RunnerOffline,
            format!("the runner `{}` is offline, {look}", runner.client_id),
        ),
        NoAnswer::Late | NoAnswer::Dropped => {
            Refusal::new(ErrorKind::Interrupted, format!("no answer came, {look}"))
        }
    }
}
