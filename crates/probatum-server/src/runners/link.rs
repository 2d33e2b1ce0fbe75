//! The route that runners dial: it signs one in or enrols it, and keeps its link.

use std::io;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::{CONNECTION, SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_KEY, UPGRADE};
use axum::response::{IntoResponse, Response};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use probatum_mcp::ClientId;
use probatum_remote::link::{Hello, JsonSocket, ToServer, VERSIONS, WelcomeOrRefusal, accept_key};
use serde_json::json;
use tokio::time::{sleep, timeout};

use crate::GrantHolder;
use crate::app::App;
use crate::limits::READ_TIMEOUT;
use crate::origin_guard::Requester;
use crate::registry::{self, RunnerOffer, SecretKind};
use crate::web::{ErrorResponse, bearer};

const MOST_PROJECTS: usize = 256;
const LONGEST_PATH: usize = 4096;
const LONGEST_VERSION: usize = 64;
/// Another process may revoke the grant. Requests stop at once, and this check then closes the link.
const CHECK_GRANT_EVERY: Duration = Duration::from_secs(1);

/// A runner that has shown a valid secret.
struct SignedInRunner {
    grant: String,
    client_id: ClientId,
    /// The enrolment code, if it signed in with one.
    code: Option<String>,
}

pub(crate) async fn dial(
    State(app): State<Arc<App>>,
    requester: Requester,
    mut request: Request,
) -> Result<Response, ErrorResponse> {
    let advice = "A runner needs its credential, or a code to enrol with";
    let unknown = || ErrorResponse::new(StatusCode::UNAUTHORIZED, advice);
    let (registry, secret) =
        (&app.routing.registry, bearer(request.headers()).ok_or_else(unknown)?.to_owned());
    // A revoked runner that keeps restarting must not count as failed sign-ins.
    let is_no_guess = SecretKind::Runner.could_be(&secret);
    let found = match registry.holder_of(SecretKind::Runner, &secret)? {
        Some(grant) => Some((grant, None)),
        None => {
            registry.holder_of(SecretKind::Enrolment, &secret)?.map(|grant| (grant, Some(secret)))
        }
    };
    let signed_in = found.and_then(|(grant, code)| match grant.holder {
        GrantHolder::Runner { client_id, offer } if offer.is_some() != code.is_some() => {
            Some(SignedInRunner { grant: grant.id, client_id, code })
        }
        _ => None,
    });
    let signed_in = signed_in.ok_or_else(|| {
        if is_no_guess { unknown() } else { app.failed_sign_in(&requester, unknown()) }
    })?;
    let key = request.headers().get(SEC_WEBSOCKET_KEY).map(|key| accept_key(key.as_bytes()));
    let Some((key, upgrade)) = key.zip(request.extensions_mut().remove::<OnUpgrade>()) else {
        let advice = "A runner's link is a WebSocket";
        return Err(ErrorResponse::new(StatusCode::UPGRADE_REQUIRED, advice));
    };
    tokio::spawn(async move {
        let runner = signed_in.client_id.clone();
        let ending = keep(&app, signed_in, upgrade).await;
        let cause = ending.map_or_else(|error| error.to_string(), str::to_owned);
        app.log("runner_lost", json!({ "runner": runner, "cause": cause }));
    });
    let headers = [(CONNECTION, "upgrade"), (UPGRADE, "websocket"), (SEC_WEBSOCKET_ACCEPT, &key)];
    Ok((StatusCode::SWITCHING_PROTOCOLS, headers).into_response())
}

/// Returns why the link has ended.
async fn keep(
    app: &App,
    signed_in: SignedInRunner,
    upgrade: OnUpgrade,
) -> io::Result<&'static str> {
    let mut socket =
        JsonSocket::accept(TokioIo::new(upgrade.await.map_err(io::Error::other)?)).await;
    let greet = async {
        let hello = socket.receive().await?;
        let greeting = answer(app, &signed_in, hello).map_err(io::Error::other)?;
        socket.send(&greeting).await.map(|()| greeting)
    };
    if !matches!(timeout(READ_TIMEOUT, greet).await??, WelcomeOrRefusal::Welcome { .. }) {
        return Ok("it was refused");
    }
    let runner = app.routing.runners.under(&signed_in.grant, &signed_in.client_id);
    let (link, orders) = runner.connect();
    let is_new = signed_in.code.is_some();
    app.log("runner_connected", json!({ "runner": signed_in.client_id, "is_new": is_new }));
    let hear = |message| match message {
        ToServer::Leaving => ControlFlow::Break("it has shut down"),
        message => {
            runner.hear(message);
            ControlFlow::Continue(())
        }
    };
    let until_revoked = async {
        while !matches!(app.routing.registry.grant_by_id(&signed_in.grant), Ok(None)) {
            sleep(CHECK_GRANT_EVERY).await;
        }
        runner.dismiss("its credential has been revoked");
        sleep(READ_TIMEOUT).await;
    };
    let ending = tokio::select! {
        ending = socket.converse(orders, hear) => ending,
        () = until_revoked => Ok(None),
    };
    runner.disconnect(link, ending.is_err());
    Ok(ending?.unwrap_or("it was dismissed"))
}

fn answer(app: &App, runner: &SignedInRunner, hello: Hello) -> registry::Result<WelcomeOrRefusal> {
    let SignedInRunner { grant, client_id, code } = runner;
    let registry = &app.routing.registry;
    let Some(version) = VERSIONS.into_iter().rfind(|version| hello.versions.contains(version))
    else {
        return Ok(WelcomeOrRefusal::Refused(format!(
            "the server is Probatum {}, which speaks versions {VERSIONS:?} of the link; upgrade the older of the two",
            env!("CARGO_PKG_VERSION")
        )));
    };
    let is_path = |path: &String| {
        probatum_mcp::RunnerPath::parse(path).is_some() && path.len() <= LONGEST_PATH
    };
    if hello.projects.len() > MOST_PROJECTS
        || !hello.projects.iter().all(is_path)
        || hello.probatum.len() > LONGEST_VERSION
    {
        let rule = format!("a runner offers at most {MOST_PROJECTS} absolute paths");
        return Ok(WelcomeOrRefusal::Refused(rule));
    }
    let credential = match code {
        Some(code) if !registry.spend(code)? => {
            return Ok(WelcomeOrRefusal::Refused("its code has been used".to_owned()));
        }
        Some(_) => Some(registry.issue(grant, SecretKind::Runner, None)?),
        None => None,
    };
    let offer = Some(RunnerOffer { version: hello.probatum, projects: hello.projects });
    registry.renew(grant, &GrantHolder::Runner { client_id: client_id.clone(), offer }, None)?;
    Ok(WelcomeOrRefusal::Welcome { version, client_id: client_id.clone(), credential })
}
