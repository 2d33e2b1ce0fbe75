//! One run: where it stands, what it waits for, its timeline, its diff and its jobs' logs.

use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use maud::{Markup, html};
use probatum_core::JobId;
use probatum_remote::console_api::{
    CheckRun, ConsoleRequest, FileChange, JobLog, RunPage, Status, TimelineEntry,
};

use super::page::{self, badges, block, time};
use super::{Page, RequestedRun, line};
use crate::web::{Fields, Result};

pub(super) async fn show(watched: RequestedRun, uri: Uri) -> Result<Response> {
    let query = Fields::in_query(&uri);
    let (seen, before) = (query.parsed("seen"), query.parsed("before"));
    let (answered, is_held) = (query.parsed("answered"), query.one("held").is_some());
    let Some(view) = watched.ask::<Option<RunPage>>(ConsoleRequest::View { seen, before }).await?
    else {
        return Ok(StatusCode::NO_CONTENT.into_response());
    };
    let path = watched.path();
    let content = html! {
        h1 #title { (line(&view.row.task)) }
        p #standing { (badges(&view.row)) " " (line(&view.headline)) }
        p #where .faint {
            (watched.runner.client_id) ":" (line(&view.row.project)) " · " code { (watched.run) } " · " (time(view.row.started_ms, true))
        }
        (watched.questions(&view, answered, is_held))
        @if view.requests != [view.row.task.as_str()] {
            section #request { h2 { "What was asked" } @for request in &view.requests { (page::folded(request)) } }
        }
        @if !view.answer.trim().is_empty() { section #answer { h2 { "The answer" } (page::folded(&view.answer)) } }
        (watched.controls(&view))
        (watched.evidence(&view))
        section #history data-parts {
            h2 #timeline-title { "Timeline" }
            @if let Some(first) = view.timeline.first().filter(|_| view.has_earlier) {
                p #earlier { a href={ (path) "?before=" (first.seq) } { "Earlier" } }
            }
            ol #timeline .timeline data-parts { @for moment in &view.timeline { (watched.moment(moment)) } }
            @if before.is_some() { p { a href=(path) { "Latest" } } }
        }
    };
    let seen = if is_held { "" } else { &view.version };
    let answered = answered.map(|it| format!("&answered={it}")).unwrap_or_default();
    let live = before.is_none().then(|| format!("{path}?seen={seen}{answered}"));
    let page = watched.owner.page(&format!("Run {}", watched.run), content);
    Ok(Page { live, ..page }.into_response())
}

pub(super) async fn diff(watched: RequestedRun) -> Result<Page> {
    let changes: Vec<FileChange> = watched.ask(ConsoleRequest::Diff).await?;
    let content = html! {
        (watched.heading("Changes"))
        @if changes.is_empty() { p .faint { "The run has changed no file." } }
        (page::files(&changes))
    };
    Ok(watched.owner.page("Changes", content))
}

pub(super) async fn log(watched: RequestedRun, uri: Uri) -> Result<Page> {
    let job: JobId =
        Fields::in_query(&uri).parsed("job").ok_or_else(|| super::no_such_run(&watched.owner))?;
    let (log, title): (JobLog, _) =
        (watched.ask(ConsoleRequest::Log(job)).await?, format!("Job {job}"));
    let content = html! {
        (watched.heading(&title))
        div #command { (block(&log.command)) }
        p #state { (line(&log.state)) }
        @for (id, name, text) in [("stdout", "Output", &log.stdout), ("stderr", "Errors", &log.stderr)] {
            section id=(id) { h2 { (name) } @if text.is_empty() { p .faint { "None" } } @else { (block(text)) } }
        }
    };
    let live = log.is_running.then(|| watched.log_path(job));
    Ok(Page { live, ..watched.owner.page(&title, content) })
}

impl RequestedRun {
    fn log_path(&self, job: JobId) -> String {
        format!("{}/log?job={job}", self.path())
    }

    pub(super) fn heading(&self, title: &str) -> Markup {
        html! { h1 #title { (title) " " small { "of " a href=(self.path()) { "run " (self.run) } } } }
    }

    /// A form whose buttons each name an action.
    pub(super) fn form(&self, fields: Markup) -> Markup {
        html! { form .buttons method="post" action=(self.path()) { (self.owner.csrf_field()) (fields) } }
    }

    fn controls(&self, view: &RunPage) -> Markup {
        let path = self.path();
        let controls = html! {
            @if view.can_stop { a .button.danger href={ (path) "/stop" } { "Stop…" } }
            @if !view.changed.is_empty() {
                a .button href={ (path) "/diff" } { "Diff" }
                @if !view.row.is_undone { a .button href={ (path) "/undo" } { "Undo…" } }
            }
            @if view.can_redo { a .button href={ (path) "/redo" } { "Redo…" } }
            @if let Status::Ended(_) = view.row.status { a .button href={ (path) "/proof" } { "Download the proof" } }
        };
        html! { div #controls .buttons { (controls) } }
    }

    fn evidence(&self, view: &RunPage) -> Markup {
        let result = |run: &Option<CheckRun>| match run {
            None => html! { span .faint { "not run" } },
            Some(CheckRun { ok, tests, job }) => html! {
                a .(if *ok { "good" } else { "bad" }) href=(self.log_path(*job)) { @if *ok { "passed" } @else { "failed" } }
                @if let Some(tests) = tests { small { (line(tests)) } }
            },
        };
        html! {
            section #checks {
                h2 { "Checks" }
                @if view.checks.is_empty() { p .faint { "None, so nothing can be proven." } } @else {
                    table {
                        thead { tr { th { "Command" } th { "Before" } th { "After" } } }
                        @for check in &view.checks {
                            tr { td { code { (line(&check.command)) } } td data-label="Before" { (result(&check.before)) } td data-label="After" { (result(&check.after)) } }
                        }
                    }
                }
            }
            dl #facts {
                @if !view.changed.is_empty() {
                    dt { "Changed" }
                    dd { @for file in &view.changed { div { code { (line(&file.path)) } " " small { (line(&file.status)) } } } }
                }
                @if !view.running_jobs.is_empty() {
                    dt { "Jobs" }
                    dd { @for (job, command) in &view.running_jobs { div { a href=(self.log_path(*job)) { (job) } " " code { (line(command)) } } } }
                }
                @for (title, lines) in &view.facts { dt { (line(title)) } dd { @for text in lines { div { (line(text)) } } } }
            }
        }
    }

    fn moment(&self, moment: &TimelineEntry) -> Markup {
        html! {
            li id={ "event-" (moment.seq) } {
                (time(moment.time_ms, false))
                @match moment.ok {
                    Some(true) => span .good role="img" aria-label="ok" { "✓" },
                    Some(false) => span .bad role="img" aria-label="failed" { "✗" },
                    None => span .faint aria-hidden="true" { "·" },
                }
                div {
                    strong { (line(&moment.title)) } " " (line(&moment.detail))
                    @if let Some(job) = moment.job { " " a href=(self.log_path(job)) { "log of " (job) } }
                }
            }
        }
    }
}
