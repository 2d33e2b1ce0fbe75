//! Shows a call that needs approval, whole, with its target and its risk.

use probatum_core::ApprovalAnswer;
use probatum_runtime::RiskDescription;

use super::text::{self, FAINT, STRONG, WARY, paint};

pub fn question(title: &str, shown: &str, places: &str, risk: &str) -> Vec<String> {
    let mut lines =
        vec![format!("\n{} {}", paint(WARY, "Approval needed:"), paint(STRONG, text::line(title)))];
    lines.extend(quoted(shown));
    lines.push(format!("  {} {}", paint(FAINT, "Target"), text::line(places)));
    lines.push(format!("  {} {}", paint(FAINT, "Risk  "), text::line(risk)));
    lines
}

/// Every line has a margin, so that none of the model's text can pass for the runtime's.
pub fn quoted(shown: &str) -> Vec<String> {
    let lines: Vec<_> = if shown.starts_with("diff --git ") {
        text::diff(shown).collect()
    } else {
        shown.split_terminator('\n').map(text::line).collect()
    };
    lines.iter().map(|line| format!("{} {line}", paint(FAINT, "  │"))).collect()
}

pub fn time_limit(limit: std::time::Duration) -> String {
    paint(
        FAINT,
        format!("  With no answer in {} s, the run goes on without this.", limit.as_secs()),
    )
}

/// The answers that allow a call, each with the word that stands for it and what it means.
pub fn ways_to_allow(risk: &RiskDescription) -> Vec<(ApprovalAnswer, &'static str, String)> {
    let mut ways = vec![(ApprovalAnswer::Once, "yes", "once".to_owned())];
    let RiskDescription { scope, lasting, .. } = risk;
    ways.extend(
        (!scope.is_empty())
            .then(|| (ApprovalAnswer::ForRun, "always", format!("for this run ({scope})"))),
    );
    ways.extend((!lasting.is_empty()).then(|| {
        (ApprovalAnswer::ForProject, "project", format!("for this project, from now on: {lasting}"))
    }));
    ways
}
