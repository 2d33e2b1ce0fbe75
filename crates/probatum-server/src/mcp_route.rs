//! The route that hosts call: it signs one in, and hands its request to the protocol.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::header::WWW_AUTHENTICATE;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use parking_lot::Mutex;
use probatum_core::require_few_values;
use probatum_mcp::{LARGEST_REQUEST, McpServer};
use rmcp::transport::streamable_http_server::SessionManager;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};

use crate::app::App;
use crate::limits::read_body;
use crate::oauth::RESOURCE_METADATA;
use crate::origin_guard::Requester;
use crate::registry::SecretKind;
use crate::router::CallRouter;
use crate::web::{ErrorResponse, Result, bearer};
use crate::{Access, GrantHolder, MCP_PATH};

/// The caller's id for the owner's token, which has no grant.
const OWNER: &str = "owner";
/// After this a host has to `initialize` again. Its sessions stay.
const IDLE_CONNECTION: Duration = Duration::from_secs(3600);

/// The limit for one grant. Some hosts `initialize` for every call, and never say that they are done.
const MOST_CONNECTIONS: usize = 256;
const CONNECTION_ID: &str = "mcp-session-id";

struct McpService {
    protocol: StreamableHttpService<McpServer, LocalSessionManager>,
    connections: Arc<LocalSessionManager>,
    /// The connections' ids, with the most recently used last.
    by_use: Mutex<VecDeque<Arc<str>>>,
}

/// Each grant has a service of its own, so that none can take over another's connection by its id.
#[derive(Default)]
pub(crate) struct McpServices(Mutex<HashMap<String, Arc<McpService>>>);

pub(crate) async fn call(
    State(app): State<Arc<App>>,
    requester: Requester,
    request: Request,
) -> Result<Response> {
    let (caller, access) = sign_in(&app, &requester, request.headers())?;
    if caller != OWNER && !app.limits.calls.take(caller.clone()) {
        return Err(ErrorResponse::too_many("Too many requests"));
    }
    let (head, body) = request.into_parts();
    let body = read_body(body, LARGEST_REQUEST).await?;
    require_few_values(&body).map_err(|error| {
        ErrorResponse::new(StatusCode::PAYLOAD_TOO_LARGE, format!("Nothing was done: {error}"))
    })?;
    let request = Request::from_parts(head, Body::from(body));
    let router = CallRouter { routing: Arc::clone(&app.routing), caller, access };
    Ok(app.hosts.service_for(router).handle(request).await)
}

fn sign_in(app: &App, requester: &Requester, headers: &HeaderMap) -> Result<(String, Access)> {
    let challenge = |error: &str| {
        let metadata = format!("{}{RESOURCE_METADATA}{MCP_PATH}", requester.origin);
        let challenge =
            format!("Bearer {error}resource_metadata=\"{metadata}\", scope=\"read write\"");
        let advice = "Sign in with OAuth, or send the header `Authorization: Bearer TOKEN`";
        ErrorResponse::new(StatusCode::UNAUTHORIZED, advice).and(WWW_AUTHENTICATE, &challenge)
    };
    let (registry, token) = (&app.routing.registry, bearer(headers).ok_or_else(|| challenge(""))?);
    if app.is_owner(requester, token) {
        return Ok((OWNER.to_owned(), Access::ALL));
    }
    let grant = registry
        .holder_of(SecretKind::Access, token)?
        .or(registry.holder_of(SecretKind::Personal, token)?);
    let invalid = challenge("error=\"invalid_token\", ");
    match grant.map(|grant| (grant.id, grant.holder)) {
        Some((id, GrantHolder::Token(access))) => Ok((id, access)),
        Some((id, GrantHolder::Client { access, resource, .. }))
            if resource == requester.resource() =>
        {
            Ok((id, access))
        }
        // This is not a guess at the owner's token, and a host needs this answer to know that it must refresh.
        _ if SecretKind::Access.could_be(token) || SecretKind::Personal.could_be(token) => {
            Err(invalid)
        }
        _ => Err(app.failed_sign_in(requester, invalid)),
    }
}

impl McpServices {
    fn service_for(&self, router: CallRouter) -> Arc<McpService> {
        let mut services = self.0.lock();
        if let Some(service) = services.get(&router.caller) {
            return Arc::clone(service);
        }
        let registry = &router.routing.registry;
        services.retain(|id, _| id == OWNER || !matches!(registry.grant_by_id(id), Ok(None)));

        let mut connections = LocalSessionManager::default();
        connections.session_config.keep_alive = Some(IDLE_CONNECTION);
        // `origin_guard` does these checks, for every route.
        let config = StreamableHttpServerConfig::default()
            .disable_allowed_hosts()
            .with_json_response(true)
            .with_max_request_body_bytes(LARGEST_REQUEST);
        let (caller, handler) = (router.caller.clone(), McpServer(Arc::new(router)));
        let connections = Arc::new(connections);
        let new_handler = move || Ok(handler.clone());
        let protocol = StreamableHttpService::new(new_handler, Arc::clone(&connections), config);
        let service = McpService { protocol, connections, by_use: Mutex::default() };
        Arc::clone(services.entry(caller).or_insert(Arc::new(service)))
    }
}

impl McpService {
    async fn handle(&self, request: Request) -> Response {
        let id_in =
            |headers: &HeaderMap| headers.get(CONNECTION_ID)?.to_str().ok().map(Arc::<str>::from);
        let used = id_in(request.headers());
        let response = self.protocol.handle(request).await.into_response();
        let used = used.filter(|_| response.status().is_success());
        if let Some(stalest) = id_in(response.headers()).or(used).and_then(|id| self.note_use(id)) {
            self.connections.close_session(&stalest).await.ok();
        }
        response
    }

    /// Returns the least recently used connection if there are now too many.
    fn note_use(&self, id: Arc<str>) -> Option<Arc<str>> {
        let mut by_use = self.by_use.lock();
        by_use.retain(|other| *other != id);
        by_use.push_back(id);
        if by_use.len() > MOST_CONNECTIONS { by_use.pop_front() } else { None }
    }
}
