//! The line under the draft.

use probatum_chat::ChatStatus;
use probatum_core::{Mode, Verdict};
use probatum_render::text::{self, BAD, FAINT, GOOD, WARY, name_of, paint};

use super::line_wrap;

const SHORTEST_NAME: usize = 6;

/// Where it is too long, the model's name gives way.
pub(crate) fn line(status: &ChatStatus, columns: usize) -> String {
    let mut parts = Vec::from_iter(status.is_simulated.then(|| paint(FAINT, "simulated")));
    parts.push(paint(if status.mode == Mode::Full { WARY } else { FAINT }, name_of(status.mode)));
    parts.extend(status.is_read_only.then(|| paint(FAINT, "read-only")));
    parts.extend(status.is_planning.then(|| paint(WARY, "planning")));
    parts.push(paint(FAINT, status.context()));
    parts.push(paint(FAINT, text::cost(status.run.map_or(Some(0.0), |run| run.cost_usd))));
    parts.extend(status.run.map(|run| match run.verdict {
        Verdict::Proven => paint(GOOD, "proven"),
        Verdict::Refuted => paint(BAD, "refuted"),
        Verdict::Unproven => paint(FAINT, "unproven"),
    }));
    let dot = paint(FAINT, " · ");
    let room = columns.saturating_sub(line_wrap::width(&format!("  {dot}{}", parts.join(&dot))));
    if room >= SHORTEST_NAME {
        parts.insert(0, paint(FAINT, line_wrap::clip(&text::line(&status.model), room)));
    }
    format!("  {}", parts.join(&dot))
}
