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
use reqwest::header::{CONTENT_TYPE, HeaderMap};
use reqwest::{Client, Response, redirect};
use serde_json::Value;
use sse_stream::SseByteStream;
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout, timeout_at};
use url::Url;

use crate::api_error::{ApiError, ApiErrorKind};
use crate::credentials::Credentials;
use crate::endpoint::{ProxyRoute, without_query};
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
    /// The longest silence before the first token, and after it.
    pub first_token: Duration,
    pub idle: Duration,
    /// The longest time with keep-alives and no token.
    pub hidden_thinking: Duration,
    pub backoff: Duration,
}

pub(crate) struct Transport {
    pub timing: Timeouts,
    url: Url,
    api: Api,
    pub credentials: Credentials,
    route: Option<ProxyRoute>,
    client: OnceLock<reqwest::Result<Client>>,
    has_answered: AtomicBool,
}

impl Transport {
    pub(crate) fn new(
        url: Url,
        api: Api,
        credentials: Credentials,
        route: Option<ProxyRoute>,
        timing: Timeouts,
    ) -> Self {
        let (client, has_answered) = (OnceLock::new(), AtomicBool::new(false));
        Self { timing, url, api, credentials, route, client, has_answered }
    }

    pub(crate) fn shown_url(&self) -> &str {
        without_query(&self.url)
    }

    /// A server's words as one short line, with no credential of the request and no control character.
    pub(crate) fn presentable(&self, message: &str) -> String {
        let query = Secrets::default();
        self.url.query_pairs().for_each(|(name, value)| query.learn_declared(&name, &value));
        let message = self.credentials.mask(message);
        let message = query.mask(&message);
        let words = message.split(|c: char| c.is_whitespace() || c.is_control());
        let mut line = Vec::from_iter(words.filter(|word| !word.is_empty())).join(" ");
        if line.len() > LONGEST_MESSAGE {
            line.replace_range(line.floor_char_boundary(LONGEST_MESSAGE).., "…");
        }
        line
    }

    pub(crate) fn exchange(
        &self,
        body: &str,
        reply: &mut PartialReply<'_>,
        cancel: &Cancel,
    ) -> Result<Vec<TurnPart>, ApiError> {
        let headers = self.credentials.headers(cancel)?;
        wait_for(self.stream(body, headers, reply), cancel)
    }

    /// The JSON that the same server gives at `url`, for a GET or else a POST of `body`.
    pub(crate) fn ask(&self, url: &str, body: Option<Value>, cancel: &Cancel) -> Option<Value> {
        let client = self.client.get_or_init(|| self.build_client()).as_ref().ok()?;
        let request = match body {
            Some(body) => client.post(url).body(body.to_string()).timeout(self.timing.first_token),
            None => client.get(url).timeout(CONNECT_TIMEOUT),
        };
        let request = request.headers(self.credentials.headers(cancel).ok()?);
        let answer = async {
            let response = request.send().await.and_then(Response::error_for_status);
            Ok(read_small_body(response.map_err(cannot_start)?).await)
        };
        serde_json::from_str(&wait_for(answer, cancel).ok()?).ok()
    }

    async fn stream(
        &self,
        body: &str,
        headers: HeaderMap,
        reply: &mut PartialReply<'_>,
    ) -> Result<Vec<TurnPart>, ApiError> {
        let Timeouts { first_token, idle, hidden_thinking, .. } = self.timing;
        let stalled = |reply: &PartialReply<'_>, waited: Duration| match reply.size() {
            0 => ApiError::transient(format!("no first token came within {waited:?}")),
            _ => ApiError::transient(format!("the reply stalled for {waited:?}")),
        };
        let mut last_token = Instant::now();
        let response = timeout(first_token, self.send(body, headers)).await;
        let response = response.map_err(|_| stalled(reply, first_token))??;

        let received =
            ReceivedBytes { event: 0.into(), stream: 0.into(), at: Instant::now().into() };
        let chunks = stream::unfold((response, &received), async |(mut response, received)| {
            let chunk = response.chunk().await.transpose()?;
            let bytes = chunk.as_ref().map_or(0, |chunk| chunk.len());
            received.count(bytes).then_some((chunk, (response, received)))
        });
        let mut events = pin!(SseByteStream::new(chunks));
        let mut decoder = wire::decoder(self.api);
        let failure = loop {
            let silence = if reply.size() == 0 { first_token } else { idle };
            let without_token =
                if reply.has_stopped() { idle.min(TRAILER_TIMEOUT) } else { hidden_thinking };
            let deadline = || (received.at.get() + silence).min(last_token + without_token);
            let data = match timeout_at(deadline(), events.next()).await {
                Ok(Some(Ok(event))) => event.data.unwrap_or_default(),
                Ok(Some(Err(error))) => {
                    break ApiError::transient(format!("the stream broke: {}", root_cause(&error)));
                }
                Ok(None) => break ApiError::transient("the reply ended without a stop reason"),
                // A keep-alive has come, in a comment that makes no event.
                Err(_) if deadline() > Instant::now() => continue,
                Err(_) if last_token.elapsed() >= without_token => {
                    break stalled(reply, without_token);
                }
                Err(_) => break stalled(reply, silence),
            };
            received.event.set(0);
            let (size, had_stopped) = (reply.size(), reply.has_stopped());
            wire::decode(decoder.as_mut(), data.trim(), reply)?;
            if reply.is_closed {
                break ApiError::transient("the reply ended without a stop reason");
            } else if reply.size() > size || had_stopped != reply.has_stopped() {
                last_token = Instant::now();
            } else if last_token.elapsed() >= without_token {
                break stalled(reply, without_token);
            }
        };
        received.check()?;
        // After the stop reason only the usage is still to come, so any ending will do.
        if reply.has_stopped() { Ok(decoder.into_parts()) } else { Err(failure) }
    }

    /// Returns a response only if it is an event stream.
    async fn send(&self, body: &str, headers: HeaderMap) -> Result<Response, ApiError> {
        let client = self.client.get_or_init(|| self.build_client()).as_ref();
        let client = client.map_err(|error| cannot_start(root_cause(error)))?;
        let request = client.post(self.url.clone()).header(CONTENT_TYPE, "application/json");
        let request = request.headers(headers).body(body.to_owned());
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
        let body = read_small_body(response).await;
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

/// Each request has a runtime of its own, so its connection is closed, and billing stops, when this returns.
fn wait_for<T>(
    work: impl Future<Output = Result<T, ApiError>>,
    cancel: &Cancel,
) -> Result<T, ApiError> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(cannot_start)?;
    let (wake, woken) = oneshot::channel::<()>();
    let _subscription = cancel.subscribe(move || drop(wake));
    let result = runtime.block_on(async {
        match select(woken, pin!(work)).await {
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

/// Bytes received, counted before the event parser can buffer them.
struct ReceivedBytes {
    at: Cell<Instant>,
    event: Cell<usize>,
    stream: Cell<usize>,
}

impl ReceivedBytes {
    /// Whether the stream is still within its limits.
    fn count(&self, bytes: usize) -> bool {
        self.at.set(Instant::now());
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
async fn read_small_body(mut response: Response) -> String {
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

fn root_cause(error: &(dyn Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |&error| error.source());
    let causes = Vec::from_iter(causes.map(ToString::to_string));
    // A certificate's fault is told in full above its root.
    let of_certificate = causes.iter().rfind(|cause| cause.contains("certificate"));
    of_certificate.or(causes.last()).cloned().unwrap_or_default()
}
