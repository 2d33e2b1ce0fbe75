//! Keeps a runner's link to its server up.

use std::ops::ControlFlow;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use http::StatusCode;
use http::header::AUTHORIZATION;
use probatum_core::Cancel;
use probatum_mcp::{ClientId, raised};
use tokio::net::TcpStream;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, timeout};
use tokio_tungstenite::MaybeTlsStream;
use tokio_tungstenite::tungstenite::Error;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use url::{Host, Url};

use crate::RunnerService;
use crate::link::{Hello, JsonSocket, LINK_PATH, ToRunner, ToServer, VERSIONS, WelcomeOrRefusal};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(8);
const DIAL_PATIENCE: Duration = Duration::from_secs(20);
/// Time allowed to send `Leaving`.
const FAREWELL: Duration = Duration::from_millis(200);

type Link = JsonSocket<MaybeTlsStream<TcpStream>>;

/// A server's origin, which is reached with TLS unless it is this very machine.
#[derive(Debug, Clone, PartialEq)]
pub struct ServerUrl(Url);

impl ServerUrl {
    pub fn is_secure(&self) -> bool {
        self.0.scheme() == "https"
    }

    /// Whether nothing on the way to `url` can be listened to.
    pub fn is_safe(url: &Url) -> bool {
        match (url.scheme(), url.host()) {
            ("https", _) | ("http", Some(Host::Domain("localhost"))) => true,
            ("http", Some(Host::Ipv4(address))) => address.is_loopback(),
            ("http", Some(Host::Ipv6(address))) => address.is_loopback(),
            _ => false,
        }
    }
}

impl FromStr for ServerUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let url =
            Url::parse(text.trim()).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let mut url = url.ok_or("not a server's URL, such as https://probatum.example.com")?;
        // What hosts are given is often what gets pasted.
        if url.path().trim_end_matches('/') == "/mcp" {
            url.set_path("");
        }
        if url.as_str().trim_end_matches('/') != url.origin().ascii_serialization() {
            Err("a server's URL is only a scheme, a host and a port: no user, path or query")
        } else if Self::is_safe(&url) {
            Ok(Self(url))
        } else {
            Err(
                "plain HTTP is only for loopback, since it would show your code and credentials; use https://",
            )
        }
    }
}

impl fmt::Display for ServerUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.origin().ascii_serialization())
    }
}

pub enum LinkEvent<'a> {
    /// The credential to dial with from now on, which is to be kept.
    Enrolled(&'a str),
    Connected(&'a ClientId),
    Lost {
        cause: String,
        pause: Duration,
    },
}

/// Why a runner does not dial again.
#[derive(Debug, thiserror::Error)]
pub enum RunnerError {
    #[error(
        "the server takes neither a stored credential nor the code: it is unknown, used, expired or revoked"
    )]
    Unauthorised,
    #[error("the server has dismissed this runner: {0}")]
    Told(String),
    #[error(transparent)]
    Io(#[from] io::Error),
}

pub struct RunnerClient<'a> {
    pub server: &'a ServerUrl,
    pub service: Arc<RunnerService>,
    /// To sign in with, the first choice last. One that the server refuses is dropped.
    pub secrets: Vec<String>,
    pub tell: &'a mut dyn FnMut(LinkEvent<'_>) -> io::Result<()>,
}

impl RunnerClient<'_> {
    /// Returns once `stop` is raised, with the service closed.
    pub fn run(mut self, stop: &Cancel) -> Result<(), RunnerError> {
        // This fails only if a provider is installed already.
        #[allow(
            deprecated,
            reason = "ring has no post-quantum key exchange, but it is far lighter to build"
        )]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let ending = runtime.block_on(async {
            let last_moment = async {
                raised(stop).await;
                sleep(FAREWELL).await;
            };
            tokio::select! {
                ending = self.keep_up(stop) => ending,
                () = last_moment => Ok(()),
            }
        });
        self.service.close();
        runtime.shutdown_background();
        ending
    }

    async fn keep_up(&mut self, stop: &Cancel) -> Result<(), RunnerError> {
        let mut longest = FIRST_PAUSE;
        while stop.raised().is_none() {
            let dialled = timeout(DIAL_PATIENCE, self.dial()).await;
            let cause = match dialled.unwrap_or(Ok(Err("no answer came".into())))? {
                Ok(link) => {
                    let since = Instant::now();
                    let cause = self.serve(link, stop).await?;
                    if since.elapsed() > longest {
                        longest = FIRST_PAUSE;
                    }
                    cause
                }
                Err(cause) => cause,
            };
            // All of a server's runners lose it at once, and must not all come back at once.
            let pause = longest.mul_f64(0.5 + fastrand::f64() / 2.0);
            if stop.raised().is_none() {
                (self.tell)(LinkEvent::Lost { cause, pause })?;
                sleep(pause).await;
            }
            longest = LONGEST_PAUSE.min(2 * longest);
        }
        Ok(())
    }

    /// The inner error is one that may pass.
    async fn dial(&mut self) -> Result<Result<Link, String>, RunnerError> {
        let url = format!("{}{LINK_PATH}", self.server).replacen("http", "ws", 1);
        let mut link = loop {
            let secret =
                self.secrets.last().and_then(|secret| format!("Bearer {secret}").parse().ok());
            let mut request = url.as_str().into_client_request().map_err(io::Error::other)?;
            request.headers_mut().insert(AUTHORIZATION, secret.ok_or(RunnerError::Unauthorised)?);
            match JsonSocket::dial(request).await {
                Ok(link) => break link,
                Err(Error::Http(answer)) if answer.status() == StatusCode::UNAUTHORIZED => {
                    self.secrets.pop()
                }
                Err(Error::Http(answer)) => {
                    return Ok(Err(format!("it answered {}", answer.status())));
                }
                Err(Error::Io(error)) => return Ok(Err(error.to_string())),
                Err(error) => return Ok(Err(error.to_string())),
            };
        };
        let probatum = env!("CARGO_PKG_VERSION").to_owned();
        let hello =
            Hello { versions: VERSIONS.into(), probatum, projects: self.service.projects() };
        let greeting = async { link.send(&hello).await.and(link.receive().await) };
        match greeting.await {
            Ok(WelcomeOrRefusal::Welcome { version, client_id, credential })
                if VERSIONS.contains(&version) =>
            {
                if let Some(credential) = credential {
                    (self.tell)(LinkEvent::Enrolled(&credential))?;
                    self.secrets = vec![credential];
                }
                (self.tell)(LinkEvent::Connected(&client_id))?;
                Ok(Ok(link))
            }
            Ok(WelcomeOrRefusal::Welcome { version, .. }) => Err(RunnerError::Told(format!(
                "it chose version {version} of the link, which was not offered"
            ))),
            Ok(WelcomeOrRefusal::Refused(reason)) => Err(RunnerError::Told(reason)),
            Err(error) => Ok(Err(error.to_string())),
        }
    }

    /// Returns why the link has ended.
    async fn serve(&self, link: Link, stop: &Cancel) -> Result<String, RunnerError> {
        let (outbox, answers) = mpsc::unbounded_channel();
        let requests = self.service.serve_link(outbox.clone());
        let _farewell = stop.subscribe(move || drop(outbox.send(ToServer::Leaving)));
        let hear = |message| {
            match message {
                ToRunner::Order { number, order } => requests.take(number, order),
                ToRunner::Cancel(number) => requests.cancel(number),
                ToRunner::Dismissed(reason) => return ControlFlow::Break(reason),
            }
            ControlFlow::Continue(())
        };
        match link.converse(answers, hear).await {
            Ok(reason) => Err(RunnerError::Told(reason.unwrap_or_default())),
            Err(error) => Ok(error.to_string()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_http_is_only_for_loopback() {
        let taken = [
            "https://Example.com/",
            "https://example.com/mcp",
            "http://localhost:7340",
            "http://127.0.0.2",
            "http://[::1]:1",
        ];
        for url in taken {
            assert!(url.parse::<ServerUrl>().is_ok(), "{url}");
        }
        let refused = "http://example.com http://192.168.1.2 http://localhost.example.com http://127.0.0.1.example.com \
            http://localhost@example.com http://0.0.0.0 ws://example.com example.com https://me@example.com https://example.com/a";
        for url in refused.split_whitespace() {
            assert!(url.parse::<ServerUrl>().is_err(), "{url}");
        }
    }
}
