//! Identifies the requester, and refuses requests from web pages: cross-origin ones, and those by DNS rebinding.

use std::net::{IpAddr, Ipv6Addr};
use std::sync::Arc;

use axum::extract::{FromRequestParts, Request, State};
use axum::http::header::{CACHE_CONTROL, HOST, ORIGIN, X_CONTENT_TYPE_OPTIONS};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use serde_json::json;

use crate::MCP_PATH;
use crate::app::App;
use crate::web::{ErrorResponse, InternalError};

/// The other end of the connection.
#[derive(Clone, Copy)]
pub(crate) struct Peer(pub IpAddr);

#[derive(Clone)]
pub(crate) struct Requester {
    /// The key for rate limits.
    pub address: IpAddr,
    /// The server's public origin, or else the one that it was reached by.
    pub origin: String,
}

impl Requester {
    /// The OAuth resource to which tokens are bound.
    pub(crate) fn resource(&self) -> String {
        format!("{}{MCP_PATH}", self.origin)
    }
}

impl<S: Sync> FromRequestParts<S> for Requester {
    type Rejection = StatusCode;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, StatusCode> {
        parts.extensions.get().cloned().ok_or(StatusCode::INTERNAL_SERVER_ERROR)
    }
}

pub(crate) async fn admit(
    State(app): State<Arc<App>>,
    mut request: Request,
    next: Next,
) -> Response {
    let public = app.public_url.as_ref().map(ToString::to_string);
    let origin = own_origin(request.headers(), public.as_deref());
    let mut response = match (origin, request.extensions().get()) {
        (Ok(origin), Some(&Peer(peer))) => {
            let is_proxied = public.is_some() && peer.is_loopback();
            let forwarded = forwarded_for(request.headers()).filter(|_| is_proxied);
            let address = network_of(forwarded.unwrap_or(peer));
            let origin = public.unwrap_or(origin);
            request.extensions_mut().insert(Requester { address, origin });
            next.run(request).await
        }
        (objection, _) => {
            ErrorResponse::new(StatusCode::FORBIDDEN, objection.err().unwrap_or_default())
                .into_response()
        }
    };
    if let Some(InternalError(cause)) = response.extensions_mut().remove() {
        app.log("error", json!({ "cause": cause }));
    }
    let headers = response.headers_mut();
    headers.entry(CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}

fn own_origin(headers: &HeaderMap, public: Option<&str>) -> Result<String, &'static str> {
    let host = headers.get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let is_public = |host: &Authority| {
        let public =
            public.and_then(|public| public.split_once("://")?.1.parse::<Authority>().ok());
        public.is_some_and(|public| public.host().eq_ignore_ascii_case(host.host()))
    };
    let host = host.filter(|host| {
        !host.as_str().contains('@') && (cannot_be_rebound(host) || is_public(host))
    });
    let host = host
        .ok_or("The Host header must be localhost, an IP address, or the host of --public-url")?;
    let direct = format!("http://{host}").to_ascii_lowercase();
    let own = [public, Some(&*direct).filter(|_| cannot_be_rebound(&host))];
    let is_own = |origin: &HeaderValue| {
        own.iter().flatten().any(|own| origin.as_bytes().eq_ignore_ascii_case(own.as_bytes()))
    };
    if headers.get_all(ORIGIN).iter().all(is_own) {
        Ok(direct)
    } else {
        Err("Requests from another origin are refused")
    }
}

fn cannot_be_rebound(authority: &Authority) -> bool {
    let host = authority.host();
    host.eq_ignore_ascii_case("localhost")
        || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
}

/// The last address is the one that the proxy itself saw. The others are whatever its client has claimed.
fn forwarded_for(headers: &HeaderMap) -> Option<IpAddr> {
    let header = headers.get_all("x-forwarded-for").iter().next_back()?.to_str().ok()?;
    header.rsplit(',').next()?.trim().parse().ok()
}

/// An IPv6 address counts as its /64 network, since one client usually has all of that.
pub(crate) fn network_of(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}
