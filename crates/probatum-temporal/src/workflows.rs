//! An evaluation is a workflow of batches, and a batch a workflow of activities.
//!
//! A history may have 51,200 events and 2,000 things pending. With batches of √N attempts, both levels stay within
//! that up to four million, which is more than a file of scenarios can ask for.
#![expect(unreachable_pub, reason = "Temporal's macros need their items public")]

use std::ops::Range;
use std::time::Duration;

use futures::future::select_all;
use probatum_core::Digest;
use serde::{Deserialize, Serialize};
use temporalio_client::{Client, RetryPolicy, WorkflowHandle};
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{ActivityOptions, ChildWorkflowOptions, WorkflowContext, WorkflowResult};

use crate::activity::AttemptActivity;

const SMALLEST_BATCH: usize = 50;
/// About this many attempts are scheduled at a time, so more jobs than this would idle.
const MOST_SCHEDULED: usize = 4_000;
/// A worker that has not been heard from for this long is lost.
const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(10);
/// Temporal requires a timeout. In practice an attempt ends by its own run's limit.
const LONGEST_ATTEMPT: Duration = Duration::from_secs(30 * 24 * 3600);
/// Counts tries for any cause, including a worker's orderly restart.
const MOST_TRIES: u32 = 20;

/// A range of positions in the slots of the work order with this hash.
#[derive(Serialize, Deserialize)]
pub struct SlotRange {
    pub order: Digest,
    pub positions: Range<usize>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct SlotRef {
    pub order: Digest,
    pub position: usize,
}

/// Anything but `Done` ends the whole evaluation. Temporal then ends its batches, and their workers learn of that
/// with their next heartbeat.
#[derive(Serialize, Deserialize)]
pub enum AttemptCompletion {
    Done,
    CostLimit,
    Fault(String),
}

pub(crate) type Handle = WorkflowHandle<Client, evaluation::Run>;

#[workflow]
#[derive(Default)]
pub struct Evaluation;

#[workflow_methods]
impl Evaluation {
    #[run(name = "probatum-evaluation")]
    pub async fn run(
        ctx: &mut WorkflowContext<Self>,
        all: SlotRange,
    ) -> WorkflowResult<AttemptCompletion> {
        let (ctx, SlotRange { order, positions }) = (&*ctx, all);
        let size = batch_size(positions.len());
        let end = positions.end;
        let batch = |first: usize| async move {
            let name = format!("{}/{}/{first}", ctx.workflow_id(), ctx.run_id());
            let range = SlotRange { order, positions: first..end.min(first + size) };
            let options = ChildWorkflowOptions::workflow_id(name);
            Ok(ctx.start_child_workflow(Batch::run, range, options).await?.result().await?)
        };
        until_halted(positions.step_by(size).map(batch), MOST_SCHEDULED.div_ceil(size)).await
    }
}

#[workflow]
#[derive(Default)]
pub struct Batch;

#[workflow_methods]
impl Batch {
    #[run(name = "probatum-batch")]
    pub async fn run(
        ctx: &mut WorkflowContext<Self>,
        range: SlotRange,
    ) -> WorkflowResult<AttemptCompletion> {
        let (ctx, SlotRange { order, positions }) = (&*ctx, range);
        let attempt = |position| async move {
            let retries = RetryPolicy::builder()
                .maximum_interval(HEARTBEAT_TIMEOUT)
                .maximum_attempts(MOST_TRIES)
                .build();
            let options = ActivityOptions::with_start_to_close_timeout(LONGEST_ATTEMPT)
                .heartbeat_timeout(HEARTBEAT_TIMEOUT)
                .retry_policy(retries)
                .do_not_eagerly_execute(true)
                .build();
            let slot = SlotRef { order, position };
            Ok(ctx.execute_activity(AttemptActivity::attempt, slot, options).await?)
        };
        until_halted(positions.map(attempt), usize::MAX).await
    }
}

fn batch_size(attempts: usize) -> usize {
    attempts.isqrt().max(SMALLEST_BATCH)
}

/// `select_all` polls in a fixed order and wakes nothing itself, as replay requires.
async fn until_halted(
    work: impl Iterator<Item = impl Future<Output = WorkflowResult<AttemptCompletion>>>,
    at_once: usize,
) -> WorkflowResult<AttemptCompletion> {
    let (mut waiting, mut running) = (work.map(Box::pin), Vec::new());
    loop {
        running.extend(waiting.by_ref().take(at_once - running.len()));
        if running.is_empty() {
            return Ok(AttemptCompletion::Done);
        }
        match select_all(running).await {
            (Ok(AttemptCompletion::Done), _, rest) => running = rest,
            (halt, ..) => return halt,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_workflow_outgrows_temporals_limits() {
        // Three events for an activity or a child, and at worst three for each of two workflow tasks.
        const EVENTS_EACH: usize = 9;
        for attempts in [1, 50, 2_501, 1_000_000, 4_000_000_usize] {
            let size = batch_size(attempts);
            assert!(size <= 2_000 && MOST_SCHEDULED.div_ceil(size) <= 2_000);
            assert!(size.max(attempts.div_ceil(size)) * EVENTS_EACH < 51_200, "{attempts}");
        }
    }
}
