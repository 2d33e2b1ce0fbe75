//! Says where the run stands, and how to go on from there without leaving the chat.

use probatum_config::Config;
use probatum_core::{Command, Limits, Outcome, Reason, RunState, Spent};
use probatum_render::summary;
use probatum_render::text::{self, FAINT, STRONG, name_of, paint};
use probatum_runtime::{Project, Report, preflight};

use crate::{ChatStatus, describe_mode};

/// The headline and the next step. With `evidence`, all that `run` would say between them.
pub(super) fn of(report: &Report<'_>, evidence: bool) -> String {
    let row = |what: &str, purpose: &str| format!("{what}  {}", paint(FAINT, purpose));
    let go_on = match report.reason {
        Some(Reason::Completed) => None,
        Some(reason)
            if reason.finishes_the_task() || matches!(reason, Reason::Blocked | Reason::Denied) =>
        {
            Some("say how to go on".to_owned())
        }
        Some(reason) if reason.outcome() == Outcome::BudgetExceeded => {
            Some(row("/resume", "go on, with as much of that budget again"))
        }
        Some(Reason::Question) => Some("type your answer".to_owned()),
        Some(Reason::UnknownEffect) => Some(row("/resume", "say whether it did, and go on")),
        Some(Reason::ContextOverflow) => Some(row("/compact or /model", "and then /resume")),
        _ => Some(row("/resume", "go on; or say what to do instead")),
    };
    let files = match report.is_undone {
        _ if !evidence || !report.has_changes() => None,
        true => Some(row("/redo", "bring the change back")),
        false => Some(format!("{}  {}", row("/diff", "review it"), row("/undo", "take it back"))),
    };
    let apply = report.is_unapplied.then(|| row("/apply", "merge it into your own files"));
    let past_tests = summary::way_past_tests(report).into_iter();
    let next = past_tests.chain(go_on).chain(apply).chain(files).collect();
    match evidence {
        true => format!("\n{}", summary::ending_in(report, next)),
        false => format!("\n{}{}", summary::headline(report), text::sections([("Next", next)])),
    }
}

/// Gives the budget that stopped the run as much again as it began with.
pub(super) fn renew(limits: &mut Limits, allowance: &Limits, spent: &Spent, reason: Reason) {
    let beyond = |used: u32, more: Option<u32>| more.map(|more| used.saturating_add(more));
    match reason {
        Reason::MaxTurns => limits.max_turns = spent.turns.saturating_add(allowance.max_turns),
        Reason::MaxToolCalls => {
            limits.max_tool_calls = spent.tool_calls.saturating_add(allowance.max_tool_calls)
        }
        Reason::MaxToolFailures => {
            limits.max_tool_failures = beyond(spent.tool_failures, allowance.max_tool_failures)
        }
        Reason::MaxSteps => limits.max_steps = beyond(spent.steps, allowance.max_steps),
        Reason::MaxTokens => {
            limits.max_tokens =
                allowance.max_tokens.map(|more| spent.usage.total().saturating_add(more))
        }
        Reason::MaxCost => {
            let used = spent.cost_usd.or(limits.max_cost_usd).unwrap_or_default();
            limits.max_cost_usd = allowance.max_cost_usd.map(|more| used + more);
        }
        _ => {}
    }
}

/// What the next message would be worked on under.
pub(super) fn terms(
    status: &ChatStatus,
    project: &Project,
    config: &Config,
    state: Option<&RunState>,
) -> String {
    let (limits, spent) = (config.limits, state.map(|state| state.spent).unwrap_or_default());
    let mut budget = vec![
        format!("{} of {} turns", spent.turns, limits.max_turns),
        format!("{} of {} calls", spent.tool_calls, limits.max_tool_calls),
    ];
    let (tokens, cost) = (spent.usage.total(), text::cost(spent.cost_usd));
    budget.extend(limits.max_tokens.map(|most| format!("{tokens} of {most} tokens")));
    budget.extend(limits.max_cost_usd.map(|most| format!("{cost} of {}", text::cost(Some(most)))));
    // Once there is a run, its summary has them.
    let checks = if state.is_some() { Vec::new() } else { preflight::checks(project, config) };
    let checks = checks.into_iter().map(|check| Command::Argv(check.command).to_string());
    let sandbox = state.and_then(|state| Some(state.terms.as_ref()?.sandbox.backend.to_string()));
    let simulated = if status.is_simulated { " (simulated)" } else { "" };
    let model =
        format!("{}{simulated} · {} of {} tokens", status.model, status.context(), status.window);
    let sections = [
        ("Project", vec![text::path(&project.root)]),
        ("Model", vec![text::line(&model)]),
        ("Mode", vec![format!("{}: {}", name_of(status.mode), describe_mode(status.mode))]),
        ("Network", vec![name_of(config.permissions.network)]),
        ("Sandbox", Vec::from_iter(sandbox)),
        ("Checks", checks.map(|check| text::line(&check)).collect()),
        ("Budget", vec![budget.join(" · ")]),
    ];
    let title = status.run.map_or("No run yet".to_owned(), |run| format!("Run {}", run.id));
    paint(STRONG, title) + &text::sections(sections)
}
