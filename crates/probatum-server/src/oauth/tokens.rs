//! Trades a code or a refresh token, for new tokens. A second use ends the grant, but for a refresh token's within seconds.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use probatum_core::Digest;
use serde_json::{Value, json};

use super::{AnonymousRequest, error, is_for_this_server};
use crate::GrantHolder;
use crate::app::App;
use crate::origin_guard::Requester;
use crate::registry::SecretKind;
use crate::secret::are_equal;
use crate::web::{ErrorResponse, Fields, Result};

const ACCESS_LIFETIME: Duration = Duration::from_secs(3600);
/// Counted from the latest refresh.
const REFRESH_LIFETIME: Duration = Duration::from_secs(30 * 24 * 3600);

pub(super) async fn exchange(
    State(app): State<Arc<App>>,
    requester: Requester,
    fields: Fields,
) -> Result<Json<Value>> {
    let (kind, field) = match fields.one("grant_type") {
        Some("authorization_code") => (SecretKind::Code, "code"),
        Some("refresh_token") => (SecretKind::Refresh, "refresh_token"),
        _ => {
            let rule = "grant_type must be authorization_code or refresh_token";
            return Err(error("unsupported_grant_type", rule));
        }
    };
    let missing = || error("invalid_request", &format!("{field} is missing"));
    let secret = fields.one(field).ok_or_else(missing)?;
    if !is_for_this_server(&fields, &requester) {
        return Err(error("invalid_target", "the resource is not this server"));
    }
    // Only failures count against an address, so that nobody can keep another's valid request out.
    let cause = "it is unknown, expired, used or revoked, or not for this request";
    let invalid = || match app.limits.anonymous.take(requester.address) {
        true => error("invalid_grant", cause),
        false => ErrorResponse::too_many("Too many requests"),
    };
    let registry = &app.routing.registry;
    let grant = registry.holder_of(kind, secret)?.ok_or_else(invalid)?;
    let GrantHolder::Client { access, client_id, resource, redirect_uri, code_challenge } =
        &grant.holder
    else {
        return Err(invalid());
    };
    let began_it = || {
        let verifier =
            fields.one("code_verifier").filter(|verifier| (43..=128).contains(&verifier.len()));
        verifier.is_some_and(|verifier| {
            are_equal(&URL_SAFE_NO_PAD.encode(Digest::of(verifier).0), code_challenge)
        }) && fields.all("redirect_uri").all(|uri| uri == redirect_uri)
    };
    if fields.one("client_id") != Some(client_id)
        || *resource != requester.resource()
        || kind == SecretKind::Code && !began_it()
    {
        return Err(invalid());
    }
    if kind == SecretKind::Refresh && !app.limits.refreshes.take(grant.id.clone()) {
        return Err(ErrorResponse::too_many("Too many refreshes"));
    }
    // A host with two requests under way may refresh for each.
    let spend = || registry.spend(secret);
    let is_valid =
        if kind == SecretKind::Refresh { app.limits.with_grace(secret, spend)? } else { spend()? };
    if !is_valid {
        // A second use means that the secret was stolen, and either party may be the thief.
        registry.revoke(&grant.id)?;
        app.log_revoked(&grant, &format!("its {field} was used twice"));
        return Err(invalid());
    }
    registry.renew(&grant.id, &grant.holder, Some(REFRESH_LIFETIME))?;
    Ok(Json(json!({
        "token_type": "Bearer",
        "access_token": registry.issue(&grant.id, SecretKind::Access, Some(ACCESS_LIFETIME))?,
        "expires_in": ACCESS_LIFETIME.as_secs(),
        "refresh_token": registry.issue(&grant.id, SecretKind::Refresh, Some(REFRESH_LIFETIME))?,
        "scope": access.scopes(),
    })))
}

/// Either of a client's tokens ends its whole grant. The answer does not tell whether there was one.
pub(super) async fn revoke(
    State(app): State<Arc<App>>,
    _: AnonymousRequest,
    fields: Fields,
) -> Result<StatusCode> {
    let registry = &app.routing.registry;
    let token = fields.one("token").ok_or_else(|| error("invalid_request", "token is missing"))?;
    let by_refresh = registry.holder_of(SecretKind::Refresh, token)?;
    if let Some(grant) = by_refresh.or(registry.holder_of(SecretKind::Access, token)?) {
        registry.revoke(&grant.id)?;
        app.log_revoked(&grant, "its client gave it up");
    }
    Ok(StatusCode::OK)
}
