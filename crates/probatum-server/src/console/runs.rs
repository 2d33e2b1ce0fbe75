//! The runs of all runners: those that wait, and then the newest, a page at a time.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::Uri;
use futures_util::future::join_all;
use maud::html;
use probatum_core::RunId;
use probatum_remote::console_api::{RUNS_IN_A_PAGE, RunQuery, RunRow};
use probatum_remote::link::RunnerRequest;
use url::form_urlencoded;

use super::page::{badges, time};
use super::{ACCESS, Page, SignedInBrowser, line, path_of};
use crate::CONSOLE_PATH;
use crate::app::App;
use crate::web::{Fields, Result};

/// One slow runner must not hold up the page.
const ANSWER_WITHIN: Duration = Duration::from_secs(3);

pub(super) async fn list(
    State(app): State<Arc<App>>,
    owner: SignedInBrowser,
    uri: Uri,
) -> Result<Page> {
    let fields = Fields::in_query(&uri);
    let query = RunQuery {
        filter: fields.one("filter").unwrap_or_default().to_owned(),
        after: fields.parsed("started").zip(fields.parsed("run")),
    };
    let runners = app.routing.runners.all()?;
    let asked = runners.iter().map(async |(runner, _)| {
        if !runner.is_online() {
            return Err("is offline");
        }
        let rows = runner.ask::<Vec<RunRow>>(RunnerRequest::Runs(query.clone()), ANSWER_WITHIN);
        rows.await.map_err(|_| "did not answer")
    });
    let (mut runs, mut absent) = (Vec::new(), Vec::new());
    for ((runner, _), answer) in runners.iter().zip(join_all(asked).await) {
        match answer {
            Ok(rows) => runs.extend(rows.into_iter().map(|row| (&runner.client_id, row))),
            Err(why) => absent.push(format!("{} {why}", runner.client_id)),
        }
    }
    runs.sort_by_key(|(_, row)| Reverse((row.waits, row.started_ms, row.id)));
    let most = runs.iter().filter(|(_, row)| row.waits).count() + RUNS_IN_A_PAGE;
    let has_older = runs.len() > most;
    runs.truncate(most);
    let last = runs.last().filter(|_| has_older).map(|(_, row)| (row.started_ms, row.id));
    let content = html! {
        h1 #title { "Runs" }
        form #filter .buttons role="search" action=(CONSOLE_PATH) {
            input type="search" name="filter" value=(query.filter) aria-label="Filter" placeholder="A word, a project or a verdict";
            button { "Filter" }
        }
        @if !absent.is_empty() { p #absent .notice { "Some runs are not listed: " (absent.join(", ")) "." } }
        @if runners.is_empty() {
            p #empty { "There is no runner yet. " a href=(ACCESS) { "Add one" } "." }
        } @else if runs.is_empty() && !query.filter.is_empty() {
            p #empty .faint { "No run matches." }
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
        p #pages .buttons {
            @if query.after.is_some() { a .button href=(path_for(&query.filter, None)) { "Newest" } }
            @if last.is_some() { a .button href=(path_for(&query.filter, last)) { "Older" } }
        }
    };
    Ok(Page { live: Some(path_for(&query.filter, query.after)), ..owner.page("Runs", content) })
}

fn path_for(filter: &str, after: Option<(i64, RunId)>) -> String {
    let mut query = form_urlencoded::Serializer::new(String::new());
    query.append_pair("filter", filter);
    if let Some((started, run)) = after {
        query.extend_pairs([("started", started.to_string()), ("run", run.to_string())]);
    }
    format!("{CONSOLE_PATH}?{}", query.finish())
}
