//! Shows a call that needs approval, whole, with its target and its risk.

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
