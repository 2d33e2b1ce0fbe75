//! One request to the model, and its place in the record.

use std::sync::atomic::{AtomicU32, Ordering};

use probatum_core::{Event, Reason, Stop};
use probatum_gate::RunError;
use probatum_model::{Model, ModelError, ReplyProgress, Request};
use probatum_run::Run;

/// What a front end shows before it is on record.
#[derive(Debug, Clone, Copy)]
pub enum StreamUpdate<'a> {
    /// A request is on its way.
    Waiting,
    Text(&'a str),
    Reasoning(&'a str),
}

pub type StreamSink<'a> = &'a (dyn Fn(StreamUpdate<'_>) + Sync);

/// Why the loop ends.
pub(crate) enum LoopExit {
    Stop(Stop),
    Fatal(RunError),
}

impl From<Stop> for LoopExit {
    fn from(stop: Stop) -> Self {
        Self::Stop(stop)
    }
}

impl From<RunError> for LoopExit {
    fn from(error: RunError) -> Self {
        Self::Fatal(error)
    }
}

impl From<std::io::Error> for LoopExit {
    fn from(error: std::io::Error) -> Self {
        Self::Fatal(error.into())
    }
}

/// One turn of the budget, held until the turn is on record or has failed.
pub(crate) struct TurnReservation<'a>(&'a AtomicU32);

impl Drop for TurnReservation<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::SeqCst);
    }
}

/// Whether the run may send another request, beside those that are `under_way`.
pub(crate) fn reserve<'a>(
    run: &Run,
    under_way: &'a AtomicU32,
) -> Result<TurnReservation<'a>, Stop> {
    run.cancel().raised().map_or(Ok(()), |cause| Err(Stop::from(cause)))?;
    run.read(|state| {
        run.limits().allow_turn(&state.spent.reserving(under_way.load(Ordering::SeqCst), 0))?;
        state.repeats.allow_more()?;
        under_way.fetch_add(1, Ordering::SeqCst);
        Ok(TurnReservation(under_way))
    })
}

/// The inner error is the model's.
pub(crate) fn take(
    run: &Run,
    model: &dyn Model,
    request: Request<'_>,
    stream: &dyn Fn(StreamUpdate<'_>),
    reservation: TurnReservation<'_>,
) -> Result<Result<(), ModelError>, LoopExit> {
    stream(StreamUpdate::Waiting);
    let mut recorded = Ok(());
    let reply = model.reply(request, run.limits().max_retries, run.cancel(), &mut |progress| {
        let event = match progress {
            ReplyProgress::Text(text) => return stream(StreamUpdate::Text(text)),
            ReplyProgress::Reasoning(text) => return stream(StreamUpdate::Reasoning(text)),
            ReplyProgress::Retry { attempt, wait, reason, spent, spent_usd } => {
                Event::ModelRetried {
                    attempt,
                    wait_ms: wait.as_millis().try_into().unwrap_or(u64::MAX),
                    reason: run.secrets().sanitise(&reason),
                    usage: spent,
                    cost_usd: spent_usd,
                }
            }
            ReplyProgress::Abandoned { spent, spent_usd } => {
                Event::ModelAbandoned { usage: spent, cost_usd: spent_usd }
            }
        };
        if recorded.is_ok() {
            recorded = run.ledger().record(event);
        }
    });
    recorded?;
    model.printed_token().inspect(|token| run.secrets().learn_declared("tokenCommand", token));

    let reply = match reply {
        Ok(reply) => reply,
        Err(error) => return Ok(Err(error)),
    };
    let replied = Event::ModelReplied {
        turn: run.keep(&serde_json::json!(reply.turn).to_string())?,
        text: run.keep(&reply.turn.text())?,
        truncated: reply.truncated,
        usage: reply.usage,
        cost_usd: reply.cost_usd,
    };
    // In one move, so that a parallel step counts this turn neither twice nor not at all.
    Ok(run.ledger().record_next(|_| {
        drop(reservation);
        (Some(replied), Ok(()))
    })?)
}

pub(crate) fn stop_for(error: ModelError) -> Stop {
    let reason = match error {
        ModelError::Interrupted(cause) => return cause.into(),
        ModelError::Unauthorised { .. } | ModelError::NoToken { .. } => Reason::Unauthorised,
        ModelError::Unavailable { .. } => Reason::ProviderUnavailable,
        ModelError::ContextOverflow { .. } => Reason::ContextOverflow,
        ModelError::RetriesExhausted { .. } => Reason::RetriesExhausted,
        ModelError::Unreachable { .. } => Reason::ProviderUnreachable,
        ModelError::Rejected { .. } | ModelError::StaleReasoning { .. } => Reason::ProviderError,
    };
    Stop::new(reason, error)
}
