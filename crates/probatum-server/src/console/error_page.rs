//! Gives a browser a page with a way on, where a program would get a line of text.

use axum::body::to_bytes;
use axum::extract::Request;
use axum::http::header::{ACCEPT, CONTENT_LENGTH, CONTENT_TYPE};
use axum::http::{HeaderMap, HeaderName};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use maud::{Markup, html};

use super::{Page, line};
use crate::CONSOLE_PATH;

const LONGEST_CAUSE: usize = 4 << 10;

pub(crate) async fn for_browsers(request: Request, next: Next) -> Response {
    let is_browser = names(request.headers(), ACCEPT, "text/html");
    let response = next.run(request).await;
    let is_bare = names(response.headers(), CONTENT_TYPE, "text/plain")
        || !response.headers().contains_key(CONTENT_TYPE);
    if !is_browser || !is_bare || response.status().as_u16() < 400 {
        return response;
    }
    let (mut parts, body) = response.into_parts();
    let cause = to_bytes(body, LONGEST_CAUSE).await.unwrap_or_default();
    let title = parts.status.canonical_reason().unwrap_or("Error").to_owned();
    let content = content(&title, String::from_utf8_lossy(&cause).trim(), CONSOLE_PATH);
    let page = Page { title, content, csrf_field: None, live: None, leads_away: false };
    let (of_page, body) = page.into_response().into_parts();
    parts.headers.remove(CONTENT_LENGTH);
    parts.headers.extend(of_page.headers);
    Response::from_parts(parts, body)
}

/// `back` is the page that the owner has come from.
pub(super) fn content(title: &str, cause: &str, back: &str) -> Markup {
    html! {
        h1 { (title) }
        @if !cause.is_empty() { p .problem role="alert" { (line(cause)) } }
        p .buttons {
            @if back != CONSOLE_PATH { a .button href=(back) { "Back" } }
            a .button href=(CONSOLE_PATH) { "All runs" }
        }
    }
}

fn names(headers: &HeaderMap, header: HeaderName, kind: &str) -> bool {
    headers.get(header).and_then(|value| value.to_str().ok()).is_some_and(|it| it.contains(kind))
}
