//! One connection to a server, from its handshake to its end.

use std::error::Error;
use std::time::Duration;

use probatum_core::Cancel;
use rmcp::model::{ClientCapabilities, ClientConfig, Implementation, ProtocolVersion};
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClientTransportConfig, StreamableHttpError,
};
use rmcp::{Peer, RoleClient, ServiceError};

use super::Endpoint;
use super::process::{ServerProcess, without_blocking};
use crate::blocking_runtime::BlockingRuntime;
use crate::{NetError, http_client};

const LARGEST_MESSAGE: usize = 4 << 20;
/// A server that a package runner first has to fetch is slow to start, however quick its calls are.
const SHORTEST_START_TIMEOUT: Duration = Duration::from_secs(30);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

type Service = RunningService<RoleClient, ClientConfig>;

pub(super) struct Connection {
    service: Service,
    runtime: BlockingRuntime,
    /// Last, so that its input is closed before it is stopped.
    process: Option<ServerProcess>,
}

impl Connection {
    /// Tries the `initialize` handshake first, since some servers that need it crash on any other opening.
    pub(super) fn open(
        endpoint: &Endpoint,
        timeout: Duration,
        cancel: &Cancel,
    ) -> Result<Self, NetError> {
        let timeout = timeout.max(SHORTEST_START_TIMEOUT);
        let attempt = |lifecycle| Self::attempt(endpoint, lifecycle, timeout, cancel);
        let preferred_versions = vec![ProtocolVersion::NO_INITIALIZE];
        attempt(ClientLifecycleMode::Initialize)?.or_else(|refusal| {
            let stateless = attempt(ClientLifecycleMode::Discover { preferred_versions });
            stateless.ok().and_then(Result::ok).ok_or(refusal)
        })
    }

    /// The inner error is a server's refusal of this kind of opening.
    fn attempt(
        endpoint: &Endpoint,
        lifecycle: ClientLifecycleMode,
        timeout: Duration,
        cancel: &Cancel,
    ) -> Result<Result<Self, NetError>, NetError> {
        let this = Implementation::new("probatum", env!("CARGO_PKG_VERSION"));
        let client = ClientConfig::new(ClientCapabilities::default(), this)
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE);
        let mut process = None;
        let runtime = BlockingRuntime::new()?;
        let opened = runtime.wait(timeout, cancel, async {
            Ok(match endpoint {
                Endpoint::Stdio(server) => {
                    let (started, input, output) = ServerProcess::start(server)?;
                    process = Some(started);
                    let (output, input) = without_blocking(output, input)?;
                    let transport = AsyncRwTransport::new_client(output, input)
                        .with_max_line_length(LARGEST_MESSAGE);
                    client.serve_with_lifecycle(transport, lifecycle).await
                }
                Endpoint::Http { url, token, headers, proxy } => {
                    let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
                        .max_sse_event_size(LARGEST_MESSAGE)
                        .max_json_response_size(LARGEST_MESSAGE);
                    config.auth_header.clone_from(token);
                    let header = |(name, value): &(String, String)| {
                        name.parse().ok().zip(value.parse().ok())
                    };
                    config.custom_headers = headers.iter().filter_map(header).collect();
                    let http = http_client::client_for(url, http_client::proxy_for(url, proxy))?
                        .build()?;
                    let transport = StreamableHttpClientTransport::with_client(http, config);
                    client.serve_with_lifecycle(transport, lifecycle).await
                }
            })
        });
        match (opened?, process) {
            (Ok(service), process) => Ok(Ok(Self { service, runtime, process })),
            (Err(error), Some(process))
                if !matches!(error, ClientInitializeError::JsonRpcError(_)) =>
            {
                Err(process.exit_report().unwrap_or_else(|| NetError::caused_by(&error)))
            }
            (Err(ClientInitializeError::TransportError { error, .. }), _) => {
                Ok(Err(failure_of_transport(&*error.error)))
            }
            (Err(error), _) => Ok(Err(NetError::caused_by(&error))),
        }
    }

    pub(super) fn peer(&self) -> &Peer<RoleClient> {
        self.service.peer()
    }

    pub(super) fn is_alive(&self) -> bool {
        !self.peer().is_transport_closed()
            && self.process.as_ref().is_none_or(ServerProcess::is_running)
    }

    pub(super) fn ask<T>(
        &self,
        timeout: Duration,
        cancel: &Cancel,
        request: impl Future<Output = Result<T, ServiceError>>,
    ) -> Result<T, NetError> {
        let exit_report = || self.process.as_ref()?.exit_report();
        let too_large = NetError::TooLarge(LARGEST_MESSAGE);
        let answer = self.runtime.wait(timeout, cancel, async { Ok(request.await) })?;
        answer.map_err(|error| match error {
            ServiceError::ResponseTooLarge { .. } => too_large,
            ServiceError::TransportSend(sent) if is_too_large(&*sent.error) => too_large,
            ServiceError::TransportSend(sent) if self.process.is_none() => {
                failure_of_transport(&*sent.error)
            }
            // The transport does not say whether the connection closed or a message was too large.
            ServiceError::TransportClosed if self.process.is_none() => NetError::Failed(format!(
                "the connection closed before the answer came, or {too_large}"
            )),
            error => exit_report().unwrap_or_else(|| NetError::caused_by(&error)),
        })
    }
}

/// The library hides the HTTP client's error from the chain of causes.
fn failure_of_transport(error: &(dyn Error + 'static)) -> NetError {
    match error.downcast_ref() {
        Some(StreamableHttpError::<reqwest::Error>::Client(cause)) => NetError::caused_by(cause),
        _ => NetError::caused_by(error),
    }
}

fn is_too_large(error: &(dyn Error + 'static)) -> bool {
    matches!(
        error.downcast_ref(),
        Some(StreamableHttpError::<reqwest::Error>::ResponseBodyTooLarge { .. })
    )
}

impl Drop for Connection {
    fn drop(&mut self) {
        let close = async { Ok(self.service.close().await) };
        self.runtime.wait(CLOSE_TIMEOUT, &Cancel::default(), close).ok();
    }
}
