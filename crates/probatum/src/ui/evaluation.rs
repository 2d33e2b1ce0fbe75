//! An evaluation's report, and a comparison, for a person.

use std::sync::OnceLock;

use indicatif::{ProgressBar, ProgressStyle};
use probatum_core::Reason;
use probatum_eval::{Comparison, EvalProgress, EvaluatedAgent, Report, Status};
use probatum_render::text::{self, BAD, FAINT, GOOD, WARY, paint, table};

use super::ask;

const MOST_CAUSES: usize = 3;
const WIDEST: usize = 160;

fn name(subject: &EvaluatedAgent) -> String {
    text::line(&format!("{}/{}", subject.provider, subject.model))
}

pub(crate) fn progress_bar((finished, all): (usize, usize)) -> ProgressBar {
    if finished > 0 {
        ask::say(&format!(
            "Going on with an unfinished evaluation: {finished} of {all} attempts are made. --fresh starts anew.\n"
        ));
    }
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} attempts, {elapsed} {wide_msg}");
    ProgressBar::new(all as u64)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_position(finished as u64)
}

pub(crate) fn show_progress() -> impl Fn(EvalProgress<'_>) + Sync {
    let shown = OnceLock::new();
    move |progress| match (progress, shown.get()) {
        (EvalProgress::Began(made, all), _) => drop(shown.set(progress_bar((made, all)))),
        (EvalProgress::Made(scenario, attempt), Some(bar)) => {
            bar.inc(1);
            if attempt.status != Status::Pass {
                let message = format!("· {} #{} did not pass", scenario.id, attempt.repetition);
                bar.set_message(text::line(&message));
            }
        }
        (_, bar) => bar.into_iter().for_each(ProgressBar::finish_and_clear),
    }
}

pub(crate) fn report(report: &Report) -> String {
    let head = ["SCENARIO", "PASSED", "RATE (95% INTERVAL)", "ERRORS", "FALSE SUCCESSES"]
        .map(str::to_owned);
    let rows = report.scenarios.iter().map(|scenario| {
        let figures = &scenario.figures;
        let passed = format!("{}/{}", figures.passed, figures.attempts);
        let (errors, false_successes) =
            (figures.errors.to_string(), figures.false_successes.to_string());
        [scenario.id.clone(), passed, figures.rate(), errors, false_successes]
    });
    let mut lines = table([head].into_iter().chain(rows).collect());
    for scenario in &report.scenarios {
        let Some(attempt) = scenario.results.iter().find(|attempt| attempt.status != Status::Pass)
        else {
            continue;
        };
        let show = attempt.pointer("show").map(|it| paint(FAINT, format!("  {}", text::line(&it))));
        let (id, show) = (text::line(&scenario.id), show.unwrap_or_default());
        lines.push(format!("\n{} {id} #{}{show}", paint(BAD, "✗"), attempt.repetition));
        let causes = attempt.causes().into_iter().map(|cause| cause.replace('\n', " · "));
        let causes = causes.map(|cause| text::line(&text::shorten(&cause, WIDEST))).collect();
        lines.extend(text::at_most(MOST_CAUSES, causes).iter().map(|cause| format!("  {cause}")));
    }
    let mark = if report.gate_passed { paint(GOOD, "✓") } else { paint(BAD, "✗") };
    let mut attempts = report.scenarios.iter().flat_map(|scenario| &scenario.results);
    let is_unapproved = attempts.any(|attempt| {
        attempt.status != Status::Pass && attempt.reason == Some(Reason::ApprovalRequired)
    });
    let notes = [
        is_unapproved.then(|| "nobody approves calls in an evaluation; allow them with --permission, or in the config".to_owned()),
        (report.not_made > 0).then(|| format!("{} were not made; a larger --max-cost goes on from here", text::count(report.not_made as u64, "attempt"))),
    ];
    let Report { evaluator, version, platform, .. } = report;
    let started = report.started.strftime("%F %R UTC");
    let figures = report.figures.rows();
    let sections =
        figures.iter().map(|(name, figure)| (name.as_str(), vec![figure.clone()])).chain([
            ("Model", vec![name(&report.subject)]),
            ("Dataset", vec![format!("{:.12}", report.dataset)]),
            ("Evaluator", vec![format!("{evaluator}, {version} on {platform}, {started}")]),
            ("Note", notes.into_iter().flatten().map(|note| paint(WARY, note)).collect()),
        ]);
    lines.push(format!("\n{mark} {}{}", report.headline(), text::sections(sections)));
    lines.join("\n")
}

pub(crate) fn comparison(comparison: &Comparison) -> String {
    let head = ["SCENARIO", "BEFORE", "AFTER", "DIFFERENCE (95% INTERVAL)"].map(str::to_owned);
    let all = "all".to_owned();
    let rows = comparison.scenarios.iter().chain([(&all, &comparison.overall)]).map(|(id, row)| {
        let [before, after] =
            [row.passed_before, row.passed_after].map(|[passed, of]| format!("{passed}/{of}"));
        [id.clone(), before, after, row.in_words()]
    });
    let mut lines =
        vec![format!("Before: {}. After: {}", name(&comparison.before), name(&comparison.after))];
    lines.extend(table([head].into_iter().chain(rows).collect()));
    lines.extend(comparison.caveats.iter().map(|caveat| paint(WARY, format!("! {caveat}"))));
    lines.join("\n")
}
