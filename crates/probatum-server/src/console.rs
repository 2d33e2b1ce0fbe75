//! The owner's pages. They are plain HTML and forms, and one small script keeps them current.

mod actions;
mod error_page;
mod grants;
mod page;
mod questions;
mod run;
mod runs;
mod sign_in;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{FromRequestParts, Path};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use axum::response::Redirect;
use axum::routing::{get, post};
pub(crate) use error_page::for_browsers;
pub(crate) use grants::{access_fields, chosen_access};
pub(crate) use page::{Page, line};
use probatum_core::{ErrorKind, RunId};
use probatum_mcp::{ClientId, Refusal};
use probatum_remote::console_api::ConsoleRequest;
use probatum_remote::link::RunnerRequest;
use serde::Deserialize;
use serde::de::DeserializeOwned;
pub(crate) use sign_in::{OwnerForm, SignedInBrowser};

use crate::CONSOLE_PATH;
use crate::app::App;
use crate::runners::{NoAnswer, Runner};
use crate::web::{ErrorResponse, Result};

const SIGN_IN: &str = "/console/sign-in";
const SIGN_OUT: &str = "/console/sign-out";
const ACCESS: &str = "/console/access";
const REVOKE: &str = "/console/access/revoke";
const STYLE: &str = "/console/style.css";
const SCRIPT: &str = "/console/live.js";
const RUNS: &str = "/console/runs";
/// A stop may have to wait for a call to end.
const ANSWER_WITHIN: Duration = Duration::from_secs(55);

pub(crate) fn routes() -> Router<Arc<App>> {
    let asset = |kind: &'static str, text: &'static str| get(([(CONTENT_TYPE, kind)], text));
    let of_run = |rest: &str| format!("{RUNS}/{{runner}}/{{run}}{rest}");
    Router::new()
        .route(STYLE, asset("text/css; charset=utf-8", include_str!("console/style.css")))
        .route(SCRIPT, asset("text/javascript; charset=utf-8", include_str!("console/live.js")))
        .route(SIGN_IN, get(sign_in::ask).post(sign_in::enter))
        .route(SIGN_OUT, post(sign_in::leave))
        .route("/", get(Redirect::to(CONSOLE_PATH)))
        .route(&format!("{CONSOLE_PATH}/"), get(Redirect::to(CONSOLE_PATH)))
        .route(CONSOLE_PATH, get(runs::list))
        .route(REVOKE, get(grants::confirm_revoking))
        .route(ACCESS, get(grants::list).post(grants::change))
        .route(&of_run(""), get(run::show).post(actions::act))
        .route(&of_run("/diff"), get(run::diff))
        .route(&of_run("/log"), get(run::log))
        .route(&of_run("/proof"), get(actions::proof))
        .route(&of_run("/undo"), get(actions::preview_undo))
        .route(&of_run("/redo"), get(actions::preview_redo))
        .route(&of_run("/stop"), get(actions::confirm_stop))
}

/// The run that a request's path names. Extracting it requires the owner's sign-in.
struct RequestedRun {
    owner: SignedInBrowser,
    runner: Arc<Runner>,
    run: RunId,
}

#[derive(Deserialize)]
struct RunPath {
    runner: ClientId,
    run: RunId,
}

fn path_of(runner: &ClientId, run: RunId) -> String {
    format!("{RUNS}/{runner}/{run}")
}

impl FromRequestParts<Arc<App>> for RequestedRun {
    type Rejection = ErrorResponse;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self> {
        let owner = SignedInBrowser::from_request_parts(parts, app).await?;
        let Ok(Path(RunPath { runner, run })) = Path::from_request_parts(parts, app).await else {
            return Err(no_such_run(&owner));
        };
        let runner = app.routing.runners.runner(&runner)?.ok_or_else(|| no_such_run(&owner))?;
        Ok(Self { owner, runner, run })
    }
}

fn no_such_run(owner: &SignedInBrowser) -> ErrorResponse {
    owner.problem(StatusCode::NOT_FOUND, "No such run", "No runner offers it.")
}

impl RequestedRun {
    fn path(&self) -> String {
        path_of(&self.runner.client_id, self.run)
    }

    async fn ask<T: DeserializeOwned>(&self, request: ConsoleRequest) -> Result<T> {
        let Self { owner, runner, run } = self;
        let problem =
            |status, title, cause: &str| owner.problem_at(&self.path(), status, title, cause);
        let request = RunnerRequest::Console { run: *run, request };
        let answer = match runner.is_online() {
            true => runner.ask(request, ANSWER_WITHIN).await,
            false => Err(NoAnswer::Offline),
        };
        answer.map_err(|cause| match cause {
            NoAnswer::Refused(Refusal(ErrorKind::UnknownSession, _)) => no_such_run(owner),
            NoAnswer::Refused(Refusal(_, cause)) => {
                problem(StatusCode::CONFLICT, "That cannot be done", &cause)
            }
            NoAnswer::Offline => {
                let name = &runner.client_id;
                let cause = format!("The record is on the runner {name}, which is not connected.");
                problem(StatusCode::SERVICE_UNAVAILABLE, "The runner is offline", &cause)
            }
            NoAnswer::Late | NoAnswer::Dropped => {
                let advice = "Look at the run to see what has happened.";
                problem(StatusCode::GATEWAY_TIMEOUT, "No answer came", advice)
            }
        })
    }
}
