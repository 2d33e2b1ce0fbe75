//! The page on which the owner lets a client in, to the projects that they pick.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Redirect, Response};
use maud::html;
use serde_json::json;
use url::Url;

use super::{clients, is_for_this_server};
use crate::GrantHolder;
use crate::app::App;
use crate::console::{OwnerForm, Page, SignedInBrowser, access_fields, chosen_access, line};
use crate::origin_guard::Requester;
use crate::registry::SecretKind;
use crate::web::{Fields, Result};

const TIME_TO_EXCHANGE: Duration = Duration::from_secs(300);
/// The length of a SHA-256 hash in Base64.
const CHALLENGE_LENGTH: usize = 43;

/// An OAuth authorization request that has been validated.
#[derive(Clone)]
struct Authorization {
    client_id: String,
    name: String,
    redirect_uri: String,
    code_challenge: String,
    may_write: bool,
    /// The client's redirect URI, with the parameters that every answer has.
    answer_url: Url,
}

impl Authorization {
    fn redirect(&self, name: &str, value: &str) -> Response {
        let mut url = self.answer_url.clone();
        url.query_pairs_mut().append_pair(name, value);
        Redirect::to(url.as_str()).into_response()
    }

    async fn read(
        app: &App,
        owner: &SignedInBrowser,
        requester: &Requester,
        uri: &Uri,
    ) -> Result<Self> {
        // An error is shown here and not redirected, since anyone can register a client with any address.
        let refuse = |cause: &str| {
            owner.problem(StatusCode::BAD_REQUEST, "This request cannot be granted", cause)
        };
        let query = Fields::in_query(uri);
        let client_id = query.one("client_id").ok_or_else(|| refuse("It names no client."))?;
        let client = clients::find(app, client_id).await?.map_err(|cause| refuse(&cause))?;
        let redirect_uri = query.one("redirect_uri").filter(|uri| client.redirects_to(uri));
        let parsed = redirect_uri.and_then(|uri| Some((uri, Url::parse(uri).ok()?)));
        let (redirect_uri, mut back) =
            parsed.ok_or_else(|| refuse("Its redirect_uri is not one of the client's own."))?;
        back.query_pairs_mut()
            .extend_pairs(query.one("state").map(|state| ("state", state)))
            .append_pair("iss", &requester.origin);

        let is_s256 = |challenge: &&str| {
            challenge.len() == CHALLENGE_LENGTH
                && query.one("code_challenge_method") == Some("S256")
        };
        let code_challenge = query.one("code_challenge").filter(is_s256);
        let code_challenge =
            code_challenge.ok_or_else(|| refuse("It must use PKCE, with the method S256."))?;
        if query.one("response_type") != Some("code") {
            return Err(refuse("Its response_type must be code."));
        }
        if !is_for_this_server(&query, requester) {
            let own = requester.resource();
            return Err(refuse(&format!("It is for another resource than {own}.")));
        }
        let asks_for = |wanted| {
            query.all("scope").flat_map(str::split_whitespace).any(|scope| scope == wanted)
        };
        Ok(Self {
            client_id: client_id.to_owned(),
            name: client.client_name.unwrap_or("An unnamed client".to_owned()),
            redirect_uri: redirect_uri.to_owned(),
            code_challenge: code_challenge.to_owned(),
            may_write: asks_for("write") || !asks_for("read"),
            answer_url: back,
        })
    }

    fn page(
        &self,
        app: &App,
        owner: &SignedInBrowser,
        sent: &Fields,
        mistake: Option<&str>,
    ) -> Result<Response> {
        let back = &self.answer_url;
        let content = html! {
            h1 { "Let " q { (line(&self.name)) } " work on your projects?" }
            @if let Some(mistake) = mistake { p .problem role="alert" { (mistake) } }
            p {
                "The answer goes to " strong { @if !["http", "https"].contains(&back.scheme()) { (back.scheme()) "://" } (back.host_str().unwrap_or_default()) }
                @if back.scheme() != "https" { ", which is a program on the device that you are using" } ". "
                @match clients::document_url(&self.client_id) {
                    Some(url) => { "The name is the one that " strong { (url.host_str().unwrap_or_default()) } " gives it." }
                    None => { "It chose its name itself." }
                }
                " Go on only if you have just asked for this connection."
            }
            form method="post" {
                (owner.csrf_field())
                (access_fields(app, self.may_write, sent)?)
                p .buttons {
                    button .primary name="answer" value="allow" { "Allow" }
                    button name="answer" value="deny" { "Deny" }
                }
            }
        };
        let status = if mistake.is_some() { StatusCode::BAD_REQUEST } else { StatusCode::OK };
        Ok((status, Page { leads_away: true, ..owner.page("Allow access", content) })
            .into_response())
    }
}

pub(super) async fn ask(
    State(app): State<Arc<App>>,
    owner: SignedInBrowser,
    requester: Requester,
    uri: Uri,
) -> Result<Response> {
    Authorization::read(&app, &owner, &requester, &uri).await?.page(
        &app,
        &owner,
        &Fields::default(),
        None,
    )
}

pub(super) async fn answer(
    State(app): State<Arc<App>>,
    requester: Requester,
    uri: Uri,
    OwnerForm { owner, fields }: OwnerForm,
) -> Result<Response> {
    let request = Authorization::read(&app, &owner, &requester, &uri).await?;
    if fields.one("answer") != Some("allow") {
        return Ok(request.redirect("error", "access_denied"));
    }
    let mut access = match chosen_access(&fields) {
        Ok(access) => access,
        Err(mistake) => return request.page(&app, &owner, &fields, Some(mistake)),
    };
    access.may_write &= request.may_write;
    let (terms, name) = (access.to_string(), &request.name);
    let Authorization { client_id, redirect_uri, code_challenge, .. } = request.clone();
    let (resource, registry) = (requester.resource(), &app.routing.registry);
    let holder = GrantHolder::Client { access, client_id, resource, redirect_uri, code_challenge };
    let grant = registry.grant(name, &holder, Some(TIME_TO_EXCHANGE))?;
    let code = registry.issue(&grant, SecretKind::Code, Some(TIME_TO_EXCHANGE))?;
    app.log("granted", json!({ "id": grant, "name": name, "terms": terms }));
    Ok(request.redirect("code", &code))
}
