//! The newest runs of all runners.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use futures_util::future::join_all;
use maud::html;
use probatum_remote::console_api::RunRow;
use probatum_remote::link::RunnerRequest;

use super::page::{badges, time};
use super::{ACCESS, Page, SignedInBrowser, line, path_of};
use crate::CONSOLE_PATH;
use crate::app::App;
use crate::web::Result;

const MOST_RUNS: usize = 100;
/// One slow runner must not hold up the page.
const ANSWER_WITHIN: Duration = Duration::from_secs(3);

pub(super) async fn list(State(app): State<Arc<App>>, owner: SignedInBrowser) -> Result<Page> {
    let runners = app.routing.runners.all()?;
    let asked = runners.iter().map(async |(runner, _)| {
        if !runner.is_online() {
            return Err("is offline");
        }
        let rows = runner.ask::<Vec<RunRow>>(RunnerRequest::Runs, ANSWER_WITHIN);
        rows.await.map_err(|_| "did not answer")
    });
    let (mut runs, mut absent) = (Vec::new(), Vec::new());
    for ((runner, _), answer) in runners.iter().zip(join_all(asked).await) {
        match answer {
            Ok(rows) => runs.extend(rows.into_iter().map(|row| (&runner.client_id, row))),
            Err(why) => absent.push(format!("{} {why}", runner.client_id)),
        }
    }
    runs.sort_by_key(|(_, row)| Reverse((row.waits, row.started_ms)));
    runs.truncate(MOST_RUNS);
    let content = html! {
        h1 #title { "Runs" }
        @if !absent.is_empty() { p #absent .notice { "Some runs are not listed: " (absent.join(", ")) "." } }
        @if runners.is_empty() {
            p #empty { "There is no runner yet. " a href=(ACCESS) { "Add one" } "." }
        } @else if runs.is_empty() {
            p #empty .faint { "No runs yet. They appear here when a chat begins to work on a project." }
        }
        ol #runs .rows data-parts {
            @for (runner, row) in &runs {
                li id={ "run-" (runner) "-" (row.id) } {
                    div {
                        a href=(path_of(runner, row.id)) { (line(&row.task)) }
                        small { (runner) ":" (line(&row.project)) " · " (time(row.started_ms, true)) }
                    }
                    (badges(row))
                }
            }
        }
    };
    Ok(Page { live: Some(CONSOLE_PATH.to_owned()), ..owner.page("Runs", content) })
}
