//! A model behind HTTP, with its retries.

use std::sync::{OnceLock, mpsc};
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use parking_lot::Mutex;
use probatum_core::Cancel;

use crate::api_error::{ApiError, ApiErrorKind};
use crate::pricing::Pricing;
use crate::request_body::RequestBodyCache;
use crate::transport::Transport;
use crate::wire::PartialReply;
use crate::{
    Model, ModelError, ModelInfo, Reply, ReplyProgress, Request, history_repair, served_window,
};

/// A provider that asks for a longer wait is unavailable.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(120);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);

pub(crate) struct RemoteModel {
    pub info: ModelInfo,
    pub pricing: Pricing,
    pub transport: Transport,
    pub requests: Mutex<RequestBodyCache>,
    /// The address of a server that is to be asked for its window.
    pub local_server: Option<String>,
    pub served_window: OnceLock<Option<u64>>,
    /// What to set if a key turns out to be needed and none was sent.
    pub usual_key_variable: Option<&'static str>,
}

impl Model for RemoteModel {
    fn info(&self) -> &ModelInfo {
        &self.info
    }

    fn is_priced(&self) -> bool {
        self.pricing.is_known()
    }

    fn served_window(&self, cancel: &Cancel) -> Option<u64> {
        let top = self.local_server.as_ref()?;
        let ask = |path: &str, body| self.transport.ask(&format!("{top}{path}"), body, cancel);
        *self
            .served_window
            .get_or_init(|| served_window::of(&self.info.provider, &self.info.model, &ask))
    }

    fn printed_token(&self) -> Option<String> {
        self.transport.credentials.printed_token()
    }

    fn reply(
        &self,
        request: Request<'_>,
        max_retries: u32,
        cancel: &Cancel,
        progress: &mut dyn FnMut(ReplyProgress<'_>),
    ) -> Result<Reply, ModelError> {
        let origin = &self.requests.lock().params.origin.clone();
        let mut body = self.requests.lock().body(request);
        let mut backoff = ExponentialBuilder::new()
            .with_min_delay(self.transport.timing.backoff)
            .with_max_delay(LONGEST_BACKOFF)
            .with_max_times(max_retries as usize)
            .with_jitter()
            .build();

        let (mut attempt, mut has_new_token) = (0, false);
        loop {
            attempt += 1;
            let mut partial = PartialReply::new(progress);
            let parts = self.transport.exchange(&body, &mut partial, cancel);
            let usage = partial.usage;
            let cost_usd = self.pricing.cost(usage, partial.reported_cost);
            let truncated = partial.is_truncated();
            let turn = parts.and_then(|parts| partial.into_turn(parts, origin, request.tools));
            let ApiError { kind, message } = match turn {
                Ok(mut turn) => {
                    history_repair::make_ids_unique(&mut turn, request.messages);
                    return Ok(Reply { turn, usage, cost_usd, truncated });
                }
                Err(failure) => failure,
            };

            let reason = self.transport.presentable(&message);
            let is_refusal =
                matches!(kind, ApiErrorKind::Permanent | ApiErrorKind::Transient { .. });
            let adapted = is_refusal.then(|| self.requests.lock().adapted(request, &message));
            let wait = match (kind, adapted.filter(|adapted| *adapted != body)) {
                (_, Some(adapted)) => {
                    body = adapted;
                    Some(Duration::ZERO)
                }
                (ApiErrorKind::Transient { retry_after }, _) if !is_too_long(retry_after) => {
                    backoff.next().map(|backoff| retry_after.unwrap_or(backoff))
                }
                (ApiErrorKind::Unauthorised, _)
                    if !has_new_token && self.transport.credentials.forget_token() =>
                {
                    has_new_token = true;
                    Some(Duration::ZERO)
                }
                _ => None,
            };
            let Some(wait) = wait else {
                if let Some(spent) = usage {
                    progress(ReplyProgress::Abandoned { spent, spent_usd: cost_usd });
                }
                return Err(self.error(kind, reason, attempt));
            };
            progress(ReplyProgress::Retry {
                attempt,
                wait,
                reason,
                spent: usage,
                spent_usd: cost_usd,
            });
            sleep(wait, cancel);
        }
    }
}

impl RemoteModel {
    fn error(&self, kind: ApiErrorKind, message: String, attempts: u32) -> ModelError {
        let provider = self.info.provider.clone();
        match kind {
            ApiErrorKind::Transient { retry_after } if is_too_long(retry_after) => {
                ModelError::Unavailable { provider, message, retry_after }
            }
            ApiErrorKind::Transient { .. } => ModelError::RetriesExhausted { attempts, message },
            ApiErrorKind::Unreachable => {
                ModelError::Unreachable { url: self.transport.shown_url().into(), message }
            }
            ApiErrorKind::Unauthorised => {
                let variable = self.info.key_variable.as_deref().or(self.usual_key_variable);
                let key_variable = variable.map(Into::into);
                ModelError::Unauthorised { provider, key_variable, message }
            }
            ApiErrorKind::QuotaSpent => {
                ModelError::Unavailable { provider, message, retry_after: None }
            }
            ApiErrorKind::Overflow => ModelError::ContextOverflow { message },
            ApiErrorKind::StaleReasoning => ModelError::StaleReasoning { message },
            ApiErrorKind::NoToken => ModelError::NoToken { message },
            ApiErrorKind::Permanent => ModelError::Rejected { message },
            ApiErrorKind::Interrupted(cause) => ModelError::Interrupted(cause),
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
