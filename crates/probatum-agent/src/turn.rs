//! One request to the model, and its place in the record.

use probatum_core::{Event, Reason, Stop};
use probatum_gate::{Run, RunError};
use probatum_model::{Model, ModelError, Progress, Request};

/// What a front end shows before it is on record.
#[derive(Debug, Clone, Copy)]
pub enum Streamed<'a> {
    /// A request is on its way.
    Waiting,
    Text(&'a str),
}

/// Why the loop ends.
pub(crate) enum Halt {
    Stop(Stop),
    Fatal(RunError),
}

impl From<Stop> for Halt {
    fn from(stop: Stop) -> Self {
        Self::Stop(stop)
    }
}

impl From<RunError> for Halt {
    fn from(error: RunError) -> Self {
        Self::Fatal(error)
    }
}

/// Whether the run may send another request.
pub(crate) fn allow(run: &Run) -> Result<(), Stop> {
    run.cancel().raised().map_or(Ok(()), |cause| Err(Stop::from(cause)))?;
    run.read(|state| {
        run.limits().allow_turn(&state.spent).and_then(|()| state.repeats.allow_more())
    })
}

pub(crate) fn take(
    run: &Run,
    model: &dyn Model,
    request: Request<'_>,
    stream: &dyn Fn(Streamed<'_>),
) -> Result<(), Halt> {
    stream(Streamed::Waiting);
    let mut recorded = Ok(());
    let reply = model.reply(request, run.limits().max_retries, run.cancel(), &mut |progress| {
        let event = match progress {
            Progress::Text(text) => return stream(Streamed::Text(text)),
            Progress::Reasoning(_) => return,
            Progress::Retry { attempt, wait, reason, spent, spent_usd } => Event::ModelRetried {
                attempt,
                wait_ms: wait.as_millis().try_into().unwrap_or(u64::MAX),
                reason: run.secrets().sanitise(&reason),
                usage: spent,
                cost_usd: spent_usd,
            },
            Progress::Abandoned { spent, spent_usd } => {
                Event::ModelAbandoned { usage: spent, cost_usd: spent_usd }
            }
        };
        if recorded.is_ok() {
            recorded = run.record(event);
        }
    });
    recorded?;

    let reply = reply.map_err(stop_for)?;
    run.record(Event::ModelReplied {
        turn: run.keep(&serde_json::json!(reply.turn).to_string())?,
        text: run.keep(&reply.turn.text())?,
        truncated: reply.truncated,
        usage: reply.usage,
        cost_usd: reply.cost_usd,
    })?;
    Ok(())
}

fn stop_for(error: ModelError) -> Stop {
    let reason = match error {
        ModelError::Interrupted(cause) => return cause.into(),
        ModelError::Unauthorised { .. } => Reason::Unauthorised,
        ModelError::Unavailable { .. } => Reason::ProviderUnavailable,
        ModelError::ContextOverflow { .. } => Reason::ContextOverflow,
        ModelError::RetriesExhausted { .. } => Reason::RetriesExhausted,
        ModelError::Unreachable { .. } => Reason::ProviderUnreachable,
        ModelError::Rejected { .. } => Reason::ProviderError,
    };
    Stop::new(reason, error)
}
