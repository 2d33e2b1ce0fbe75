//! A verdict for a maintainer: as Markdown, and as GitHub's annotations. All that a change's author chose stays text.

use std::path::Path;

use probatum_core::{DriverKind, Outcome, Shortfall, Suspicion, Verdict};
use probatum_runtime::text::{at_most, quote, quote_some};
use probatum_runtime::{CheckReport, Pending, Report, Review};

use crate::pending::on_old_code;
use crate::summary::strength;
use crate::text::{self, name_of};

const MOST_GROUPS: usize = 20;
const MOST_LINES: usize = 60;
const LONGEST_LINE: usize = 300;
const MANIFESTS: &str = "Cargo.toml go.mod package.json pom.xml build.gradle build.gradle.kts \
    pyproject.toml requirements.txt setup.py Gemfile composer.json";

/// For a `check` whose change touches a manifest.
pub(crate) fn note_on_packages(report: &Report<'_>) -> Option<String> {
    let names = report.changed.iter().filter_map(|change| change.path.file_name()?.to_str());
    let manifest = names.into_iter().find(|name| MANIFESTS.split(' ').any(|known| known == *name));
    manifest.filter(|_| report.driver == Some(DriverKind::Check)).map(|name| {
        format!("{name} has changed; both sides ran with the packages that are installed in this checkout")
    })
}

/// It holds no word of the change's own.
fn title(report: &Report<'_>) -> String {
    let tallies = report.checks.iter().filter_map(|check| check.tests.as_ref());
    let shown = report.shown_by.len() + report.more_shown as usize;
    match (report.verdict, report.outcome) {
        (Verdict::Proven, _) => format!("Proven: {}", strength(report.evidence, tallies, shown)),
        (Verdict::Refuted, _) => "Refuted".to_owned(),
        (_, Some(Outcome::Paused)) => "Unproven: it needs a review".to_owned(),
        _ => "Unproven".to_owned(),
    }
}

/// What stands in the way, but for the reviews.
fn faults(report: &Report<'_>) -> Vec<String> {
    let is_shown = |it: &&Shortfall| {
        !report.pending.is_empty() && matches!(it, Shortfall::TestReview { .. })
            || matches!(it, Shortfall::SuspiciousCode { .. })
    };
    match report.outcome {
        Some(Outcome::Timeout | Outcome::Aborted) => vec![report.detail.to_string()],
        _ if report.shortfalls.is_empty() && report.verdict != Verdict::Proven => {
            vec![report.detail.to_string()]
        }
        _ => {
            report.shortfalls.iter().filter(|it| !is_shown(it)).map(Shortfall::to_string).collect()
        }
    }
}

/// The changed tests, in groups that share a diff.
fn groups<'a>(report: &'a Report<'_>) -> impl Iterator<Item = &'a [Review]> {
    let reviews = report.pending.iter().filter_map(|pending| match pending {
        Pending::TestReview { changes, .. } => Some(changes),
        _ => None,
    });
    reviews.flat_map(|all| all.chunk_by(|one, next| one.diff == next.diff))
}

/// A block that nothing in it can close.
fn fenced(language: &str, lines: Vec<&str>) -> String {
    let shown =
        lines.into_iter().map(|line| text::block(&line[..line.floor_char_boundary(LONGEST_LINE)]));
    let body = at_most(MOST_LINES, shown.collect()).join("\n");
    let fence = "`".repeat(body.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
    format!("{fence}{language}\n{body}\n{fence}")
}

fn list(items: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(items.into_iter().map(|item| format!("- {item}"))).join("\n")
}

pub fn markdown(report: &Report<'_>) -> String {
    let check = |check: &CheckReport| {
        let word =
            |ok: Option<bool>| ok.map_or("not run", |ok| if ok { "passed" } else { "failed" });
        let tally =
            check.tests.as_ref().map_or("by its exit code alone".to_owned(), ToString::to_string);
        let (before, after) = (word(check.ok_before), word(check.ok));
        format!("{}: {before} before, {after} after ({tally})", quote(&check.command))
    };
    let output = |check: &CheckReport| {
        let output = report.content.get_text(check.failure_output?).ok()?;
        let lines = Vec::from_iter(output.lines());
        Some(fenced("text", lines[lines.len().saturating_sub(MOST_LINES)..].to_vec()))
    };
    let group = |group: &[Review]| {
        let tests = group.iter().map(|it| format!("{}: {}", quote(&it.test), on_old_code(it)));
        let diff = group
            .iter()
            .take(1)
            .flat_map(|it| it.diff.lines())
            .filter(|it| !it.starts_with("diff "));
        format!(
            "{}\n\n{}",
            list(at_most(MOST_GROUPS, tests.collect())),
            fenced("diff", diff.collect())
        )
    };
    let suspicion = |it: &Suspicion| {
        format!("{} {}", quote(format!("{}:{}", it.path, it.line)), quote(&it.detail))
    };
    let waivers = report.waivers.iter().map(|waiver| format!("waived: {}", quote(name_of(waiver))));
    let accepted =
        quote_some(&report.accepted_tests).into_iter().map(|it| format!("accepted: {it}"));
    let is_guarded = |path: &Path| report.guarded.iter().any(|it| Path::new(it.as_str()) == path);
    let test_files = report.changed.iter().filter(|change| is_guarded(&change.path));
    let test_files = test_files.map(|it| format!("{} {}", quote(it.path.display()), it.status()));
    let sections = [
        ("In the way", vec![list(quote_some(&faults(report)))]),
        ("Tests that show the change", vec![list(quote_some(&report.shown_by))]),
        ("Changed expectations", at_most(MOST_GROUPS, groups(report).map(group).collect())),
        (
            "Files with tests or their settings",
            vec![list(at_most(MOST_GROUPS, test_files.collect()))],
        ),
        ("Suspicious code", vec![list(report.suspicions.iter().map(suspicion))]),
        (
            "Checks",
            [list(report.checks.iter().map(check))]
                .into_iter()
                .chain(report.checks.iter().filter_map(output))
                .collect(),
        ),
        ("Notes", vec![list(note_on_packages(report).into_iter().chain(accepted).chain(waivers))]),
    ];
    let filled = sections.into_iter().filter(|(_, parts)| parts.iter().any(|it| !it.is_empty()));
    let filled =
        filled.map(|(heading, parts)| format!("\n### {heading}\n\n{}\n", parts.join("\n\n")));
    format!("## {}\n{}", title(report), String::from_iter(filled))
}

/// Workflow commands, one a line. `directory` is where the project lies in its repository.
pub fn annotations(report: &Report<'_>, directory: &Path) -> String {
    let data = |text: &str| {
        text::block(text).replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
    };
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let annotation = |level: &str, place: Option<(&str, u32)>, title: &str, message: &str| {
        let place = place.map(|(path, line)| {
            format!("file={},line={line},", property(&directory.join(path).to_string_lossy()))
        });
        format!(
            "::{level} {}title={}::{}\n",
            place.unwrap_or_default(),
            property(title),
            data(message)
        )
    };
    let is_proven = report.verdict == Verdict::Proven;
    let shown = (is_proven && !report.shown_by.is_empty()).then(|| {
        let names = report.shown_by.iter().map(ToString::to_string);
        format!("Shown by {}", at_most(MOST_GROUPS, names.collect()).join(", "))
    });
    let summary =
        [vec![title(report)], at_most(MOST_GROUPS, faults(report)), Vec::from_iter(shown)];
    let mut all = annotation(
        if is_proven { "notice" } else { "error" },
        None,
        "Probatum",
        &summary.concat().join("\n"),
    );
    for group in groups(report).take(MOST_GROUPS) {
        let tests = group.iter().map(|it| format!("{}: {}", it.test, on_old_code(it)));
        let diff = group.first().map_or("", |it| &it.diff);
        let lines = at_most(MOST_LINES, diff.lines().map(str::to_owned).collect());
        let message = [at_most(MOST_GROUPS, tests.collect()), lines].concat().join("\n");
        all += &annotation(
            "warning",
            first_change(report, diff),
            "A test's expectation has changed",
            &message,
        );
    }
    for Suspicion { kind, path, line, detail } in &report.suspicions {
        let level = if kind.needs_review() && !is_proven { "warning" } else { "notice" };
        all += &annotation(level, Some((path.as_str(), *line)), "Suspicious code", detail.as_str());
    }
    all
}

/// The file, and the line of its final version at which the diff begins to differ. A diff is of an excerpt, so its own
/// numbers are of no use.
fn first_change<'a>(report: &Report<'_>, diff: &'a str) -> Option<(&'a str, u32)> {
    let path = diff.lines().find_map(|line| line.strip_prefix("+++ b/"))?.trim_end_matches('\t');
    let entry = report.changed.iter().find(|change| change.path == Path::new(path))?.after?;
    let content = report.content.get(entry.sha256).ok()?;
    let hunk = diff.lines().skip_while(|line| !line.starts_with("@@")).skip(1);
    let before = hunk.clone().take_while(|line| line.starts_with(' ')).last();
    let added = hunk
        .skip_while(|line| line.starts_with([' ', '-']))
        .take(1)
        .find(|line| line.starts_with('+'));
    let wanted = Vec::from_iter(before.into_iter().chain(added).map(|line| &line[1..]));
    let text = String::from_utf8_lossy(&content);
    let lines = Vec::from_iter(text.lines());
    let at = lines.windows(wanted.len().max(1)).position(|window| window == wanted);
    Some((path, at.map_or(1, |at| at + wanted.len()) as u32))
}
