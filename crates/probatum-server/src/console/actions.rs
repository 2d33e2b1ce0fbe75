//! What the owner can do to a run.

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Redirect, Response};
use maud::html;
use probatum_core::{Digest, Restore};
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
    let incomplete = || watched.owner.bad_form(&watched.path(), "The form is not whole.");
    let request = request_of(&fields).ok_or_else(incomplete)?;
    let (action, runner) = (fields.one("action"), &watched.runner.client_id);
    app.log("console", json!({ "caller": watched.owner.grant, "action": action, "runner": runner, "session": watched.run }));
    let answered = match request {
        ConsoleRequest::Restore { restore, previewed } => {
            return restore_page(&watched, restore, previewed).await;
        }
        ConsoleRequest::Approve { call, .. } => format!("?answered={call}&held=1"),
        ConsoleRequest::Review { .. } => "?answered=review&held=1".to_owned(),
        _ => String::new(),
    };
    watched.ask::<()>(request).await?;
    Ok(Redirect::to(&(watched.path() + &answered)).into_response())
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
            reason: field(fields, "reason"),
        },
        action @ ("accept" | "reject") => {
            ConsoleRequest::Review { tree: field(fields, "tree")?, is_accepted: action == "accept" }
        }
        "stop" => ConsoleRequest::Stop,
        "undo" => {
            ConsoleRequest::Restore { restore: UNDO, previewed: Some(field(fields, "subject")?) }
        }
        "redo" => ConsoleRequest::Restore {
            restore: Restore::Redo,
            previewed: Some(field(fields, "subject")?),
        },
        _ => return None,
    })
}

pub(super) async fn preview_undo(watched: RequestedRun) -> Result<Response> {
    restore_page(&watched, UNDO, None).await
}

pub(super) async fn preview_redo(watched: RequestedRun) -> Result<Response> {
    restore_page(&watched, Restore::Redo, None).await
}

/// Carries the restore out if it is still what was `previewed`, and otherwise shows what it would do now.
async fn restore_page(
    watched: &RequestedRun,
    restore: Restore,
    previewed: Option<Digest>,
) -> Result<Response> {
    let restored: RestorePreview =
        watched.ask(ConsoleRequest::Restore { restore, previewed }).await?;
    let title = if restore == Restore::Redo { "Redo" } else { "Undo" };
    let is_outdated = previewed.is_some_and(|previewed| previewed != restored.subject);
    let content = html! {
        (watched.heading(title))
        @if is_outdated { p .problem role="alert" { "Nothing was done: the files have changed since you looked. This is what it would do now." } }
        (block(&restored.account))
        @if !restored.is_applied && !restored.is_blocked {
            (page::files(&restored.files))
            (watched.form(html! {
                input type="hidden" name="subject" value=(restored.subject);
                button .danger name="action" value=(title.to_lowercase()) { (title) " these changes" }
            }))
        }
    };
    let is_refused = previewed.is_some() && !restored.is_applied;
    let status = if is_refused { StatusCode::CONFLICT } else { StatusCode::OK };
    Ok((status, watched.owner.page(title, content)).into_response())
}

pub(super) async fn confirm_stop(watched: RequestedRun) -> Page {
    let content = html! {
        (watched.heading("Stop"))
        p { "This ends the session's call and its jobs. It does no more work until you ask a chat to resume it." }
        (watched.form(html! {
            button .danger name="action" value="stop" { "Stop the session" }
            a .button href=(watched.path()) { "Let it go on" }
        }))
    };
    watched.owner.page("Stop", content)
}

pub(super) async fn proof(watched: RequestedRun) -> Result<Response> {
    let proof: String = watched.ask(ConsoleRequest::Proof).await?;
    let name = format!("attachment; filename=\"proof-{}.json\"", watched.run);
    Ok(([(CONTENT_TYPE, "application/json"), (CONTENT_DISPOSITION, &name)], proof).into_response())
}
