//! A model behind HTTP: attempts, and what follows each failure.

use std::sync::mpsc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use parking_lot::Mutex;
use probatum_core::Cancel;

use crate::fault::{Fault, FaultKind};
use crate::pricing::Pricing;
use crate::transcript::Transcript;
use crate::transport::Transport;
use crate::wire::{Draft, Profile};
use crate::{Model, ModelError, ModelInfo, Progress, Reply, Request, history};

/// A provider that asks for a longer wait is unavailable.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(120);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);

pub(crate) struct Remote {
    pub info: ModelInfo,
    pub profile: Profile,
    pub pricing: Pricing,
    pub transport: Transport,
    pub transcript: Mutex<Transcript>,
    /// What to set if a key turns out to be needed and none was sent.
    pub usual_key_variable: Option<&'static str>,
}

impl Model for Remote {
    fn info(&self) -> &ModelInfo {
        &self.info
    }

    fn is_priced(&self) -> bool {
        self.pricing.is_known()
    }

    fn reply(
        &self,
        request: Request<'_>,
        max_retries: u32,
        cancel: &Cancel,
        progress: &mut dyn FnMut(Progress<'_>),
    ) -> Result<Reply, ModelError> {
        let origin = &self.profile.origin;
        let body = self.transcript.lock().body(&self.profile, request);
        let mut backoff = ExponentialBuilder::new()
            .with_min_delay(self.transport.timing.backoff)
            .with_max_delay(LONGEST_BACKOFF)
            .with_max_times(max_retries as usize)
            .with_jitter()
            .build();

        let mut attempt = 0;
        loop {
            attempt += 1;
            let mut draft = Draft::new(progress);
            let parts = self.transport.exchange(&body, &mut draft, cancel);
            let usage = draft.usage;
            let cost_usd = self.pricing.cost(usage, draft.reported_cost);
            let truncated = draft.is_truncated();
            let Fault { kind, message } =
                match parts.and_then(|parts| draft.into_turn(parts, origin)) {
                    Ok(mut turn) => {
                        history::make_ids_unique(&mut turn, request.messages);
                        return Ok(Reply { turn, usage, cost_usd, truncated });
                    }
                    Err(fault) => fault,
                };

            let reason = self.transport.presentable(&message);
            let wait = match kind {
                FaultKind::Transient { retry_after } if !is_too_long(retry_after) => {
                    backoff.next().map(|backoff| retry_after.unwrap_or(backoff))
                }
                _ => None,
            };
            let Some(wait) = wait else {
                if let Some(spent) = usage {
                    progress(Progress::Abandoned { spent, spent_usd: cost_usd });
                }
                return Err(self.error(kind, reason, attempt));
            };
            progress(Progress::Retry { attempt, wait, reason, spent: usage, spent_usd: cost_usd });
            sleep(wait, cancel);
        }
    }
}

impl Remote {
    fn error(&self, kind: FaultKind, message: String, attempts: u32) -> ModelError {
        let provider = self.info.provider.clone();
        match kind {
            FaultKind::Transient { retry_after } if is_too_long(retry_after) => {
                ModelError::Unavailable { provider, message, retry_after }
            }
            FaultKind::Transient { .. } => ModelError::RetriesExhausted { attempts, message },
            FaultKind::Unreachable => {
                ModelError::Unreachable { url: self.transport.shown_url().into(), message }
            }
            FaultKind::Unauthorised => {
                let key_variable = self.info.key_variable.as_deref().or(self.usual_key_variable);
                ModelError::Unauthorised {
                    provider,
                    key_variable: key_variable.map(Into::into),
                    message,
                }
            }
            FaultKind::QuotaSpent => {
                ModelError::Unavailable { provider, message, retry_after: None }
            }
            FaultKind::Overflow => ModelError::ContextOverflow { message },
            FaultKind::Permanent => ModelError::Rejected { message },
            FaultKind::Interrupted(cause) => ModelError::Interrupted(cause),
        }
    }
}

fn is_too_long(retry_after: Option<Duration>) -> bool {
    retry_after.is_some_and(|wait| wait > LONGEST_RETRY_AFTER)
}

/// Ends early if `cancel` is raised, which the next attempt sees before it sends anything.
fn sleep(duration: Duration, cancel: &Cancel) {
    let (wake, woken) = mpsc::channel::<()>();
    let _subscription = cancel.subscribe(move || drop(wake));
    let _ = woken.recv_timeout(duration);
}
