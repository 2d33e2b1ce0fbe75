//! The report as one page, which has no script and loads nothing.

use std::error::Error;
use std::io::{self, Write};

use maud::{DOCTYPE, Markup, PreEscaped, html};
use probatum_core::RunId;

use crate::formatting::{escape_controls, percent};
use crate::grade::{Grade, GradeStatus};
use crate::report::ScenarioReport;
use crate::{Attempt, Comparison, Report, RunExcerpt, Status};

const STYLE: &str = include_str!("report.css");
/// How many attempts that did not pass are shown with their timeline and diff: for one scenario, and in total.
const MOST_DETAILED: usize = 5;
const MOST_DETAILED_IN_ALL: usize = 100;

pub type ExcerptLookup<'a> = &'a dyn Fn(RunId) -> Result<RunExcerpt, Box<dyn Error>>;

struct Page<'a> {
    excerpts: ExcerptLookup<'a>,
    details_left: usize,
}

pub fn write_html(
    report: &Report,
    comparison: Option<&Comparison>,
    excerpts: ExcerptLookup<'_>,
    mut out: impl Write,
) -> io::Result<()> {
    let mut page = Page { excerpts, details_left: MOST_DETAILED_IN_ALL };
    let markup = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { "Evaluation of " (escape_controls(&report.subject.model)) }
                style { (PreEscaped(STYLE)) }
            }
            body {
                (opening(report))
                (chart(report))
                @if let Some(comparison) = comparison { (side_by_side(comparison)) }
                @for (index, scenario) in report.scenarios.iter().enumerate() {
                    @if scenario.figures.passed < scenario.figures.attempts { (page.failures(index, scenario)) }
                }
                footer { dl { @for (name, value) in report.provenance() { dt { (name) } dd { (escape_controls(&value)) } } } }
            }
        }
    };
    out.write_all(markup.into_string().as_bytes())
}

fn opening(report: &Report) -> Markup {
    html! {
        header {
            h1 { @if report.gate_passed { span.pass { "Passed" } } @else { span.fail { "Failed" } } " · " (escape_controls(&report.subject.provider)) "/" (escape_controls(&report.subject.model)) }
            p { (report.headline()) "." }
            @if report.subject.simulated { p.note { "Simulated: a script played the model, so this says nothing of a real one." } }
            @if report.not_made > 0 { p.note { "The cost limit left " (report.not_made) " attempts unmade. They count as errors." } }
        }
        dl.figures { @for (name, figure) in report.figures.rows() { div { dt { (name) } dd { (figure) } } } }
    }
}

fn chart(report: &Report) -> Markup {
    let along = |rate: f64| format!("{:.1}%", 100.0 * rate);
    html! {
        h2 { "Pass rate by scenario" }
        p.faint { "The bar is the rate, the line its 95% interval, and the dashes the gate for the whole evaluation." }
        table.chart {
            thead { tr { th { "Scenario" } th { "Passed" } th.plot { "0 to 100%" } th { "Rate" } } }
            tbody { @for (index, ScenarioReport { id, figures, .. }) in report.scenarios.iter().enumerate() {
                @let [low, high] = figures.interval.map(along);
                tr {
                    th scope="row" { @if figures.passed < figures.attempts { a href={ "#s" (index) } { (escape_controls(id)) } } @else { (escape_controls(id)) } }
                    td { (figures.passed) " of " (figures.attempts) }
                    td.plot { svg width="100%" height="22" role="img" aria-label=(percent(figures.pass_rate)) {
                        rect.track width="100%" y="3" height="16" {}
                        rect.bar width=(along(figures.pass_rate)) y="3" height="16" {}
                        line.gate x1=(along(report.min_pass_rate)) x2=(along(report.min_pass_rate)) y1="0" y2="22" {}
                        line.range x1=(low) x2=(high) y1="11" y2="11" {}
                        @for end in [&low, &high] { line.range x1=(end) x2=(end) y1="6" y2="16" {} }
                    } }
                    td { (figures.rate()) }
                }
            } }
        }
    }
}

fn side_by_side(comparison: &Comparison) -> Markup {
    let all = "All".to_owned();
    html! {
        h2 { "Compared with " (escape_controls(&comparison.before.provider)) "/" (escape_controls(&comparison.before.model)) }
        @for caveat in &comparison.caveats { p.note { "Note that " (caveat) "." } }
        table {
            thead { tr { th { "Scenario" } th { "Before" } th { "After" } th { "Difference" } } }
            tbody { @for (id, row) in comparison.scenarios.iter().chain([(&all, &comparison.overall)]) {
                tr {
                    th scope="row" { (escape_controls(id)) }
                    @for [passed, of] in [row.passed_before, row.passed_after] { td { (passed) " of " (of) } }
                    td { (row.in_words()) }
                }
            } }
        }
    }
}

fn grade(grade: &Grade) -> Markup {
    let (class, word) = match grade.status {
        GradeStatus::Pass => ("pass", "passed"),
        GradeStatus::Fail => ("fail", "failed"),
        GradeStatus::Error => ("fail", "could not be graded"),
        GradeStatus::Unsupported => ("fail", "is unsupported"),
    };
    html! {
        li {
            (escape_controls(&grade.id)) " " span class=(class) { (word) }
            @if let Some(command) = &grade.command { div { code { (escape_controls(command)) } } }
            @for fault in &grade.faults {
                dl.fault { dt { "Expected" } dd { pre { (escape_controls(&fault.expected)) } } dt { "Saw" } dd { pre { (escape_controls(&fault.saw)) } } }
            }
        }
    }
}

impl Page<'_> {
    fn failures(&mut self, index: usize, scenario: &ScenarioReport) -> Markup {
        let failed = scenario.results.iter().filter(|attempt| attempt.status != Status::Pass);
        html! {
            section id={ "s" (index) } {
                h2 { (escape_controls(&scenario.id)) }
                @for (position, attempt) in failed.enumerate() { (self.attempt(attempt, position)) }
            }
        }
    }

    fn attempt(&mut self, attempt: &Attempt, position: usize) -> Markup {
        let detailed = attempt.run_id.filter(|_| position < MOST_DETAILED && self.details_left > 0);
        self.details_left -= usize::from(detailed.is_some());
        html! {
            details open[position == 0] {
                summary {
                    "Attempt " (attempt.repetition) " " span.fail { @if attempt.status == Status::Fail { "failed" } @else { "ended in an error" } }
                    @if attempt.false_success { ", although it said done" }
                    @if let Some(show) = attempt.pointer("show") { " " code.faint { (escape_controls(&show)) } }
                }
                @if let Some(error) = &attempt.error { pre.note { (escape_controls(error)) } }
                div.columns {
                    div { h3 { "Graders" } ul { @for each in &attempt.graders { (grade(each)) } } }
                    @if let Some(run) = detailed {
                        div { @match (self.excerpts)(run) {
                            Ok(found_excerpt) => { (excerpt(&found_excerpt, attempt)) }
                            Err(error) => { p.note { "Its record cannot be read: " (error) } }
                        } }
                    }
                }
            }
        }
    }
}

fn excerpt(excerpt: &RunExcerpt, attempt: &Attempt) -> Markup {
    let class = |line: &str| match line.chars().next() {
        Some('+') => "added",
        Some('-') => "removed",
        Some(' ') => "",
        _ => "faint",
    };
    html! {
        h3 { "Prompt" }
        pre { (escape_controls(&excerpt.prompt)) }
        @for (check, tests) in &excerpt.failed_checks {
            h3 { "Failed check" }
            code { (escape_controls(check)) }
            ul { @for test in tests { li.fail { code { (escape_controls(test)) } } } }
        }
        h3 { "Timeline" }
        @if excerpt.is_result_only { p.faint { "Only the result was observed." } }
        ol.timeline {
            @for (call, has_succeeded) in &excerpt.calls { li.fail[!has_succeeded] { (escape_controls(call)) } }
            @if excerpt.more_calls > 0 { li.faint { (excerpt.more_calls) " more calls" } }
            @if !excerpt.answer.is_empty() { li { "answered: " (escape_controls(&excerpt.answer)) } }
        }
        h3 { "Diff" }
        @if excerpt.diff.is_empty() { p.faint { "Nothing changed." } } @else {
            pre.diff { @for line in &excerpt.diff { span class=(class(line)) { (escape_controls(line)) "\n" } } }
        }
        @if let Some(diff) = attempt.pointer("diff").filter(|_| excerpt.has_more_diff) { p.faint { "The rest: " code { (escape_controls(&diff)) } } }
    }
}
