//! The activity: one attempt, with heartbeats while it lasts.
#![expect(unreachable_pub, reason = "Temporal's macros need their items public")]

use std::sync::Arc;
use std::time::Duration;

use probatum_core::{Cancel, Interrupt};
use temporalio_macros::activities;
use temporalio_sdk::activities::{ActivityContext, ActivityError};

use crate::workflows::{Ending, Ticket};
use crate::workshop::Workshop;
use crate::{ClusterError, Happening};

pub(crate) const HEARTBEAT: Duration = Duration::from_secs(1);
/// Until then, a store or a disk that fails is taken for a passing trouble.
const MOST_TRIES_IN_TROUBLE: u32 = 4;
const LONGEST_FAULT: usize = 2_000;

pub struct Shift {
    pub(crate) workshop: Workshop,
    /// This worker is to leave.
    pub(crate) stop: Cancel,
}

#[activities]
impl Shift {
    /// A grade is never an error here, so Temporal tries again only where there is none.
    #[activity(name = "probatum-attempt")]
    pub async fn attempt(
        self: Arc<Self>,
        ctx: ActivityContext,
        ticket: Ticket,
    ) -> Result<Ending, ActivityError> {
        // Each heartbeat says how often the attempt would have been lost, were it the last.
        let losses: u32 = ctx.heartbeat_details().deserialize()?.unwrap_or(0);
        let (halt, shift) = (Cancel::default(), Arc::clone(&self));
        let _link = self.stop.forward_to(&halt);
        let mut work = tokio::task::spawn_blocking({
            let halt = halt.clone();
            move || shift.workshop.work(ticket, losses, &halt)
        });
        let mut heartbeats = tokio::time::interval(HEARTBEAT / 2);
        let worked = loop {
            tokio::select! {
                worked = &mut work => break worked?,
                _ = heartbeats.tick() => ctx.record_heartbeat(losses + 1).await?,
                () = ctx.cancelled(), if halt.raised().is_none() => halt.raise(Interrupt::Aborted),
            }
        };
        let fault = match worked {
            Ok(Some(ending)) => return Ok(ending),
            Ok(None) if self.stop.raised().is_none() => return Err(ActivityError::cancelled()),
            Ok(None) => "it was shut down".to_owned(),
            Err(error) => {
                let fault = self.workshop.site.secrets().mask(&error.to_string()).into_owned();
                self.workshop.site.tell(Happening::Trouble(&fault));
                let fault = fault[..fault.floor_char_boundary(LONGEST_FAULT)].to_owned();
                let may_pass = matches!(error, ClusterError::Store { .. } | ClusterError::Io(_));
                if !may_pass || ctx.info().attempt >= MOST_TRIES_IN_TROUBLE {
                    return Ok(Ending::Fault(self.blame(&fault)));
                }
                fault
            }
        };
        ctx.record_heartbeat(losses).await?;
        Err(std::io::Error::other(self.blame(&fault)).into())
    }

    fn blame(&self, fault: &str) -> String {
        format!("the worker {} could not make an attempt: {fault}", self.workshop.name)
    }
}
