//! Runners and tokens: listing, adding and revoking them.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Redirect, Response};
use maud::{Markup, html};
use probatum_mcp::{ClientId, OfferedProject};
use serde_json::json;

use super::page::{block, time};
use super::{ACCESS, OwnerForm, Page, REVOKE, SignedInBrowser, line};
use crate::app::App;
use crate::origin_guard::Requester;
use crate::secret::random;
use crate::web::{ErrorResponse, Fields, Result};
use crate::{Access, Grant, GrantHolder, RegistryError, RunnerProject};

const DAY: Duration = Duration::from_secs(24 * 3600);

/// The part of a form in which the owner picks projects, and whether they may be changed. `sent` is the form as it
/// was last sent.
pub(crate) fn access_fields(app: &App, offers_write: bool, sent: &Fields) -> Result<Markup> {
    let writes = offers_write && sent.one("access") == Some("write");
    let projects = app.routing.runners.projects(&Access::ALL)?.0;
    let place = |it: OfferedProject| RunnerProject { client_id: it.names.client_id, path: it.path };
    let places = Vec::from_iter(projects.into_iter().map(place));
    Ok(html! {
        fieldset {
            legend { "Projects" }
            @if places.is_empty() { p .faint { "No runner offers one yet." } }
            @for place in &places {
                label .choice { input type="checkbox" name="project" value=(place) checked[sent.all("project").any(|it| it == place.to_string())]; code { (line(&place.to_string())) } }
            }
        }
        fieldset {
            legend { "What it may do there" }
            label .choice { input type="radio" name="access" value="read" checked[!writes]; span { "Read files" } }
            @if offers_write {
                label .choice {
                    input type="radio" name="access" value="write" checked[writes];
                    span { "Also edit files and run commands, as far as each runner's own rules allow" }
                }
            }
        }
    })
}

pub(crate) fn chosen_access(fields: &Fields) -> Result<Access, &'static str> {
    let projects = fields.all("project").map(str::parse).collect::<Result<BTreeSet<_>, _>>()?;
    if projects.is_empty() {
        return Err("Pick at least one project.");
    }
    Ok(Access { projects: Some(projects), may_write: fields.one("access") == Some("write") })
}

pub(super) async fn list(State(app): State<Arc<App>>, owner: SignedInBrowser) -> Result<Page> {
    page(&app, &owner, &Fields::default(), None)
}

/// With a `mistake`, the form that was `sent` is shown again as it was filled in.
fn page(app: &App, owner: &SignedInBrowser, sent: &Fields, mistake: Option<&str>) -> Result<Page> {
    let token_id = hex::encode(random::<6>().map_err(RegistryError::from)?);
    let runners = app.routing.runners.all()?;
    let is_online =
        |id: &ClientId| runners.iter().any(|(it, _)| it.client_id == *id && it.is_online());
    let is_runner = |grant: &Grant| matches!(grant.holder, GrantHolder::Runner { .. });
    let (enrolled, others): (Vec<_>, _) =
        app.routing.registry.grants()?.into_iter().partition(is_runner);
    let form = |fields: Markup| html! { form method="post" action=(ACCESS) { (owner.csrf_field()) (fields) } };
    let row = |grant: &Grant| {
        html! {
            li {
                div {
                    strong { (line(&grant.name)) } " "
                    @match &grant.holder {
                        GrantHolder::Runner { client_id, .. } if is_online(client_id) => span .badge.good { "online" },
                        GrantHolder::Runner { .. } => span .badge.wary { "offline" },
                        _ => span .badge.plain { @if grant.id == owner.grant { "this " } (grant.kind()) },
                    }
                    small { (line(&grant.terms())) }
                    small {
                        @if let GrantHolder::Runner { offer: Some(offer), .. } = &grant.holder { "version " (line(&offer.version)) " · " }
                        code { (grant.id) } " · since " (time(grant.created.saturating_mul(1000), true))
                        @if let Some(expires) = grant.expires { " · until " (time(expires.saturating_mul(1000), true)) }
                    }
                }
                a .button href={ (REVOKE) "?id=" (grant.id) } aria-label={ "Revoke " (line(&grant.name)) } { "Revoke…" }
            }
        }
    };
    let content = html! {
        @if let Some(mistake) = mistake { p .problem role="alert" { (line(mistake)) } }
        h1 { "Runners" }
        ul #runners .rows {
            @for (_, offer) in runners.iter().filter(|(runner, _)| runner.client_id.is_local()) {
                li { div { strong { "local" } " " span .badge.good { "in the server" } small { "offers " (line(&offer.projects.join(", "))) } } }
            }
            @for grant in &enrolled { (row(grant)) }
        }
        details open[sent.one("runner").is_some()] {
            summary { "Add a runner" }
            (form(html! {
                label { "Its name" input name="runner" value=[sent.one("runner")] required maxlength="40" placeholder="laptop" autocapitalize="none"; }
                button .primary { "Make a code" }
            }))
        }
        h1 { "Tokens and sign-ins" }
        ul #tokens .rows { @for grant in &others { (row(grant)) } }
        details open[sent.one("token").is_some()] {
            summary { "Make a personal token" }
            (form(html! {
                // The form names the token, so sending it again makes no second one.
                input type="hidden" name="id" value=(token_id);
                label { "What it is for" input name="token" value=[sent.one("token")] required maxlength="80" placeholder="nightly script"; }
                label { "Days until it expires, if ever" input name="days" type="number" min="1" value=[sent.one("days").or(mistake.is_none().then_some("90"))]; }
                (access_fields(app, true, sent)?)
                button .primary { "Make the token" }
            }))
        }
    };
    Ok(owner.page("Access", content))
}

pub(super) async fn confirm_revoking(
    State(app): State<Arc<App>>,
    owner: SignedInBrowser,
    uri: Uri,
) -> Result<Page> {
    let query = Fields::in_query(&uri);
    let grant =
        app.routing.registry.grants()?.into_iter().find(|it| query.one("id") == Some(&it.id));
    let gone = || {
        owner.problem_at(
            ACCESS,
            StatusCode::NOT_FOUND,
            "Nothing to revoke",
            "It has ended already.",
        )
    };
    let grant = grant.ok_or_else(gone)?;
    let content = html! {
        h1 { "Revoke " q { (line(&grant.name)) } "?" }
        p { "This " (grant.kind()) " stops working at once, and cannot be brought back." }
        p .faint { (line(&grant.terms())) }
        form .buttons method="post" action=(ACCESS) {
            (owner.csrf_field())
            button .danger name="revoke" value=(grant.id) { "Revoke it" }
            a .button href=(ACCESS) { "Keep it" }
        }
    };
    Ok(owner.page("Revoke", content))
}

pub(super) async fn change(
    State(app): State<Arc<App>>,
    requester: Requester,
    OwnerForm { owner, fields }: OwnerForm,
) -> Result<Response> {
    let refuse = |cause: &str| match page(&app, &owner, &fields, Some(cause)) {
        Ok(again) => ErrorResponse::with((StatusCode::BAD_REQUEST, again)),
        Err(error) => error,
    };
    let explain = |error| match error {
        RegistryError::Refused(cause) => refuse(&cause),
        error => error.into(),
    };
    let registry = &app.routing.registry;
    let (title, advice, secret) = if let Some(id) = fields.one("revoke") {
        if let Some(grant) = registry.revoke(id)? {
            app.log_revoked(&grant, "the owner's wish");
        }
        return Ok(Redirect::to(ACCESS).into_response());
    } else if let Some(name) = fields.one("runner") {
        let name = name.trim().to_lowercase();
        let client_id = name.parse::<ClientId>().map_err(|error| refuse(&error.to_string()))?;
        let code = registry.invite(&client_id).map_err(explain)?;
        app.log("granted", json!({ "name": client_id, "terms": "may enrol" }));
        let advice = "Run this on its machine within 15 minutes, with the directories to offer. The code works once.";
        let command = format!("probatum runner --server {} --code {code} DIR...", requester.origin);
        ("Enrol the runner", advice, command)
    } else {
        let (name, access) =
            (fields.one("token").unwrap_or_default(), chosen_access(&fields).map_err(refuse)?);
        let days = fields.one("days").map(|days| {
            days.parse::<f64>()
                .ok()
                .filter(|days| *days >= 1.0)
                .map(|days| days as u32)
                .ok_or("The days must be a number from 1.")
        });
        let (lifetime, terms) =
            (days.transpose().map_err(refuse)?.map(|days: u32| DAY * days), access.to_string());
        let (id, token) =
            registry.personal_token(fields.one("id"), name, access, lifetime).map_err(explain)?;
        app.log("granted", json!({ "id": id, "name": name, "terms": terms }));
        let advice = "Copy it now. It is stored only as a hash, and cannot be shown again.";
        ("The new token", advice, token)
    };
    let content = html! { h1 { (title) } p { (advice) } div #secret { (block(&secret)) } p { a href=(ACCESS) { "Back" } } };
    Ok(owner.page(title, content).into_response())
}
