//! The frame of every page, and the pieces that several have. Maud escapes all that goes into them.

use axum::http::header::{CONTENT_SECURITY_POLICY, REFERRER_POLICY};
use axum::response::{Html, IntoResponse, Response};
use jiff::Timestamp;
use maud::{DOCTYPE, Markup, html};
use probatum_core::{Outcome, Verdict, visible};
use probatum_remote::console_api::{FileChange, RunRow, Status};
use serde_json::json;

use super::{ACCESS, SCRIPT, SIGN_OUT, STYLE};
use crate::CONSOLE_PATH;

const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; base-uri 'none'; frame-ancestors 'none'";

const UNFOLDED_LINES: usize = 8;
const UNFOLDED_BYTES: usize = 1000;

pub(crate) struct Page {
    pub title: String,
    pub content: Markup,
    /// For the form that signs out. Absent until the owner has signed in.
    pub csrf_field: Option<Markup>,
    /// The URL that the script polls for updates.
    pub live: Option<String>,
    /// The page's form redirects to another site. Browsers apply `form-action` to redirects too, so it is left out.
    pub leads_away: bool,
}

impl IntoResponse for Page {
    fn into_response(self) -> Response {
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta name="color-scheme" content="light dark";
                    title { (self.title) " · Probatum" }
                    link rel="stylesheet" href=(STYLE);
                    script defer src=(SCRIPT) {}
                }
                body data-live=[self.live] {
                    header {
                        strong { "Probatum" }
                        @if let Some(csrf_field) = self.csrf_field {
                            nav { a href=(CONSOLE_PATH) { "Runs" } a href=(ACCESS) { "Access" } }
                            form method="post" action=(SIGN_OUT) { (csrf_field) button .quiet { "Sign out" } }
                        }
                    }
                    p #stale .problem role="status" hidden { "This page cannot be kept current just now." }
                    main #main data-parts { (self.content) }
                }
            }
        };
        let form_action = if self.leads_away { "" } else { "; form-action 'self'" };
        let policy = format!("{POLICY}{form_action}");
        let headers = [(CONTENT_SECURITY_POLICY, &*policy), (REFERRER_POLICY, "same-origin")];
        (headers, Html(page.into_string())).into_response()
    }
}

/// Escapes the characters of untrusted text that could hide or reorder what is around it.
pub(crate) fn line(text: &str) -> String {
    visible(text, &[])
}

pub(super) fn block(text: &str) -> Markup {
    html! { pre { code { (visible(&text.replace("\r\n", "\n"), &['\n', '\t'])) } } }
}

/// All of `text`, of which a long one's rest is folded away.
pub(super) fn folded(text: &str) -> Markup {
    let text = text.trim();
    let end = text.match_indices('\n').nth(UNFOLDED_LINES - 1).map_or(text.len(), |(at, _)| at);
    let (start, rest) = text.split_at(end.min(text.floor_char_boundary(UNFOLDED_BYTES)));
    let prose =
        |text: &str| html! { div .prose { (visible(&text.replace("\r\n", "\n"), &['\n', '\t'])) } };
    html! {
        (prose(start))
        @if !rest.is_empty() {
            details { summary { "The rest, of " (text.lines().count()) " lines in all" } (prose(rest.trim_start_matches('\n'))) }
        }
    }
}

pub(super) fn diff(text: &str) -> Markup {
    let mut in_header = false;
    let lines = text.lines().map(|line| {
        in_header = line.starts_with("diff --git ") || in_header && !line.starts_with("@@");
        let class = match line.chars().next() {
            Some('+') if !in_header => "added",
            Some('-') if !in_header => "removed",
            Some(' ') | None => "",
            _ => "faint",
        };
        html! { span class=(class) { (visible(line, &['\t'])) "\n" } }
    });
    html! { pre .diff { code { @for line in lines { (line) } } } }
}

pub(super) fn files(changes: &[FileChange]) -> Markup {
    html! {
        @for change in changes {
            section {
                h2 { code { (line(&change.path)) } " " small { (line(&change.status)) } }
                @match &change.diff {
                    Some(text) => (diff(text)),
                    None => p .faint { "Not shown here: it is ignored or too large, or a rule denies reading it." },
                }
            }
        }
    }
}

/// A time in UTC, which the page's script converts to the reader's time zone.
pub(super) fn time(milliseconds: i64, has_date: bool) -> Markup {
    let time = Timestamp::from_millisecond(milliseconds).unwrap_or_default();
    html! { time datetime=(time) data-date[has_date] { (time.strftime(if has_date { "%F %R UTC" } else { "%T" })) } }
}

pub(super) fn badges(row: &RunRow) -> Markup {
    let name = |value: serde_json::Value| value.as_str().unwrap_or_default().replace('_', " ");
    let status = match row.status {
        Status::Ended(Outcome::Succeeded) => "good",
        Status::Ended(Outcome::Paused | Outcome::Aborted) | Status::Killed => "wary",
        Status::Ended(_) => "bad",
        Status::Open | Status::Running => "plain",
    };
    let verdict = |verdict| match verdict {
        Verdict::Proven => "good",
        Verdict::Refuted => "bad",
        Verdict::Unproven => "wary",
    };
    html! {
        span .badges {
            @if row.waits { span .badge.urgent { "waits for you" } " " }
            @if row.is_undone { span .badge.wary { "undone" } " " }
            span .badge.(if row.is_undone { "plain" } else { status }) { (name(json!(row.status))) }
            @if let Some(found) = row.verdict { " " span .badge.(if row.is_undone { "plain" } else { verdict(found) }) { (name(json!(found))) } }
        }
    }
}
