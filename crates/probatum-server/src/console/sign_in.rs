//! The owner's sign-in, and the CSRF check of the console's forms.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{FromRequest, FromRequestParts, Request, State};
use axum::http::header::{COOKIE, SET_COOKIE};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode, Uri};
use axum::response::{IntoResponse, Redirect, Response};
use maud::{Markup, html};
use probatum_core::Digest;
use serde_json::json;
use url::form_urlencoded;

use super::{Page, SIGN_IN, error_page};
use crate::app::App;
use crate::oauth::AUTHORIZE;
use crate::origin_guard::Requester;
use crate::registry::SecretKind;
use crate::secret::{are_equal, random};
use crate::web::{ErrorResponse, Fields, Result};
use crate::{CONSOLE_PATH, GrantHolder, RegistryError};

const LIFETIME: Duration = Duration::from_secs(14 * 24 * 3600);

/// A browser that has signed in.
pub(crate) struct SignedInBrowser {
    pub(super) grant: String,
    csrf: String,
}

/// A form that the owner has sent from one of the console's pages.
pub(crate) struct OwnerForm {
    pub owner: SignedInBrowser,
    pub fields: Fields,
}

/// The `__Host-` prefix keeps other hosts of the same domain from setting the cookie.
fn cookie_name(app: &App) -> &'static str {
    if is_secure(app) { "__Host-probatum" } else { "probatum" }
}

fn is_secure(app: &App) -> bool {
    app.public_url.as_ref().is_some_and(|url| url.is_secure())
}

/// `SameSite` is only `Lax`, since a chat host sends the owner here by a link.
fn set_cookie(app: &App, value: &str, lifetime: Duration) -> String {
    let (name, secure) = (cookie_name(app), if is_secure(app) { "; Secure" } else { "" });
    let seconds = lifetime.as_secs();
    format!("{name}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}")
}

/// The stored secret includes the owner's token, so changing that token signs every browser out.
fn secret_of(app: &App, cookie: &str) -> String {
    format!("{cookie} {}", app.owner)
}

impl FromRequestParts<Arc<App>> for SignedInBrowser {
    type Rejection = ErrorResponse;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self> {
        let headers = parts.headers.get_all(COOKIE).iter().filter_map(|it| it.to_str().ok());
        let pairs = headers.flat_map(|header| header.split(';'));
        let mut cookies = pairs.filter_map(|cookie| cookie.trim().split_once('='));
        let registry = &app.routing.registry;
        if let Some((_, cookie)) = cookies.find(|(name, _)| *name == cookie_name(app))
            && let Some(grant) = registry.holder_of(SecretKind::Cookie, &secret_of(app, cookie))?
        {
            let csrf = Digest::of(format!("form {cookie}")).to_string();
            return Ok(Self { grant: grant.id, csrf });
        }
        if parts.method != Method::GET {
            let page = form(None, Some("Nothing was done. Sign in first."));
            return Err(ErrorResponse::with((StatusCode::UNAUTHORIZED, page)));
        }
        let here = parts.uri.path_and_query().map_or(CONSOLE_PATH, |here| here.as_str());
        let query =
            form_urlencoded::Serializer::new(String::new()).append_pair("next", here).finish();
        Err(ErrorResponse::with(Redirect::to(&format!("{SIGN_IN}?{query}"))))
    }
}

impl FromRequest<Arc<App>> for OwnerForm {
    type Rejection = ErrorResponse;

    async fn from_request(request: Request, app: &Arc<App>) -> Result<Self> {
        let (mut parts, body) = request.into_parts();
        let owner = SignedInBrowser::from_request_parts(&mut parts, app).await?;
        let fields = Fields::from_request(Request::from_parts(parts, body), app).await?;
        if !are_equal(fields.one("csrf").unwrap_or_default(), &owner.csrf) {
            let cause = "The form is not from this sign-in. Load its page again.";
            return Err(owner.problem(StatusCode::FORBIDDEN, "Nothing was done", cause));
        }
        Ok(Self { owner, fields })
    }
}

impl SignedInBrowser {
    pub(crate) fn csrf_field(&self) -> Markup {
        html! { input type="hidden" name="csrf" value=(self.csrf); }
    }

    pub(crate) fn page(&self, title: &str, content: Markup) -> Page {
        let csrf_field = Some(self.csrf_field());
        Page { title: title.to_owned(), content, csrf_field, live: None, leads_away: false }
    }

    pub(crate) fn problem(&self, status: StatusCode, title: &str, cause: &str) -> ErrorResponse {
        self.problem_at(CONSOLE_PATH, status, title, cause)
    }

    /// `back` is the page that the owner has come from.
    pub(super) fn problem_at(
        &self,
        back: &str,
        status: StatusCode,
        title: &str,
        cause: &str,
    ) -> ErrorResponse {
        ErrorResponse::with((status, self.page(title, error_page::content(title, cause, back))))
    }

    pub(super) fn bad_form(&self, back: &str, cause: &str) -> ErrorResponse {
        self.problem_at(back, StatusCode::BAD_REQUEST, "Nothing was done", cause)
    }
}

fn form(next: Option<&str>, problem: Option<&str>) -> Page {
    let content = html! {
        h1 { "Sign in" }
        @if let Some(problem) = problem { p .problem role="alert" { (problem) } }
        form .narrow method="post" action=(SIGN_IN) {
            input type="hidden" name="next" value=[next];
            label {
                "The server's token"
                input type="password" name="token" autocomplete="current-password" required autofocus;
            }
            p .faint { "It is the one in " code { "PROBATUM_TOKEN" } ", or the one that the server printed when it started." }
            button .primary { "Sign in" }
        }
    };
    Page { title: "Sign in".to_owned(), content, csrf_field: None, live: None, leads_away: false }
}

pub(super) async fn ask(uri: Uri) -> Page {
    form(Fields::in_query(&uri).one("next"), None)
}

pub(super) async fn enter(
    State(app): State<Arc<App>>,
    requester: Requester,
    fields: Fields,
) -> Result<Response> {
    if !app.is_owner(&requester, fields.one("token").unwrap_or_default().trim()) {
        let again = form(fields.one("next"), Some("That is not the server's token."));
        let refusal = ErrorResponse::with((StatusCode::UNAUTHORIZED, again));
        return Err(app.failed_sign_in(&requester, refusal));
    }
    let (registry, cookie) =
        (&app.routing.registry, hex::encode(random::<24>().map_err(RegistryError::from)?));
    let name = format!("from {}", requester.address);
    let grant = registry.grant(&name, &GrantHolder::Browser, Some(LIFETIME))?;
    registry.keep(&grant, SecretKind::Cookie, &secret_of(&app, &cookie), None)?;
    app.log("signed_in", json!({ "id": grant, "address": requester.address }));
    let is_own = |next: &&str| {
        [CONSOLE_PATH, AUTHORIZE].iter().any(|own| next.starts_with(own))
            && next.bytes().all(|byte| byte.is_ascii_graphic())
    };
    let next = Redirect::to(fields.one("next").filter(is_own).unwrap_or(CONSOLE_PATH));
    Ok(([(SET_COOKIE, set_cookie(&app, &cookie, LIFETIME))], next).into_response())
}

pub(super) async fn leave(State(app): State<Arc<App>>, sent: OwnerForm) -> Result<Response> {
    app.routing.registry.revoke(&sent.owner.grant)?;
    Ok(([(SET_COOKIE, set_cookie(&app, "", Duration::ZERO))], Redirect::to(SIGN_IN))
        .into_response())
}
