//! What every route shares, and the routes.

use std::sync::Arc;

use axum::Router;
use axum::http::StatusCode;
use axum::middleware::{from_fn, from_fn_with_state};
use axum::routing::{any, get};
use probatum_remote::ServerUrl;
use probatum_remote::link::LINK_PATH;
use serde_json::{Value, json};

use crate::limits::Limits;
use crate::mcp_route::{self, McpServices};
use crate::origin_guard::{self, Requester};
use crate::router::SharedByRouters;
use crate::runners::{Runners, link};
use crate::secret::are_equal;
use crate::web::ErrorResponse;
use crate::{Fetch, Grant, MCP_PATH, OwnerToken, Server, console, oauth, on_disconnect};

pub(crate) struct App {
    pub routing: Arc<SharedByRouters>,
    pub public_url: Option<ServerUrl>,
    pub owner: OwnerToken,
    pub hosts: McpServices,
    pub limits: Limits,
    pub fetch: Fetch,
}

impl App {
    pub(crate) fn new(server: Server) -> Self {
        let Server { public_url, owner, registry, embedded, fetch, log, .. } = server;
        let registry = Arc::new(registry);
        let menu = embedded.as_ref().map(|service| service.menu()).unwrap_or_default();
        let runners = Runners::new(Arc::clone(&registry), embedded);
        let routing = Arc::new(SharedByRouters::new(registry, runners, menu, log));
        let (hosts, limits) = (McpServices::default(), Limits::default());
        Self { routing, public_url, owner, hosts, limits, fetch }
    }

    pub(crate) fn routes(self: &Arc<Self>) -> Router {
        Router::new()
            .route(MCP_PATH, any(mcp_route::call).layer(from_fn(on_disconnect::notice)))
            .route(LINK_PATH, get(link::dial))
            .route("/health", get("ok\n"))
            .merge(oauth::routes())
            .merge(console::routes())
            .fallback((StatusCode::NOT_FOUND, "Not found\n"))
            .layer(from_fn(console::for_browsers))
            .layer(from_fn_with_state(Arc::clone(self), origin_guard::admit))
            .with_state(Arc::clone(self))
    }

    pub(crate) fn log(&self, event: &str, fields: Value) {
        (self.routing.log)(event, fields);
    }

    pub(crate) fn log_revoked(&self, grant: &Grant, cause: &str) {
        self.log("revoked", json!({ "id": grant.id, "name": grant.name, "cause": cause }));
    }

    /// The owner's token may be weak, since a person can choose it. So an address that has been guessing cannot use it.
    pub(crate) fn is_owner(&self, requester: &Requester, secret: &str) -> bool {
        !self.limits.failures.is_spent(&requester.address) && are_equal(secret, self.owner.as_str())
    }

    /// Counts the failure, and returns `refusal` unless there have been too many.
    pub(crate) fn failed_sign_in(
        &self,
        requester: &Requester,
        refusal: ErrorResponse,
    ) -> ErrorResponse {
        if !self.limits.failures.take(requester.address) {
            return ErrorResponse::too_many("Too many failed sign-ins");
        }
        self.log("sign_in_failed", json!({ "address": requester.address }));
        refusal
    }
}
