//! Shows, whole, what a paused run wants a person to decide on.

use super::approval::{question, quoted};
use super::text::{self, FAINT, STRONG, WARY, paint};
use crate::report::Pending;

const MOST_FILES: usize = 50;

pub(super) fn describe(pending: &Pending) -> Vec<String> {
    match pending {
        Pending::Approval { call_id, shown, places, risk, .. } => {
            question(&call_id.to_string(), shown, places.as_str(), risk.as_str())
        }
        Pending::UnknownEffect { call_id, target, log, changed } => {
            let title = |title: &str, is_empty: bool| {
                vec![paint(FAINT, format!("  {title}{}", if is_empty { ": nothing" } else { "" }))]
            };
            let files = changed.iter().map(|change| {
                format!("    {}  {}", text::path(&change.path), paint(FAINT, change.status()))
            });
            [
                vec![format!(
                    "\n{} {}",
                    paint(WARY, "Cut short, with an unknown effect:"),
                    paint(STRONG, call_id)
                )],
                quoted(target.as_str()),
                title("It had printed", log.is_empty()),
                quoted(log),
                title("Changed since it began", changed.is_empty()),
                text::at_most(MOST_FILES, files.collect()),
            ]
            .concat()
        }
    }
}
