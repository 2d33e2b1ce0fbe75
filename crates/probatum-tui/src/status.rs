//! The line under the draft.

use probatum_core::{Event, Mode, RunId, RunState, Verdict};
use probatum_render::text::{self, BAD, FAINT, GOOD, WARY, name_of, paint};

use super::line_wrap;

const SHORTEST_NAME: usize = 6;

#[derive(Clone, Default)]
pub(crate) struct ChatStatus {
    pub model: String,
    pub is_simulated: bool,
    pub window: u64,
    pub mode: Mode,
    pub is_read_only: bool,
    /// Absent before the first message.
    pub run: Option<RunStatus>,
}

#[derive(Clone, Copy)]
pub(crate) struct RunStatus {
    pub id: RunId,
    /// The tokens of the latest request and its reply, where the provider counts them.
    pub context: Option<u64>,
    pub cost_usd: Option<f64>,
    pub verdict: Verdict,
}

impl ChatStatus {
    pub(crate) fn follow(&mut self, id: RunId, event: &Event, state: &RunState) {
        let context = match event {
            Event::ModelReplied { usage, .. } => usage.map(|usage| usage.total()),
            Event::ContextCompacted(compaction) => Some(compaction.tokens_after),
            _ => self.run.map_or(Some(0), |run| run.context),
        };
        // A verdict speaks only of the files that it was reached on.
        let now = state.timeline.latest.map(|latest| latest.tree);
        let judgement = state.judgement.as_ref().filter(|judgement| Some(judgement.tree) == now);
        self.run = Some(RunStatus {
            id,
            context,
            cost_usd: state.spent.cost_usd,
            verdict: judgement.map_or(Verdict::Unproven, |judgement| judgement.verdict),
        });
    }

    pub(crate) fn context(&self) -> String {
        match self.run.map_or(Some(0), |run| run.context) {
            Some(tokens) => format!("context {}%", tokens.saturating_mul(100) / self.window.max(1)),
            None => "context unknown".to_owned(),
        }
    }

    /// Where it is too long, the model's name gives way.
    pub(crate) fn line(&self, columns: usize) -> String {
        let mut parts = Vec::from_iter(self.is_simulated.then(|| paint(FAINT, "simulated")));
        parts.push(paint(if self.mode == Mode::Full { WARY } else { FAINT }, name_of(self.mode)));
        parts.extend(self.is_read_only.then(|| paint(FAINT, "read-only")));
        parts.push(paint(FAINT, self.context()));
        parts.push(paint(FAINT, text::cost(self.run.map_or(Some(0.0), |run| run.cost_usd))));
        parts.extend(self.run.map(|run| match run.verdict {
            Verdict::Proven => paint(GOOD, "proven"),
            Verdict::Refuted => paint(BAD, "refuted"),
            Verdict::Unproven => paint(FAINT, "unproven"),
        }));
        let dot = paint(FAINT, " · ");
        let room =
            columns.saturating_sub(line_wrap::width(&format!("  {dot}{}", parts.join(&dot))));
        if room >= SHORTEST_NAME {
            parts.insert(0, paint(FAINT, line_wrap::clip(&text::line(&self.model), room)));
        }
        format!("  {}", parts.join(&dot))
    }
}
