//! Passes a file from one runner to another. The server holds one piece of it at a time.

use std::sync::Arc;
use std::time::Duration;

use probatum_core::ErrorKind;
use probatum_mcp::Refusal;
use probatum_mcp::link::{Order, Piece, Progress, SHIPPING_PATIENCE, Shipment};
use serde_json::Value;
use tokio::time::{sleep, timeout};

use super::Switchboard;
use crate::fleet::{Runner, Unanswered};

const MOST_PARCELS: usize = 256;
const ASK_AGAIN_AFTER: Duration = Duration::from_millis(500);

impl Switchboard {
    /// It goes on by itself, since it may outlast the call's answer.
    pub(super) fn ship(&self, source: &Arc<Runner>, shipment: Shipment) {
        let (mut parcels, parcel) = (self.exchange.parcels.lock(), shipment.parcel);
        if !parcels.insert(parcel) {
            return;
        }
        let (switchboard, source, has_room) =
            (self.clone(), Arc::clone(source), parcels.len() <= MOST_PARCELS);
        self.exchange.runtime.spawn(async move {
            let carried = match has_room {
                true => timeout(SHIPPING_PATIENCE, switchboard.carry(&source, shipment)).await,
                false => Ok(Err(Refusal::new(
                    ErrorKind::SessionBusy,
                    "too many files are on their way; try again",
                ))),
            };
            if let Ok(carried) = carried {
                let result = carried.unwrap_or_else(|refusal| refusal.into_reply().result);
                source
                    .ask::<()>(Order::Receipt { parcel, result }, super::ANSWER_WITHIN)
                    .await
                    .ok();
            }
            switchboard.exchange.parcels.lock().remove(&parcel);
        });
    }

    /// Returns the result of the call that took the file in.
    async fn carry(&self, source: &Arc<Runner>, shipment: Shipment) -> Result<Value, Refusal> {
        let destination = self.runner_of(shipment.session)?;
        let (scope, mut piece) = (self.access.on(&destination.client_id), Piece::default());
        let mut may_be_written = false;
        loop {
            may_be_written |= piece.completes(&shipment);
            let order = Order::Deliver {
                scope: scope.clone(),
                shipment: shipment.clone(),
                piece: piece.clone(),
            };
            let offset = match destination.ask(order, SHIPPING_PATIENCE).await {
                Ok(Progress::Done(result)) => return Ok(result),
                Ok(Progress::Wants(offset)) => offset,
                // A failure would be the call's result, and the host's next try would write again.
                Err(Unanswered::Offline) if may_be_written => {
                    sleep(ASK_AGAIN_AFTER).await;
                    continue;
                }
                Err(cause) => return Err(cut_short(&destination, cause)),
            };
            let order = Order::Unload { parcel: shipment.parcel, offset };
            piece = source
                .ask(order, SHIPPING_PATIENCE)
                .await
                .map_err(|cause| cut_short(source, cause))?;
        }
    }
}

fn cut_short(runner: &Runner, cause: Unanswered) -> Refusal {
    let look = "so the transfer was cut short; look whether the file has arrived";
    match cause {
        Unanswered::Refused(refusal) => refusal,
        Unanswered::Offline => Refusal::new(
            ErrorKind::RunnerOffline,
            format!("the runner `{}` is offline, {look}", runner.client_id),
        ),
        Unanswered::Late | Unanswered::Dropped => {
            Refusal::new(ErrorKind::Interrupted, format!("no answer came, {look}"))
        }
    }
}
