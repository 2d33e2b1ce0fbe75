//! The closing summary: the verdict first, then its evidence, then what to type next.

use probatum_core::{
    Command, DriverKind, Evidence, LateAnswer, Outcome, Reason, Sanitised, Shortfall, Suspicion,
    Verdict, Waiver,
};
use probatum_runtime::{CheckReport, Pending, Report};
use probatum_workspace::Change;

use super::outside_tree;
use super::text::{self, BAD, FAINT, GOOD, WARY, paint};
use crate::text::name_of;

const MOST_FILES: usize = 12;
const MOST_TESTS: usize = 5;

pub(crate) fn of(report: &Report<'_>) -> String {
    ending_in(report, next(report))
}

pub fn ending_in(report: &Report<'_>, next: Vec<String>) -> String {
    headline(report) + &text::sections(sections(report).into_iter().chain([("Next", next)]))
}

/// The headline's cause alone.
pub fn gist(report: &Report<'_>) -> String {
    text::plain(&headline(report))
        .split_once(": ")
        .map(|(_, cause)| cause.to_owned())
        .unwrap_or_default()
}

pub fn sections(report: &Report<'_>) -> Vec<(&'static str, Vec<String>)> {
    let file = |(index, change): (usize, &Change)| {
        if index < MOST_FILES { file(change, report) } else { String::new() }
    };
    let mut files =
        text::at_most(MOST_FILES, report.changed.iter().enumerate().map(file).collect());
    let nothing =
        if report.outside.is_empty() { "nothing" } else { "no file that git would commit" };
    files.extend(files.is_empty().then(|| nothing.to_owned()));
    files.extend(report.is_undone.then(|| paint(WARY, "since taken back by an undo")));
    files.extend(
        report
            .is_midway
            .then(|| paint(BAD, "only partly restored; undo, redo or resume completes that")),
    );
    let outputs = report.outputs.iter().map(|output| match output.bytes {
        Some(bytes) => format!("{}  {}", text::line(&output.path), text::count(bytes, "byte")),
        None => format!("{}  {}", text::line(&output.path), paint(BAD, "missing")),
    });
    let waivers = report.waivers.iter().map(|waiver| match waiver {
        Waiver::NoCheck => "the checks (--no-check)".to_owned(),
        Waiver::AllowKnownFailures => {
            "tests that were red at the start (--allow-known-failures)".to_owned()
        }
        Waiver::AllowTestChanges => "the guard over the tests (--allow-test-changes)".to_owned(),
        Waiver::AllowSuspiciousCode => {
            "the review of suspicious code (--allow-suspicious-code)".to_owned()
        }
        Waiver::NoSandbox => "the sandbox: commands ran unconfined".to_owned(),
        Waiver::UnconfinedServer => format!(
            "the sandbox for MCP servers (sandbox: false): {}",
            text::line(&report.unconfined_servers.join(", "))
        ),
        Waiver::KeyExposed => {
            "the key's secrecy: the command could reach the state directory (key_exposed)"
                .to_owned()
        }
    });
    let brief = |what: String, target: &Sanitised| {
        text::line(&format!("{what}: {}", text::shorten(target.as_str(), 160)))
    };
    let pending = report.pending.iter().map(|pending| match pending {
        Pending::CodeReview { .. } => "your review of the suspicious code".to_owned(),
        Pending::TestReview { tests, .. } => format!("your review of {}", names(tests)),
        Pending::Approval { call_id, target, .. } => {
            brief(format!("approval of {call_id}"), target)
        }
        Pending::Question { question, .. } => {
            text::line(&format!("your answer to: {}", text::shorten(question, 160)))
        }
        Pending::UnknownEffect { call_id, target, .. } => {
            brief(format!("your word on {call_id}"), target)
        }
    });
    let jobs =
        report.jobs.iter().map(|(id, command)| brief(format!("{id} was left running"), command));
    let spending = if report.simulated {
        "a simulated model".to_owned()
    } else {
        text::spending(&report.usage)
    };
    let work = match report.driver {
        Some(DriverKind::Command) => {
            "a wrapped command, of which only the result was observed".to_owned()
        }
        Some(DriverKind::Hook) => {
            "another agent's turn, of which only the result was observed".to_owned()
        }
        Some(DriverKind::Check) => "no model".to_owned(),
        _ => format!("{} · {spending}", text::count(report.usage.turns, "turn")),
    };
    let used = match &report.host {
        Some(host) => format!(
            "{} over MCP, begun by {}",
            text::count(report.usage.tool_calls, "call"),
            text::line(host.as_str())
        ),
        None => format!("{work} · {}", text::duration(report.worked_ms)),
    };

    let [ignored, git] = outside_tree::sections(&report.outside);
    vec![
        ("Checks", report.checks.iter().map(|check| check_line(check, report)).collect()),
        ("Tests", tests(report)),
        ("Code", suspicions(report)),
        ("Changed", files),
        ("Packages", Vec::from_iter(crate::check_report::note_on_packages(report))),
        ignored,
        git,
        ("Worktree", report.worktree.iter().map(|path| text::line(path.as_str())).collect()),
        ("Outputs", outputs.collect()),
        (
            "Reached",
            text::at_most(
                MOST_FILES,
                report.hosts_reached.iter().map(|it| text::line(it.as_str())).collect(),
            ),
        ),
        ("Waived", waivers.collect()),
        (
            "Findings",
            text::at_most(
                MOST_TESTS,
                report
                    .security_findings
                    .iter()
                    .map(|finding| text::line(finding.detail.as_str()))
                    .collect(),
            ),
        ),
        ("Masked", masks(report)),
        ("Waiting", pending.collect()),
        ("Jobs", jobs.collect()),
        ("Used", vec![used]),
    ]
}

pub fn headline(report: &Report<'_>) -> String {
    let (verdict, detail) = (name_of(report.verdict), text::line(report.detail.as_str()));
    let tallies = report.checks.iter().filter_map(|check| check.tests.as_ref());
    let strength =
        strength(report.evidence, tallies, report.shown_by.len() + report.more_shown as usize);
    let answered = report.late_answer.filter(|_| report.pending.is_empty());
    let answered = answered.map(|it| format!("{}, and the run has yet to go on", late_answer(it)));
    let (style, title, detail) = match report.outcome {
        Some(Outcome::Succeeded) if report.verdict == Verdict::Proven => (
            if report.evidence == Some(Evidence::ExitCode) { WARY } else { GOOD },
            "✓ Succeeded",
            &*strength,
        ),
        Some(Outcome::Succeeded)
            if report.checks.iter().any(|check| check.ok_before == Some(false)) =>
        {
            (WARY, "! Succeeded", "no file changed, so nothing was checked; the tests still fail")
        }
        Some(Outcome::Succeeded) if report.read_only => {
            (GOOD, "✓ Succeeded", "the run was read-only, so nothing was checked")
        }
        Some(Outcome::Succeeded) => (WARY, "! Succeeded", "nothing was checked"),
        Some(Outcome::Failed) => (BAD, "✗ Failed", &*detail),
        Some(Outcome::Paused) => (WARY, "! Paused", answered.as_deref().unwrap_or(&detail)),
        Some(Outcome::Aborted) => (WARY, "! Aborted", &*detail),
        Some(Outcome::Timeout) => (BAD, "✗ Timed out", &*detail),
        Some(Outcome::BudgetExceeded) => (BAD, "✗ Over budget", &*detail),
        None if report.host.is_some() => (WARY, "! Open", "a chat can go on with this session"),
        None => (WARY, "! Unfinished", "it is still running, or was killed"),
    };
    let caveat = match (report.outcome, report.detail.as_str()) {
        (Some(Outcome::Succeeded), caveat) if !caveat.is_empty() => {
            format!("; {}", paint(WARY, text::line(caveat)))
        }
        _ => String::new(),
    };
    format!("{}: {detail}{caveat}", paint(style, format!("{title}, {verdict}")))
}

pub fn late_answer(LateAnswer { call, is_approved }: LateAnswer) -> String {
    match call {
        Some(call) => {
            format!("you have {} {call}", if is_approved { "approved" } else { "denied" })
        }
        None => {
            format!("you have {} the change", if is_approved { "accepted" } else { "rejected" })
        }
    }
}

/// What a `proven` rests on.
pub(crate) fn strength<'a>(
    evidence: Option<Evidence>,
    tallies: impl Iterator<Item = &'a probatum_core::Tally>,
    shown: usize,
) -> String {
    let passed = text::count(tallies.map(|it| u64::from(it.passed)).sum::<u64>(), "test");
    match (evidence, shown) {
        (Some(Evidence::Shown), 1) => format!("{passed} passed, and 1 shows the change"),
        (Some(Evidence::Shown), shown) => format!("{passed} passed, and {shown} show the change"),
        (Some(Evidence::TestsPass), _) => format!("{passed} passed, but none shows the change"),
        (Some(Evidence::ExitCode), _) => "the checks exited 0, but named no test".to_owned(),
        (Some(Evidence::Unchanged), _) => "the checks passed, and no file changed".to_owned(),
        (None, _) => "the checks passed on the final files".to_owned(),
    }
}

fn suspicions(report: &Report<'_>) -> Vec<String> {
    let line = |suspicion: &Suspicion| {
        let is_let_through = suspicion.kind.needs_review() && report.verdict == Verdict::Proven;
        let note =
            if is_let_through { paint(FAINT, "  (you let this through)") } else { String::new() };
        crate::pending::suspicion(suspicion) + &note
    };
    text::at_most(MOST_FILES, report.suspicions.iter().map(line).collect())
}

fn check_line(check: &CheckReport, report: &Report<'_>) -> String {
    let word = |ok| match ok {
        Some(true) => paint(GOOD, "passed"),
        Some(false) => paint(BAD, "failed"),
        None => "not run".to_owned(),
    };
    let is_idle = report.shortfalls.contains(&Shortfall::NothingChecked);
    let after = match check.cannot_start {
        _ if is_idle => "not applied, as no file changed".to_owned(),
        Some(_) => paint(WARY, "could not start"),
        None => word(check.ok),
    };
    let place =
        if check.cwd.as_str() == "." { String::new() } else { format!(" in {}", check.cwd) };
    let counts = match (&check.tests, check.ok) {
        _ if check.cannot_start.is_some() => String::new(),
        (Some(tally), _) => format!(" ({tally})"),
        (None, Some(_)) => paint(FAINT, " (by its exit code alone)"),
        (None, None) => String::new(),
    };
    let flaky = if check.flaky { paint(WARY, ", flaky: only on a retry") } else { String::new() };
    format!(
        "{}  before: {} → after: {after}{counts}{flaky}",
        text::line(&format!("{}{place}", check.command)),
        word(check.ok_before)
    )
}

fn names(tests: &[Sanitised]) -> String {
    text::at_most(MOST_TESTS, tests.iter().map(|test| text::line(test.as_str())).collect())
        .join(", ")
}

fn masks(report: &Report<'_>) -> Vec<String> {
    if report.masks_in_the_way.is_empty() {
        return Vec::new();
    }
    vec![
        format!("a call failed at the mask of {}", names(&report.masks_in_the_way)),
        paint(FAINT, "to show the model a file whole, add `read(FILE)` to permissions.allow"),
    ]
}

fn tests(report: &Report<'_>) -> Vec<String> {
    let shown = match report.shown_by.as_slice() {
        _ if report.verdict != Verdict::Proven || report.changed.is_empty() => None,
        [] => Some(paint(
            WARY,
            "no test shows the change: none fails on the old code and passes on the new",
        )),
        tests if report.more_shown > 0 => {
            Some(format!("the change is shown by {}, and many more", names(&tests[..MOST_TESTS])))
        }
        tests => Some(format!("the change is shown by {}", names(tests))),
    };
    let accepted = (!report.accepted_tests.is_empty())
        .then(|| format!("you accepted the change to {}", names(&report.accepted_tests)));
    shown.into_iter().chain(accepted).collect()
}

/// The way out, where the guard or a suite that was red already stands in the way.
pub fn way_past_tests(report: &Report<'_>) -> Vec<String> {
    let breach = report.shortfalls.iter().find_map(|shortfall| match shortfall {
        Shortfall::GuardBroken { test, .. } => Some(Command::Argv(vec![test.to_string()])),
        _ => None,
    });
    let accept = breach.map(|test| {
        format!(
            "probatum approve {} --test {}  {}",
            report.run_id,
            text::line(&test.to_string()),
            paint(FAINT, "if that change is right")
        )
    });
    let was_red = |check: &CheckReport| {
        check.ok == Some(false)
            && [&check.tests_before, &check.tests]
                .iter()
                .all(|tally| tally.as_ref().is_some_and(|tally| tally.failed > 0))
    };
    let is_news =
        report.checks.iter().any(was_red) && !report.waivers.contains(&Waiver::AllowKnownFailures);
    let allow = is_news.then(|| {
        "some tests were red already; if they may stay so, add --allow-known-failures".to_owned()
    });
    accept.into_iter().chain(allow).collect()
}

fn file(change: &Change, report: &Report<'_>) -> String {
    let lines = change
        .patch(report.content)
        .map(|patch| format!(" +{} -{}", patch.added, patch.removed))
        .unwrap_or_default();
    format!("{}  {}", text::path(&change.path), paint(FAINT, change.status().to_owned() + &lines))
}

fn next(report: &Report<'_>) -> Vec<String> {
    let run = report.run_id;
    let command = |name: &str, rest: &str, purpose: &str| {
        format!("probatum {name} {run}{rest}  {}", paint(FAINT, purpose))
    };
    let settle = report.pending.iter().map(|pending| match pending {
        Pending::Approval { call_id, .. } if report.host.is_some() => {
            command("approve", &format!(" --call {call_id}"), "or add --deny")
        }
        Pending::Approval { grants, .. } if !grants.is_empty() => {
            command("approve", "", "once; or add --for-run, --for-project or --deny")
        }
        Pending::Question { .. } => command("resume", " \"...\"", "give your answer"),
        Pending::Approval { .. } | Pending::TestReview { .. } | Pending::CodeReview { .. } => {
            command("approve", "", "or add --deny")
        }
        Pending::UnknownEffect { call_id, .. } => {
            command("reconcile", &format!(" {call_id} --as committed"), "or --as not-run")
        }
    });
    let go_on = match report.reason {
        reason
            if report.host.is_some() && (reason != Some(Reason::Completed) || report.read_only) =>
        {
            Some(format!("ask a chat to go on with session {run}"))
        }
        Some(Reason::Completed) if report.read_only => {
            Some(command("resume", " \"...\"", "ask more"))
        }
        Some(Reason::Completed) => report
            .checks
            .is_empty()
            .then(|| "name a check with --check to have the next run proven".to_owned()),
        Some(Reason::Question) => None,
        Some(_) if report.driver == Some(DriverKind::Check) => None,
        Some(reason)
            if report.driver.is_some_and(DriverKind::is_result_only)
                && reason.finishes_the_task() =>
        {
            Some(command("resume", "", "judge the files again"))
        }
        Some(reason)
            if reason.finishes_the_task() || matches!(reason, Reason::Blocked | Reason::Denied) =>
        {
            Some(command("resume", " \"...\"", "say how to go on"))
        }
        Some(Reason::MaxTurns) => {
            Some(command("resume", " --max-turns N", "go on with more turns"))
        }
        Some(Reason::MaxCost) => {
            Some(command("resume", " --max-cost USD", "go on with a larger budget"))
        }
        Some(reason) if reason.outcome() == Outcome::BudgetExceeded => {
            Some(command("resume", " --config FILE", "go on with a larger budget"))
        }
        _ => Some(command("resume", "", "go on")),
    };
    let files = match report.is_undone {
        _ if !report.has_changes() => Vec::new(),
        _ if report.driver == Some(DriverKind::Check) => {
            vec![command("diff", "", "review the change")]
        }
        true => vec![command("redo", "", "bring the change back")],
        false => {
            vec![command("diff", "", "review the change"), command("undo", "", "take it back")]
        }
    };
    let apply =
        report.is_unapplied.then(|| command("apply", "", "merge the change into your own files"));
    let export = (report.reason == Some(Reason::Completed) && report.verdict == Verdict::Proven)
        .then(|| command("export", " -o proof.json", "for anyone to `probatum verify`"));
    let mut settle = Vec::from_iter(settle);
    settle.dedup();
    settle
        .into_iter()
        .chain(way_past_tests(report))
        .chain(go_on)
        .chain(apply)
        .chain(files)
        .chain(export)
        .chain([command("show", "", "see every step")])
        .collect()
}
