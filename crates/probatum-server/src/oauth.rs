//! OAuth 2.1, as MCP's authorization asks for it. This server is the resource and its own authorization server, and
//! every client is a public one.

mod clients;
mod consent;
mod tokens;

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};
use url::Url;

use crate::MCP_PATH;
use crate::app::App;
use crate::origin_guard::Requester;
use crate::web::{ErrorResponse, Fields, Result};

pub(crate) const RESOURCE_METADATA: &str = "/.well-known/oauth-protected-resource";
pub(crate) const AUTHORIZE: &str = "/oauth/authorize";
const TOKEN: &str = "/oauth/token";
const REGISTER: &str = "/oauth/register";
const REVOKE: &str = "/oauth/revoke";
const SCOPES: [&str; 2] = ["read", "write"];
const GRANT_TYPES: [&str; 2] = ["authorization_code", "refresh_token"];

pub(crate) fn routes() -> Router<Arc<App>> {
    Router::new()
        .route(RESOURCE_METADATA, get(resource_metadata))
        .route(&format!("{RESOURCE_METADATA}{MCP_PATH}"), get(resource_metadata))
        .route("/.well-known/oauth-authorization-server", get(server_metadata))
        .route(AUTHORIZE, get(consent::ask).post(consent::answer))
        .route(REGISTER, post(clients::register))
        .route(TOKEN, post(tokens::exchange))
        .route(REVOKE, post(tokens::revoke))
}

/// A request that needs no sign-in, and is within the rate limit for such requests.
struct AnonymousRequest;

impl FromRequestParts<Arc<App>> for AnonymousRequest {
    type Rejection = ErrorResponse;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self> {
        let requester =
            Requester::from_request_parts(parts, app).await.map_err(ErrorResponse::with)?;
        let has_room = app.limits.anonymous.take(requester.address);
        if has_room { Ok(Self) } else { Err(ErrorResponse::too_many("Too many requests")) }
    }
}

async fn resource_metadata(requester: Requester) -> Json<Value> {
    Json(json!({
        "resource": requester.resource(),
        "resource_name": "Probatum",
        "authorization_servers": [requester.origin],
        "scopes_supported": SCOPES,
        "bearer_methods_supported": ["header"],
    }))
}

async fn server_metadata(Requester { origin, .. }: Requester) -> Json<Value> {
    Json(json!({
        "issuer": origin,
        "authorization_endpoint": format!("{origin}{AUTHORIZE}"),
        "token_endpoint": format!("{origin}{TOKEN}"),
        "registration_endpoint": format!("{origin}{REGISTER}"),
        "revocation_endpoint": format!("{origin}{REVOKE}"),
        "scopes_supported": SCOPES,
        "response_types_supported": ["code"],
        "response_modes_supported": ["query"],
        "grant_types_supported": GRANT_TYPES,
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": ["none"],
        "revocation_endpoint_auth_methods_supported": ["none"],
        "client_id_metadata_document_supported": true,
        "authorization_response_iss_parameter_supported": true,
    }))
}

/// Whether every `resource` is this server. Clients name it with its path or without.
fn is_for_this_server(fields: &Fields, requester: &Requester) -> bool {
    let own = [requester.resource(), requester.origin.clone()];
    let is_own = |url: Url| own.iter().any(|own| own == url.as_str().trim_end_matches('/'));
    fields.all("resource").all(|resource| Url::parse(resource).is_ok_and(is_own))
}

fn error(code: &str, description: &str) -> ErrorResponse {
    let body = json!({ "error": code, "error_description": description });
    ErrorResponse::with((StatusCode::BAD_REQUEST, Json(body)))
}
