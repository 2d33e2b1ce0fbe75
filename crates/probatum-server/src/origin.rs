//! Keeps web pages out: those of another origin, and those that have pointed their own name at this machine.

use std::net::IpAddr;

use axum::extract::Request;
use axum::http::header::{HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

pub(crate) async fn require_own(request: Request, next: Next) -> Response {
    match objection(request.headers()) {
        None => next.run(request).await,
        Some(objection) => (StatusCode::FORBIDDEN, objection).into_response(),
    }
}

fn objection(headers: &HeaderMap) -> Option<&'static str> {
    let host = headers.get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let Some(host) = host.filter(cannot_be_rebound) else {
        return Some("The Host header must be localhost or an IP address\n");
    };
    let own = format!("http://{host}");
    let is_own = headers
        .get_all(ORIGIN)
        .iter()
        .all(|origin| origin.as_bytes().eq_ignore_ascii_case(own.as_bytes()));
    (!is_own).then_some("Requests from another origin are refused\n")
}

fn cannot_be_rebound(authority: &Authority) -> bool {
    let host = authority.host();
    !authority.as_str().contains('@')
        && (host.eq_ignore_ascii_case("localhost")
            || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok())
}
