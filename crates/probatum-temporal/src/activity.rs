//! The activity: one attempt, with heartbeats while it lasts.
#![expect(unreachable_pub, reason = "Temporal's macros need their items public")]

use std::sync::Arc;
use std::time::Duration;

use probatum_core::{Cancel, Interrupt};
use temporalio_macros::activities;
use temporalio_sdk::activities::{ActivityContext, ActivityError};

use crate::WorkerEvent;
use crate::attempt_executor::AttemptExecutor;
use crate::workflows::{AttemptCompletion, SlotRef};

pub(crate) const HEARTBEAT: Duration = Duration::from_secs(1);
const LONGEST_FAULT: usize = 2_000;

pub struct AttemptActivity {
    pub(crate) executor: AttemptExecutor,
    pub(crate) stop: Cancel,
}

#[activities]
impl AttemptActivity {
    /// A failing grade is a result and not an error, so Temporal retries only an attempt that has no grade.
    #[activity(name = "probatum-attempt")]
    pub async fn attempt(
        self: Arc<Self>,
        ctx: ActivityContext,
        slot_ref: SlotRef,
    ) -> Result<AttemptCompletion, ActivityError> {
        // Each heartbeat carries the number of losses that a retry should see if this worker dies now.
        let losses: u32 = ctx.heartbeat_details().deserialize()?.unwrap_or(0);
        let (halt, activity) = (Cancel::default(), Arc::clone(&self));
        let _link = self.stop.forward_to(&halt);
        let mut work = tokio::task::spawn_blocking({
            let halt = halt.clone();
            move || activity.executor.work(slot_ref, losses, &halt)
        });
        let mut heartbeats = tokio::time::interval(HEARTBEAT / 2);
        let worked = loop {
            tokio::select! {
                worked = &mut work => break worked?,
                _ = heartbeats.tick() => ctx.record_heartbeat(losses + 1).await?,
                () = ctx.cancelled(), if halt.raised().is_none() => halt.raise(Interrupt::Aborted),
            }
        };
        let AttemptExecutor { name, machine, .. } = &self.executor;
        match worked {
            Ok(Some(completion)) => Ok(completion),
            Err(error) if halt.raised().is_none() => {
                let mut fault = machine.secrets().mask(&error.to_string()).into_owned();
                machine.tell(WorkerEvent::Trouble(&fault));
                fault.truncate(fault.floor_char_boundary(LONGEST_FAULT));
                let fault = format!("the worker {name} could not make an attempt: {fault}");
                Ok(AttemptCompletion::Fault(fault))
            }
            _ if self.stop.raised().is_none() => Err(ActivityError::cancelled()),
            _ => {
                ctx.record_heartbeat(losses).await?;
                Err(std::io::Error::other(format!("the worker {name} was shut down")).into())
            }
        }
    }
}
