//! One request and its stream of events, within limits of time and size. All of the crate's async is here.

use std::cell::Cell;
use std::error::Error;
use std::fmt::Display;
use std::pin::pin;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::future::{Either, select};
use futures_util::{StreamExt, stream};
use probatum_core::{Api, Cancel, Interrupt, Secrets};
use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, Response, redirect};
use serde_json::Value;
use sse_stream::SseByteStream;
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout, timeout_at};
use url::Url;

use crate::api_error::{ApiError, ApiErrorKind};
use crate::endpoint::{ApiKey, ProxyRoute, without_query};
use crate::message::TurnPart;
use crate::wire::{self, PartialReply};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long to wait for what follows a stop reason or an error status.
const TRAILER_TIMEOUT: Duration = Duration::from_secs(5);
const LARGEST_EVENT: usize = 16 << 20;
const LARGEST_STREAM: usize = 128 << 20;
const LARGEST_ERROR_BODY: usize = 64 << 10;
const LONGEST_MESSAGE: usize = 600;

pub(crate) struct Timeouts {
    pub first_token: Duration,
    /// The longest wait between tokens. A keep-alive is not a token.
    pub idle: Duration,
    pub backoff: Duration,
}

pub(crate) struct Transport {
    pub timing: Timeouts,
    url: Url,
    api: Api,
    key: Option<ApiKey>,
    route: Option<ProxyRoute>,
    client: OnceLock<reqwest::Result<Client>>,
    has_answered: AtomicBool,
}

impl Transport {
    pub(crate) fn new(
        url: Url,
        api: Api,
        key: Option<ApiKey>,
        route: Option<ProxyRoute>,
        timing: Timeouts,
    ) -> Self {
        let (client, has_answered) = (OnceLock::new(), AtomicBool::new(false));
        Self { timing, url, api, key, route, client, has_answered }
    }

    pub(crate) fn shown_url(&self) -> &str {
        without_query(&self.url)
    }

    /// A server's words as one short line, with no credential of the request and no control character.
    pub(crate) fn presentable(&self, message: &str) -> String {
        let query = Secrets::default();
        self.url.query_pairs().for_each(|(name, value)| query.learn_declared(&name, &value));
        let message = self.key.as_ref().map_or_else(|| message.into(), |key| key.mask(message));
        let message = query.mask(&message);
        let words = message.split(|c: char| c.is_whitespace() || c.is_control());
        let mut line = Vec::from_iter(words.filter(|word| !word.is_empty())).join(" ");
        if line.len() > LONGEST_MESSAGE {
            line.replace_range(line.floor_char_boundary(LONGEST_MESSAGE).., "…");
        }
        line
    }

    /// Each exchange has a runtime of its own, so its connection is closed, and billing stops, when it returns.
    pub(crate) fn exchange(
        &self,
        body: &str,
        reply: &mut PartialReply<'_>,
        cancel: &Cancel,
    ) -> Result<Vec<TurnPart>, ApiError> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(cannot_start)?;
        let (wake, woken) = oneshot::channel::<()>();
        let _subscription = cancel.subscribe(move || drop(wake));
        let result = runtime.block_on(async {
            match select(woken, pin!(self.stream(body, reply))).await {
                Either::Left(_) => {
                    let cause = cancel.raised().unwrap_or(Interrupt::Aborted);
                    Err(ApiError::new(ApiErrorKind::Interrupted(cause), ""))
                }
                Either::Right((result, _)) => result,
            }
        });
        // A name lookup cannot be cancelled, and must not be waited for.
        runtime.shutdown_background();
        result
    }

    async fn stream(
        &self,
        body: &str,
        reply: &mut PartialReply<'_>,
    ) -> Result<Vec<TurnPart>, ApiError> {
        let Timeouts { first_token, idle, .. } = self.timing;
        let stalled = |reply: &PartialReply<'_>| match reply.size() {
            0 => ApiError::transient(format!("no first token came within {first_token:?}")),
            _ => ApiError::transient(format!("the reply stalled for {idle:?}")),
        };
        let mut deadline = Instant::now() + first_token;
        let response =
            timeout_at(deadline, self.send(body)).await.map_err(|_| stalled(reply))??;

        let received = ReceivedBytes::default();
        let chunks = stream::unfold((response, &received), async |(mut response, received)| {
            let chunk = response.chunk().await.transpose()?;
            let bytes = chunk.as_ref().map_or(0, |chunk| chunk.len());
            received.count(bytes).then_some((chunk, (response, received)))
        });
        let mut events = pin!(SseByteStream::new(chunks));
        let mut decoder = wire::decoder(self.api);
        let failure = loop {
            let data = match timeout_at(deadline, events.next()).await {
                Ok(Some(Ok(event))) => event.data.unwrap_or_default(),
                Ok(Some(Err(error))) => {
                    break ApiError::transient(format!("the stream broke: {}", root_cause(&error)));
                }
                Ok(None) => break ApiError::transient("the reply ended without a stop reason"),
                Err(_) => break stalled(reply),
            };
            received.event.set(0);
            let (size, had_stopped) = (reply.size(), reply.has_stopped());
            wire::decode(decoder.as_mut(), data.trim(), reply)?;
            if reply.is_closed {
                break ApiError::transient("the reply ended without a stop reason");
            } else if !had_stopped && reply.has_stopped() {
                deadline = Instant::now() + idle.min(TRAILER_TIMEOUT);
            } else if reply.size() > size {
                deadline = Instant::now() + idle;
            }
        };
        received.check()?;
        // After the stop reason only the usage is still to come, so any ending will do.
        if reply.has_stopped() { Ok(decoder.into_parts()) } else { Err(failure) }
    }

    /// Returns a response only if it is an event stream.
    async fn send(&self, body: &str) -> Result<Response, ApiError> {
        let client = self.client.get_or_init(|| self.build_client()).as_ref();
        let client = client.map_err(|error| cannot_start(root_cause(error)))?;
        let request = client.post(self.url.clone()).header(CONTENT_TYPE, "application/json");
        let mut request = request.body(body.to_owned());
        if let Some((name, value)) = self.key.as_ref().map(|key| key.header(self.api)) {
            request = request.header(name, value);
        }
        if self.api == Api::Anthropic {
            request = request.header("anthropic-version", "2023-06-01");
        }
        let url = self.shown_url();
        let response = request.send().await.map_err(|error| {
            let error = error.without_url();
            if error.is_connect() && !self.has_answered.load(Ordering::Relaxed) {
                ApiError::new(ApiErrorKind::Unreachable, root_cause(&error))
            } else {
                ApiError::transient(format!("no answer from {url}: {}", root_cause(&error)))
            }
        })?;
        self.has_answered.store(true, Ordering::Relaxed);

        let (status, headers) = (response.status(), response.headers().clone());
        let kind =
            headers.get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok()).unwrap_or_default();
        let is_document = kind.starts_with("application/json") || kind.starts_with("text/html");
        if status.is_success() && !is_document {
            return Ok(response);
        }
        let body = read_error_body(response).await;
        Err(match status.as_u16() {
            200..300 => match serde_json::from_str::<Value>(&body) {
                Ok(event) if !event["error"].is_null() => ApiError::from_event(&event),
                _ => ApiError::permanent(format!(
                    "{url} answered with {kind}, not an event stream; check provider.baseUrl and provider.api"
                )),
            },
            300..400 => ApiError::permanent(format!(
                "{url} redirects (HTTP {status}), which is never followed; set provider.baseUrl to the final address"
            )),
            404 => ApiError::permanent(format!(
                "check the model's name, provider.baseUrl and provider.api: {url} answered {}",
                ApiError::from_response(404, &headers, &body).message
            )),
            status => ApiError::from_response(status, &headers, &body),
        })
    }

    fn build_client(&self) -> reqwest::Result<Client> {
        // This fails only if a provider is installed already.
        #[allow(
            deprecated,
            reason = "ring has no post-quantum key exchange, but it is far lighter to build"
        )]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut client = Client::builder()
            .user_agent(concat!("probatum/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .pool_max_idle_per_host(0)
            .no_proxy();
        if let Some(route) = &self.route {
            client = client.proxy(route.proxy.clone());
        }
        if self.url.scheme() == "http" && !self.route.as_ref().is_some_and(|route| route.uses_tls) {
            // Loading the system's roots is slow, and plain HTTP has no use for them.
            client = client.tls_certs_only([]);
        }
        client.build()
    }
}

/// Bytes received, counted before the event parser can buffer them.
#[derive(Default)]
struct ReceivedBytes {
    event: Cell<usize>,
    stream: Cell<usize>,
}

impl ReceivedBytes {
    /// Whether the stream is still within its limits.
    fn count(&self, bytes: usize) -> bool {
        self.event.update(|count| count + bytes);
        self.stream.update(|count| count + bytes);
        self.check().is_ok()
    }

    fn check(&self) -> Result<(), ApiError> {
        let (what, limit) = if self.event.get() > LARGEST_EVENT {
            ("an event of the reply", LARGEST_EVENT)
        } else if self.stream.get() > LARGEST_STREAM {
            ("the reply's stream", LARGEST_STREAM)
        } else {
            return Ok(());
        };
        Err(ApiError::permanent(format!("{what} is larger than {} MiB", limit >> 20)))
    }
}

/// The status says enough if the body is slow, long or broken.
async fn read_error_body(mut response: Response) -> String {
    let mut body = Vec::new();
    let read = async {
        while body.len() < LARGEST_ERROR_BODY
            && let Ok(Some(chunk)) = response.chunk().await
        {
            body.extend_from_slice(&chunk);
        }
    };
    let _ = timeout(TRAILER_TIMEOUT, read).await;
    body.truncate(LARGEST_ERROR_BODY);
    String::from_utf8_lossy(&body).into_owned()
}

fn cannot_start(cause: impl Display) -> ApiError {
    ApiError::permanent(format!("cannot start the HTTP client: {cause}"))
}

fn root_cause(error: &dyn Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
