//! Who a client is: one that has registered itself, or one whose id is the URL of a document about it.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use probatum_remote::ServerUrl;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::task::spawn_blocking;
use url::Url;

use super::{AnonymousRequest, GRANT_TYPES, error};
use crate::app::App;
use crate::limits::read_body;
use crate::registry::Client;
use crate::web::{LARGEST_FORM, Result};

const MOST_REDIRECTS: usize = 16;
const LONGEST_URL: usize = 2048;
const LONGEST_NAME: usize = 200;

#[derive(Deserialize)]
struct ClientMetadataDocument {
    client_id: String,
    token_endpoint_auth_method: Option<String>,
    #[serde(default)]
    token_endpoint_auth_methods_supported: Vec<String>,
    #[serde(flatten)]
    client: Client,
}

/// Every client is registered as a public one that uses PKCE, whichever authentication method it asks for.
pub(super) async fn register(
    State(app): State<Arc<App>>,
    _: AnonymousRequest,
    request: Request,
) -> Result<(StatusCode, Json<Value>)> {
    let body = read_body(request.into_body(), LARGEST_FORM).await?;
    let client: Client = serde_json::from_slice(&body).map_err(|_| {
        error("invalid_client_metadata", "the body must be a JSON object with redirect_uris")
    })?;
    client.check().map_err(|(code, description)| error(code, description))?;
    let mut registered = json!({
        "client_id": app.routing.registry.register(&client)?,
        "redirect_uris": client.redirect_uris,
        "token_endpoint_auth_method": "none",
        "grant_types": GRANT_TYPES,
        "response_types": ["code"],
    });
    if let Some(name) = client.client_name {
        registered["client_name"] = name.into();
    }
    Ok((StatusCode::CREATED, Json(registered)))
}

/// This may fetch a URL, so call it only for the signed-in owner. The inner error is a message for them.
pub(super) async fn find(app: &App, id: &str) -> Result<Result<Client, String>> {
    let Some(url) = document_url(id) else {
        let unknown = || {
            "This server knows no such client. Remove the connection in your chat host, and add it anew.".to_owned()
        };
        return Ok(app.routing.registry.client(id)?.ok_or_else(unknown));
    };
    let fetch = app.fetch;
    let fetched =
        spawn_blocking(move || fetch(&url)).await.unwrap_or_else(|error| Err(error.to_string()));
    let client = fetched.and_then(|bytes| Client::described_by(id, &bytes).map_err(str::to_owned));
    Ok(client.map_err(|cause| format!("The client's metadata at {id} cannot be used: {cause}.")))
}

/// An id that is not written exactly as its URL would be, as with `..` in it, could pass for another's.
pub(super) fn document_url(id: &str) -> Option<Url> {
    Url::parse(id).ok().filter(|url| {
        url.scheme() == "https"
            && url.path() != "/"
            && url.as_str() == id
            && id.len() <= LONGEST_URL
            && is_bare(url)
    })
}

fn is_bare(url: &Url) -> bool {
    url.fragment().is_none() && url.username().is_empty() && url.password().is_none()
}

/// Whether its scheme is one that a program on the owner's device has claimed, such as `cursor:`.
fn opens_an_app(url: &Url) -> bool {
    const OF_BROWSERS: &str = "about blob chrome data file filesystem ftp http https intent jar javascript vbscript view-source ws wss";
    !url.cannot_be_a_base() && !OF_BROWSERS.split_whitespace().any(|it| it == url.scheme())
}

impl Client {
    fn described_by(id: &str, bytes: &[u8]) -> Result<Self, &'static str> {
        let document: ClientMetadataDocument = serde_json::from_slice(bytes)
            .map_err(|_| "it is no JSON with client_id and redirect_uris")?;
        let method = document.token_endpoint_auth_method.unwrap_or("none".to_owned());
        let supported = document.token_endpoint_auth_methods_supported;
        if document.client_id != id {
            Err("it is about another client_id")
        } else if method != "none" && !supported.iter().any(|method| method == "none") {
            Err("it must allow the token_endpoint_auth_method none")
        } else {
            document.client.check().map(|()| document.client).map_err(|(_, cause)| cause)
        }
    }

    fn check(&self) -> Result<(), (&'static str, &'static str)> {
        let is_safe = |uri: &String| {
            uri.len() <= LONGEST_URL
                && Url::parse(uri).is_ok_and(|url| {
                    (ServerUrl::is_safe(&url) || opens_an_app(&url)) && is_bare(&url)
                })
        };
        let uris = &self.redirect_uris;
        if !(1..=MOST_REDIRECTS).contains(&uris.len()) || !uris.iter().all(is_safe) {
            let rule = "a redirect URI must be HTTPS, loopback or an app's own scheme, with no user or fragment";
            return Err(("invalid_redirect_uri", rule));
        }
        let is_short = self.client_name.as_ref().is_none_or(|name| name.len() <= LONGEST_NAME);
        if is_short { Ok(()) } else { Err(("invalid_client_metadata", "client_name is too long")) }
    }

    /// URIs must match exactly. But a program on the owner's machine cannot know which port will be free, so a
    /// loopback URI stands for every port.
    pub(super) fn redirects_to(&self, uri: &str) -> bool {
        let portless = |uri: &str| {
            let mut url =
                Url::parse(uri).ok().filter(|url| url.scheme() == "http" && url.as_str() == uri)?;
            url.set_port(None).ok().map(|()| url)
        };
        let asked = portless(uri);
        self.redirect_uris
            .iter()
            .any(|known| known == uri || asked.is_some() && portless(known) == asked)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ID: &str = "https://host.example/client.json";

    #[test]
    fn only_a_plain_https_url_with_a_path_names_a_document() {
        assert!(document_url(ID).is_some());
        let others = "http://host.example/c https://host.example https://host.example/ https://host.example/a/../c \
            https://me@host.example/c https://host.example/c#part file:///c 0123abcd";
        assert_eq!(others.split_whitespace().find(|id| document_url(id).is_some()), None);
    }

    #[test]
    fn a_document_must_be_about_its_own_url_and_need_no_secret() {
        let describe = |name: &str, value: Value| {
            let mut document =
                json!({ "client_id": ID, "redirect_uris": ["https://host.example/back"] });
            document[name] = value;
            Client::described_by(ID, document.to_string().as_bytes()).is_ok()
        };
        assert!(describe("token_endpoint_auth_method", json!("none")));
        assert!(!describe("token_endpoint_auth_method", json!("client_secret_post")));
        assert!(!describe("client_id", json!("https://other.example/client.json")));
        assert!(!describe("redirect_uris", json!(["http://host.example/back"])));
        assert!(!describe("redirect_uris", json!([])));
    }

    #[test]
    fn a_redirect_matches_exactly_but_for_a_loopback_port() {
        let known =
            ["https://host.example/back", "http://127.0.0.1:5000/fixed", "http://localhost/open"];
        let client = Client { client_name: None, redirect_uris: known.map(str::to_owned).into() };
        assert!(
            known
                .iter()
                .chain(&["http://localhost:61234/open", "http://127.0.0.1:5001/fixed"])
                .all(|uri| client.redirects_to(uri))
        );
        let others = "https://host.example/back/ https://HOST.example/back https://host.example/back?x \
            https://host.example:444/back https://host.example/x/../back http://localhost:5000/fixed \
            http://localhost:1/open/more http://localhost:1@evil.example/open http://localhost:1/x/../open";
        assert_eq!(others.split_whitespace().find(|uri| client.redirects_to(uri)), None);
    }
}
