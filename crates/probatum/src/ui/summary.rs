//! The closing summary: the verdict first, then its evidence, then what to type next.

use probatum_core::{CheckOrigin, Outcome, Reason, Shortfall, Verdict, Waiver};
use probatum_workspace::Change;

use super::text::{self, BAD, FAINT, GOOD, WARY, name_of, paint};
use crate::report::{CheckReport, Pending, Report};

const MOST_FILES: usize = 12;

pub(super) fn of(report: &Report<'_>, elapsed_ms: u64) -> String {
    let mut files: Vec<_> =
        report.changed.iter().take(MOST_FILES).map(|change| file(change, report)).collect();
    match report.changed.len() {
        0 => files.push("nothing".to_owned()),
        all if all > MOST_FILES => files.push(format!("and {} more", all - MOST_FILES)),
        _ => {}
    }
    let outputs = report.outputs.iter().map(|output| match output.bytes {
        Some(bytes) => format!("{}  {}", text::line(&output.path), text::count(bytes, "byte")),
        None => format!("{}  {}", text::line(&output.path), paint(BAD, "missing")),
    });
    let waivers = report.waivers.iter().map(|waiver| match waiver {
        Waiver::NoCheck => "the checks (--no-check)".to_owned(),
        Waiver::NoSandbox => "the sandbox: commands ran unconfined".to_owned(),
    });
    let pending = report.pending.iter().map(|Pending::Approval { call_id, target }| {
        text::line(&format!("approval of {call_id}: {}", text::shorten(target.as_str(), 160)))
    });
    let spending = if report.simulated {
        "a simulated model".to_owned()
    } else {
        text::spending(&report.usage)
    };
    let used = format!(
        "{} · {spending} · {}",
        text::count(report.usage.turns, "turn"),
        text::duration(elapsed_ms)
    );

    let sections: [(&str, Vec<String>); 7] = [
        ("Checks", report.checks.iter().map(|check| check_line(check, report)).collect()),
        ("Changed", files),
        ("Outputs", outputs.collect()),
        ("Waived", waivers.collect()),
        ("Waiting", pending.collect()),
        ("Used", vec![used]),
        ("Next", next(report)),
    ];
    let mut summary = headline(report);
    for (title, rows) in sections {
        for (index, row) in rows.iter().enumerate() {
            summary += &format!(
                "\n  {} {row}",
                paint(FAINT, format!("{:8}", if index == 0 { title } else { "" }))
            );
        }
    }
    summary
}

fn headline(report: &Report<'_>) -> String {
    let (verdict, detail) = (name_of(report.verdict), text::line(report.detail.as_str()));
    let (style, title, detail) = match report.outcome {
        Some(Outcome::Succeeded) if report.verdict == Verdict::Proven => {
            (GOOD, "✓ Succeeded", "the checks passed on the final files")
        }
        Some(Outcome::Succeeded)
            if report.checks.iter().any(|check| check.ok_before == Some(false)) =>
        {
            (WARY, "! Succeeded", "no file changed, so nothing was checked; the tests still fail")
        }
        Some(Outcome::Succeeded) => (WARY, "! Succeeded", "nothing was checked"),
        Some(Outcome::Failed) => (BAD, "✗ Failed", &*detail),
        Some(Outcome::Paused) => (WARY, "! Paused", &*detail),
        Some(Outcome::Aborted) => (WARY, "! Aborted", &*detail),
        Some(Outcome::Timeout) => (BAD, "✗ Timed out", &*detail),
        Some(Outcome::BudgetExceeded) => (BAD, "✗ Over budget", &*detail),
        None => (WARY, "! Unfinished", "it is still running, or was killed"),
    };
    format!("{}: {detail}", paint(style, format!("{title}, {verdict}")))
}

fn check_line(check: &CheckReport, report: &Report<'_>) -> String {
    let word = |ok| match ok {
        Some(true) => paint(GOOD, "passed"),
        Some(false) => paint(BAD, "failed"),
        None => "not run".to_owned(),
    };
    let is_idle = check.origin == CheckOrigin::Detected
        && report.shortfalls.contains(&Shortfall::NothingChecked);
    let after = if is_idle { "not applied, as no file changed".to_owned() } else { word(check.ok) };
    format!(
        "{}  before: {} → after: {after}",
        text::line(check.command.as_str()),
        word(check.ok_before)
    )
}

fn file(change: &Change, report: &Report<'_>) -> String {
    let lines = change
        .patch(report.content)
        .map(|patch| format!(" +{} -{}", patch.added, patch.removed))
        .unwrap_or_default();
    format!(
        "{}  {}",
        text::line(&change.path.to_string_lossy()),
        paint(FAINT, text::status_of(change).to_owned() + &lines)
    )
}

fn next(report: &Report<'_>) -> Vec<String> {
    let run = report.run_id;
    let command =
        |name: &str, purpose: &str| format!("probatum {name} {run}  {}", paint(FAINT, purpose));
    let advice = match report.reason {
        Some(Reason::ApprovalRequired) => {
            Some("run it again in a terminal, or with --permission full or an allow rule")
        }
        Some(Reason::Completed) if report.checks.is_empty() => {
            Some("name a check with --check to have the next run proven")
        }
        _ => None,
    };
    let diff = (!report.changed.is_empty()).then(|| command("diff", "review the change"));
    advice
        .map(str::to_owned)
        .into_iter()
        .chain(diff)
        .chain([command("show", "see every step")])
        .collect()
}
