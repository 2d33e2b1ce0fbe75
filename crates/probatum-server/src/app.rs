//! What every route shares, and the routes.

use std::sync::Arc;

use axum::Router;
use axum::http::StatusCode;
use axum::middleware::{from_fn, from_fn_with_state};
use axum::routing::{any, get};
use probatum_mcp::ServerUrl;
use probatum_mcp::link::LINK_PATH;
use serde_json::{Value, json};

use crate::fleet::{Fleet, link};
use crate::hosts::{self, Hosts};
use crate::limits::Limits;
use crate::secret::are_equal;
use crate::site::{self, Visitor};
use crate::switchboard::Exchange;
use crate::web::Refused;
use crate::{Fetch, MCP_PATH, Server, Token, console, hang_up, oauth};

pub(crate) struct App {
    pub exchange: Arc<Exchange>,
    pub public_url: Option<ServerUrl>,
    pub owner: Token,
    pub hosts: Hosts,
    pub limits: Limits,
    pub fetch: Fetch,
}

impl App {
    pub(crate) fn new(
        Server { public_url, owner, registry, embedded, menu, fetch, log, .. }: Server,
    ) -> Self {
        let registry = Arc::new(registry);
        let fleet = Fleet::new(Arc::clone(&registry), embedded);
        let exchange = Arc::new(Exchange::new(registry, fleet, menu, log));
        Self {
            exchange,
            public_url,
            owner,
            hosts: Hosts::default(),
            limits: Limits::default(),
            fetch,
        }
    }

    pub(crate) fn routes(self: &Arc<Self>) -> Router {
        Router::new()
            .route(MCP_PATH, any(hosts::call).layer(from_fn(hang_up::notice)))
            .route(LINK_PATH, get(link::dial))
            .route("/health", get("ok\n"))
            .merge(oauth::routes())
            .merge(console::routes())
            .fallback((StatusCode::NOT_FOUND, "Not found\n"))
            .layer(from_fn_with_state(Arc::clone(self), site::admit))
            .with_state(Arc::clone(self))
    }

    pub(crate) fn log(&self, event: &str, fields: Value) {
        (self.exchange.log)(event, fields);
    }

    /// Only this secret may be one that a person chose, so only it is kept from an address that has been guessing.
    pub(crate) fn is_owner(&self, visitor: &Visitor, secret: &str) -> bool {
        !self.limits.failures.is_spent(&visitor.address) && are_equal(secret, self.owner.as_str())
    }

    /// Counts the failure, and returns `refusal` unless there have been too many.
    pub(crate) fn failed_sign_in(&self, visitor: &Visitor, refusal: Refused) -> Refused {
        if !self.limits.failures.take(visitor.address) {
            return Refused::too_many("Too many failed sign-ins");
        }
        self.log("sign_in_failed", json!({ "address": visitor.address }));
        refusal
    }
}
