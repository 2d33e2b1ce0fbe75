//! What the owner can do to a run.

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Redirect, Response};
use maud::html;
use probatum_core::Restore;
use probatum_remote::console_api::{ConsoleRequest, RestorePreview};
use serde::de::DeserializeOwned;
use serde_json::json;

use super::page::{self, block};
use super::{OwnerForm, Page, RequestedRun};
use crate::app::App;
use crate::web::{Fields, Result};

const UNDO: Restore = Restore::Undo { to: None };

pub(super) async fn act(
    State(app): State<Arc<App>>,
    watched: RequestedRun,
    OwnerForm { fields, .. }: OwnerForm,
) -> Result<Response> {
    let incomplete = || watched.owner.bad_form("The form is not whole.");
    let request = request_of(&fields).ok_or_else(incomplete)?;
    let (action, runner) = (fields.one("action"), &watched.runner.client_id);
    app.log("console", json!({ "caller": watched.owner.grant, "action": action, "runner": runner, "session": watched.run }));
    let Some(restored) = watched.ask::<Option<RestorePreview>>(request).await? else {
        return Ok(Redirect::to(&watched.path()).into_response());
    };
    let title = if action == Some("redo") { "Redo" } else { "Undo" };
    let status = if restored.is_blocked { StatusCode::CONFLICT } else { StatusCode::OK };
    let content = html! { (watched.heading(title)) (block(&restored.account)) };
    Ok((status, watched.owner.page(title, content)).into_response())
}

fn request_of(fields: &Fields) -> Option<ConsoleRequest> {
    fn field<T: DeserializeOwned>(fields: &Fields, name: &str) -> Option<T> {
        serde_json::from_value(fields.one(name)?.into()).ok()
    }
    Some(match fields.one("action")? {
        action @ ("approve" | "deny") => ConsoleRequest::Approve {
            call: field(fields, "call")?,
            subject: field(fields, "subject")?,
            is_approved: action == "approve",
        },
        action @ ("accept" | "reject") => {
            ConsoleRequest::Review { tree: field(fields, "tree")?, is_accepted: action == "accept" }
        }
        "stop" => ConsoleRequest::Stop,
        "undo" => ConsoleRequest::Restore { restore: UNDO, dry_run: false },
        "redo" => ConsoleRequest::Restore { restore: Restore::Redo, dry_run: false },
        _ => return None,
    })
}

pub(super) async fn preview_undo(watched: RequestedRun) -> Result<Page> {
    let restored: RestorePreview =
        watched.ask(ConsoleRequest::Restore { restore: UNDO, dry_run: true }).await?;
    let content = html! {
        (watched.heading("Undo"))
        (block(&restored.account))
        @if !restored.is_blocked {
            (watched.form(html! { button .danger name="action" value="undo" { "Undo these changes" } }))
            (page::files(&restored.files))
        }
    };
    Ok(watched.owner.page("Undo", content))
}

pub(super) async fn proof(watched: RequestedRun) -> Result<Response> {
    let proof: String = watched.ask(ConsoleRequest::Proof).await?;
    let name = format!("attachment; filename=\"proof-{}.json\"", watched.run);
    Ok(([(CONTENT_TYPE, "application/json"), (CONTENT_DISPOSITION, &name)], proof).into_response())
}
